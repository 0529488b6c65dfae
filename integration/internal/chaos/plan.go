// Package chaos runs seeded faults against Berth on the local cluster while matches are played, and checks what the
// players and the games saw against Berth's promises.
package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Kind is a sort of fault.
type Kind string

// The kinds of fault. docs/development.md says what each does.
const (
	KillAgent      Kind = "kill-agent"
	KillLeader     Kind = "kill-leader"
	KillKubelet    Kind = "kill-kubelet"
	PauseAPI       Kind = "pause-api"
	Partition      Kind = "partition"
	PacketLoss     Kind = "packet-loss"
	Drain          Kind = "drain"
	Upgrade        Kind = "upgrade"
	CrashBefore    Kind = "crash-before"
	CrashAfter     Kind = "crash-after"
	SDKRace        Kind = "sdk-race"
	LateRepeat     Kind = "late-repeat"
	StrangerPod    Kind = "stranger-pod"
	ForgedEviction Kind = "forged-eviction"
	LoseState      Kind = "lose-state"
	LoseSockets    Kind = "lose-sockets"
	LoseJournal    Kind = "lose-journal"
	FullDisk       Kind = "full-disk"
	FreezeLeader   Kind = "freeze-leader"
	FreezeAgent    Kind = "freeze-agent"
	FreezeRelay    Kind = "freeze-relay"
	FreezeKubelet  Kind = "freeze-kubelet"
	LostReply      Kind = "lost-reply"
	FlapCordon     Kind = "flap-cordon"
	DeadNode       Kind = "dead-node"
)

// Kinds lists every kind of fault.
var Kinds = []Kind{
	KillAgent, KillLeader, KillKubelet, PauseAPI, Partition, PacketLoss, Drain, Upgrade,
	CrashBefore, CrashAfter, SDKRace, LateRepeat, StrangerPod, ForgedEviction,
	LoseState, LoseSockets, LoseJournal, FullDisk,
	FreezeLeader, FreezeAgent, FreezeRelay, FreezeKubelet, LostReply, FlapCordon, DeadNode,
}

// shares is each kind's part of a round of 100. Those that take long to recover from are rare, so that matches go on.
var shares = map[Kind]int{
	KillAgent: 7, KillLeader: 3, KillKubelet: 3, PauseAPI: 4, Partition: 7, PacketLoss: 6, Drain: 3, Upgrade: 1,
	CrashBefore: 9, CrashAfter: 9, SDKRace: 4, LateRepeat: 5, StrangerPod: 4, ForgedEviction: 4,
	LoseState: 2, LoseSockets: 3, LoseJournal: 2, FullDisk: 3,
	FreezeLeader: 2, FreezeAgent: 4, FreezeRelay: 3, FreezeKubelet: 3, LostReply: 6, FlapCordon: 2, DeadNode: 1,
}

