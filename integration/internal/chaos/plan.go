// Package chaos runs seeded faults against Berth on the local cluster while matches are played, and checks what the
// players saw against Berth's promises.
package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A Kind is a sort of fault.
type Kind string

// The kinds of fault.
const (
	KillAgent   Kind = "kill-agent"
	KillLeader  Kind = "kill-leader"
	KillKubelet Kind = "kill-kubelet"
	PauseAPI    Kind = "pause-api"
	Partition   Kind = "partition"
	PacketLoss  Kind = "packet-loss"
	Drain       Kind = "drain"
	Upgrade     Kind = "upgrade"
)

// Kinds lists every kind of fault.
var Kinds = []Kind{KillAgent, KillLeader, KillKubelet, PauseAPI, Partition, PacketLoss, Drain, Upgrade}

// shares is each kind's part of a round. Those that take long to recover from are rare, so that matches go on.
var shares = map[Kind]int{KillAgent: 5, KillLeader: 2, KillKubelet: 3, PauseAPI: 3, Partition: 5, PacketLoss: 4, Drain: 2, Upgrade: 1}

const (
	meanGap = 2400 * time.Millisecond
	minHold = time.Second
	maxHold = 5 * time.Second
)

// A Fault is one step of a plan.
type Fault struct {
	Kind Kind
	// At is when it is due, and Hold how long it lasts if it has to be undone.
	At, Hold time.Duration
	// Node is the victim, for the kinds that have one.
	Node string
	// Peer is the far end of a network fault: a node, "hub" (the API server, matchmakers and players), or "" for all.
	Peer string
	// OneWay spares the packets from Peer, and Gossip those that are not gossip.
	OneWay, Gossip bool
	// Percent is the share of packets that a network fault drops.
	Percent int
}

func (f Fault) String() string {
	switch f.Kind {
	case KillLeader, Upgrade:
		return string(f.Kind)
	case KillAgent:
		return fmt.Sprint(f.Kind, " ", f.Node)
	case PauseAPI:
		return fmt.Sprint(f.Kind, " for ", f.Hold)
	case Partition, PacketLoss:
		return fmt.Sprintf("%s %s to %q for %s (%d%%, one way %t, gossip only %t)", f.Kind, f.Node, f.Peer, f.Hold, f.Percent, f.OneWay, f.Gossip)
	}
	return fmt.Sprint(f.Kind, " ", f.Node, " for ", f.Hold)
}

// lane names what a fault needs to itself. Faults of different lanes overlap freely.
func (f Fault) lane() string {
	if slices.Contains([]Kind{KillLeader, PauseAPI, Drain, Upgrade}, f.Kind) {
		return string(f.Kind)
	}
	return string(f.Kind) + "/" + f.Node
}

// Plan returns count faults in order of time. The same arguments give the same plan. It deals in rounds, each of
// which begins with one fault of every kind, so that a short plan has them all.
func Plan(seed uint64, count int, kinds []Kind, nodes []string) []Fault {
	random := rand.New(rand.NewPCG(seed, 0))
	var plan []Fault
	var round []Kind
	for i := range count {
		if len(round) == 0 {
			round = deal(random, kinds)
		}
		f := Fault{
			Kind: round[0], Node: nodes[random.IntN(len(nodes))],
			At: time.Duration(i)*meanGap + between(random, 0, meanGap), Hold: between(random, minHold, maxHold),
		}
		round = round[1:]
		if f.Kind == Partition || f.Kind == PacketLoss {
			peers := append(slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return n == f.Node }), "hub", "")
			f.Peer, f.OneWay, f.Percent = peers[random.IntN(len(peers))], random.IntN(4) == 0, 100
			f.Gossip = f.Peer != "hub" && random.IntN(4) == 0
			if f.Kind == PacketLoss {
				f.Percent = 10 + random.IntN(41)
			}
		}
		plan = append(plan, f)
	}
	return plan
}

func deal(random *rand.Rand, kinds []Kind) []Kind {
	first, rest := slices.Clone(kinds), []Kind{}
	for _, kind := range kinds {
		rest = append(rest, slices.Repeat([]Kind{kind}, shares[kind]-1)...)
	}
	for _, cards := range [][]Kind{first, rest} {
		random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	}
	return append(first, rest...)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)))).Truncate(time.Millisecond)
}
