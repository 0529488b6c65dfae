// Package packing measures how many node-hours a day of play costs, in simulated time. It holds only tests:
//
//	go test -run '^$' -bench . ./coordinator/internal/packing
//
// The decisions are the product's: scale.Want, scale.Window and scale.Make size each set and choose who leaves,
// placement.Placer chooses nodes, and agents.Load orders them for allocation. Everything else is a model.
//
//   - Time moves in steps of 10 s, and every decision sees the present state. Three hours of warm-up are not counted.
//   - Requests arrive at random, at a rate that follows a sine wave from a fifth of the peak to the peak and back.
//     One that finds no server tries again in the next step. Match lengths are log-normal, with a sigma of 0.5.
//   - A server plays one match, and its successor is Ready 20 s after it has a node. Sets keep a buffer of 10%.
//   - Nodes are alike, and only CPU limits them. One is paid for from its order, and takes servers 2 minutes later.
//   - A server that fits nowhere waits for kube-scheduler, which gives it the emptiest node once one has room.
//   - The node autoscaler has cluster-autoscaler's defaults. It orders nodes for the servers that wait. It removes a node
//     that for 10 minutes has been at most half full, with no match and with room elsewhere for its idle servers,
//     but not within 10 minutes of an order. A node whose servers could not leave is left alone for 5 minutes.
//
// The ideal is, at each step, the fewest nodes that hold the matches and the buffer that their sets ask for. It would need
// nodes that come and go at once and matches that move between them, so no host can reach it. The buffer is the user's
// choice and so is part of the ideal; "over-matches" compares with the nodes that the matches alone would fill.
package packing