// ParseKinds reads a list with commas between its kinds. An empty one means all.
func ParseKinds(list string) ([]Kind, error) {
	if list == "" {
		return Kinds, nil
	}
	var kinds []Kind
	for name := range strings.SplitSeq(list, ",") {
		kind := Kind(strings.TrimSpace(name))
		if !slices.Contains(Kinds, kind) {
			return nil, fmt.Errorf("%q is not a kind of fault; the kinds are %v", name, Kinds)
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

func (k Kind) in(kinds ...Kind) bool { return slices.Contains(kinds, k) }

// scripted is true of a fault that plays out on a set of its own, and disturbs nothing else.
func (k Kind) scripted() bool {
	return k.in(CrashBefore, CrashAfter, SDKRace, LateRepeat, StrangerPod, ForgedEviction)
}

const (
	defaultGap = 1250 * time.Millisecond
	minHold    = time.Second
	maxHold    = 5 * time.Second
	// deadNodeTakes is the time that a plan keeps free for a dead node, which no other fault of the cluster may overlap.
	deadNodeTakes = 20 * time.Second
	// kubeletTimeout is how long an agent waits for its kubelet's answer.
	kubeletTimeout = 5 * time.Second
	// exitNoticed is the time after a game's exit from which it must not be handed out.
	exitNoticed = 100 * time.Millisecond
)

// A Build is a way to run a game, as far as it matters to a crash.
type Build struct {
	Policy corev1.RestartPolicy
	SDK    bool
}

var builds = []Build{
	{corev1.RestartPolicyAlways, false}, {corev1.RestartPolicyNever, true}, {corev1.RestartPolicyOnFailure, false},
	{corev1.RestartPolicyAlways, true}, {corev1.RestartPolicyNever, false}, {corev1.RestartPolicyOnFailure, true},
}

func (b Build) set() string {
	return "crash-" + strings.ToLower(string(b.Policy)) + when(b.SDK, "-sdk")
}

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
	// Port is where the lost replies come from.
	Port int
	// Restart kills the agent as well as harming its files, and Spares removes its spare records too.
	Restart, Spares bool
	// Build is the game that crashes, and ExitCode how.
	Build    Build
	ExitCode int
	// Delay is the time between the two sides of a race, or for which a disk stays full after its agent is killed.
	Delay time.Duration
	// Call is the path of the SDK call that races a scale-down.
	Call string
}

func (f Fault) String() string {
	switch f.Kind {
	case KillLeader, Upgrade, FreezeLeader, LateRepeat, StrangerPod, ForgedEviction, DeadNode:
		return string(f.Kind)
	case KillAgent:
		return fmt.Sprint(f.Kind, " ", f.Node)
	case PauseAPI, FreezeRelay:
		return fmt.Sprint(f.Kind, " for ", f.Hold)
	case Partition, PacketLoss:
		return fmt.Sprintf("%s %s to %q for %s (%d%%, one way %t, gossip only %t)", f.Kind, f.Node, f.Peer, f.Hold, f.Percent, f.OneWay, f.Gossip)
	case CrashBefore, CrashAfter:
		return fmt.Sprintf("%s in %s with code %d, %s from the request", f.Kind, f.Build.set(), f.ExitCode, f.Delay)
	case LostReply:
		return fmt.Sprintf("%s from port %d of %s for %s", f.Kind, f.Port, f.Node, f.Hold)
	case SDKRace:
		return fmt.Sprintf("%s %s, %s after the scale-down", f.Kind, f.Call, f.Delay)
	case LoseState, LoseSockets, LoseJournal:
		return fmt.Sprint(f.Kind, " ", f.Node, when(f.Spares, " with its spares"), when(f.Restart, ", and kill its agent"))
	}
	return fmt.Sprint(f.Kind, " ", f.Node, " for ", f.Hold, when(f.Restart, ", and kill its agent"))
}

// lane names what a fault needs to itself. Faults of different lanes overlap freely.
func (f Fault) lane() string {
	switch f.Kind {
	case PauseAPI, Upgrade, SDKRace, LateRepeat, FreezeRelay, DeadNode:
		return string(f.Kind)
	case KillLeader, FreezeLeader:
		return "leader"
	case Drain, FlapCordon:
		return "cordons"
	case StrangerPod, ForgedEviction:
		return idleSet
	case CrashBefore, CrashAfter:
		return f.Build.set()
	case KillKubelet, FreezeKubelet:
		return "kubelet/" + f.Node
	case LoseState, LoseSockets, LoseJournal, FullDisk:
		return "disk/" + f.Node
	}
	return string(f.Kind) + "/" + f.Node
}

// Plan returns count faults in order of time, a gap apart on average. The same arguments give the same plan. It deals
// in rounds, each of which begins with one fault of every kind, so that a short plan has them all.
func Plan(seed uint64, count int, gap time.Duration, kinds []Kind, nodes []string) []Fault {
	random := rand.New(rand.NewPCG(seed, 0))
	var plan []Fault
	var round []Kind
	var clock time.Duration
	dealt := map[Kind]int{}
	for range count {
		if len(round) == 0 {
			round = deal(random, kinds)
		}
		f := Fault{
			Kind: round[0], Node: nodes[random.IntN(len(nodes))],
			At: clock + between(random, 0, gap), Hold: between(random, minHold, maxHold),
		}
		f.vary(random, dealt[f.Kind], nodes)
		dealt[f.Kind]++
		round, plan, clock = round[1:], append(plan, f), clock+gap
		if f.Kind == DeadNode {
			clock += deadNodeTakes
		}
	}
	return plan
}

// vary fills in the details of the nth fault of a kind. Those that decide which code it reaches take turns, so that a
// few faults cover them all.
func (f *Fault) vary(random *rand.Rand, n int, nodes []string) {
	switch f.Kind {
	case Partition, PacketLoss:
		peers := append(slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return n == f.Node }), "hub", "")
		f.Peer, f.OneWay, f.Percent = peers[random.IntN(len(peers))], random.IntN(4) == 0, 100
		f.Gossip = f.Peer != "hub" && random.IntN(4) == 0
		if f.Kind == PacketLoss {
			f.Percent = 10 + random.IntN(41)
		}
	case CrashBefore:
		f.Build, f.ExitCode = builds[n%len(builds)], 1-n/len(builds)%2
		f.Delay = between(random, exitNoticed, 4*exitNoticed)
	case CrashAfter:
		f.Build, f.ExitCode = builds[(n+len(builds)/2)%len(builds)], 1-n/len(builds)%2
		f.Delay = between(random, 0, 3*exitNoticed)
	case SDKRace:
		// Half of the calls come early enough to win.
		f.Call, f.Delay = []string{"/allocate", "/reserve"}[n%2], between(random, 0, []time.Duration{slowStop / 2, 100 * time.Millisecond}[n/2%2])
	case LoseState, LoseSockets, LoseJournal:
		f.Restart, f.Spares = n%2 == 0, n%4 == 0 && f.Kind != LoseSockets
	case FullDisk:
		// One restart in two finds the disk still full. The other is over while the matches from before it go on.
		f.Restart, f.Delay = n%2 == 0, f.Hold*time.Duration(n/2%2)
	case LostReply:
		f.Port = []int{agentPort, agentPort, allocatorPort}[n%3]
	case FreezeRelay:
		f.Hold += silenceNoticed
	case FreezeKubelet:
		f.Hold += kubeletTimeout
	}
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
