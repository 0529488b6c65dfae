// Package idempotency gives every request with one idempotency key the same server, through any replica.
//
// A claim ties a key to one attempt on one node, and that node's agent alone commits the attempt or bars it for good.
// Three agents keep each key. Two rules make at most one of its attempts succeed:
//
//   - An attempt is committed only after a majority of the key's keepers has held its claim and no other.
//   - A keeper drops a claim only when the attempt is known to be barred, or when the key's life is over.
//
// Any two majorities share a keeper, so of two attempts that each had one, the first was barred. No clock and no
// order of messages enters into that. A new key costs one round of parallel calls before its commit. If the
// claim's node is one of the keepers, it votes and commits in one call.
//
// A request waits for no more than a majority, so every replica also copies each keeper's votes to the key's other
// keepers in the background. Once that is done, a key outlives the journals of any two of them. A copy only adds
// claims, so the two rules hold.
//
// A key that may go to any cluster follows the same rules one level up: its claims name tries in clusters, and each try
// is a key of its own in its cluster, which that cluster can close.
//
// All replicas must agree on the keepers while nodes come and go, so they are listed in a ConfigMap, and the leader
// changes the list by a handover. It first stores the next keepers beside the present ones under a higher epoch, which
// makes a claim need a majority of both. It then has the present ones refuse earlier epochs and copies their claims to
// the next, and only then stores the next alone.
package idempotency
