package scale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// serversOf reads one word for each id, from 0. A server is Ready and updated unless its letters say otherwise; "-" is none.
func serversOf(text string) []Server {
	var all []Server
	for id, word := range strings.Fields(text) {
		s := Server{ID: id, State: v1alpha1.Ready, Updated: true, Available: true, NodeServers: 5}
		for _, letter := range word {
			switch letter {
			case 'o':
				s.Updated = false
			case 'A':
				s.State, s.InUse = v1alpha1.Allocated, true
			case 's':
				s.State, s.Available = v1alpha1.Starting, false
			case 'x':
				s.State, s.Available = v1alpha1.Shutdown, false
			case '?':
				s.Silent = true
			case 'W':
				s.OpsState = v1alpha1.OpsWaitToBeDeleted
			case 'M':
				s.OpsState = v1alpha1.OpsMaintaining
			case 'd':
				s.DeletionPriority++
			case 'n':
				s.DeletionPriority = math.MinInt32
			case 'u':
				s.UpdatePriority++
			case 'e':
				s.NodeServers--
			case 'i':
				s.InPlace = true
			}
		}
		if word != "-" {
			all = append(all, s)
		}
	}
	return all
}

func summary(p Plan) string {
	var words []string
	add := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	for _, id := range p.Create {
		add("+%d", id)
	}
	for _, a := range p.Remove {
		add("-%d%s", a.ID, strings.TrimPrefix(string(a.Reason), "ScaleDown"))
	}
	for _, id := range p.Reserve {
		add("reserve%d", id)
	}
	for _, a := range p.Update {
		add("%s%d", map[bool]string{false: "update", true: "patch"}[a.Reason == reasons.InPlaceUpdate], a.ID)
	}
	for id := range 20 {
		if reason := p.WindDown[id]; reason != "" {
			add("wind%d%s", id, reason)
		}
	}
	if p.Blocked > 0 {
		add("blocked=%d", p.Blocked)
	}
	if p.OldPods > 0 {
		add("old=%d", p.OldPods)
	}
	if p.Rollout.Reason != reasons.Complete {
		add("%s", p.Rollout.Reason)
	}
	return strings.Join(words, " ")
}

func specOf(t testing.TB, text string) *v1alpha1.GameServerSetSpec {
	t.Helper()
	spec := &v1alpha1.GameServerSetSpec{}
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestMake(t *testing.T) {
	rolling := func(fields string) string { return "updateStrategy: {rollingUpdate: {" + fields + "}}," }
	const reserving = "scaleStrategy: {scaleDownStrategyType: ReserveIds},"
	surge := rolling("maxSurge: 1, maxUnavailable: 0")
	for _, c := range []struct {
		name, spec    string
		target        int
		servers, want string
	}{
		{"lowest free ids", `reserveGameServerIds: [1, "4-6"]`, 5, "r - - r", "+2 +7 +8"},
		{"huge reserved range", `reserveGameServerIds: ["0-999998"]`, 1, "", "+999999"},
		{"paced scale-up", "scaleStrategy: {maxUnavailable: 3}", 9, "r s", "+2 +3"},
		{"a silent node stops no scale-up", "scaleStrategy: {maxUnavailable: 1}", 4, "? ?A", "+2"},
		{"paced by a small percentage", "scaleStrategy: {maxUnavailable: 1%}", 9, "", "+0"},
		{"leave order", "", 0, "W d s e r r M Mddd", "-0 -1 -2 -3 -5 -4 -7 -6"},
		{"lowest priority stays within its opsState", "", 0, "M n r Wn", "-3 -2 -1 -0"},
		{"Distributed ignores node counts", "scheduling: Distributed", 1, "e r", "-1"},
		{"in use stays above the target", "", 1, "A A A r", "-3 wind1ScaleDown wind2ScaleDown blocked=2"},
		{"silence hurries no match", "", 1, "A ? ?", "blocked=2"},
		{"reserved id is swapped", "reserveGameServerIds: [0]", 2, "r r", "+2 -0"},
		{"reserved in use fills a place", "reserveGameServerIds: [0]", 2, "A r", "wind0ScaleDown"},
		{"reserved in use pushes nobody out", "reserveGameServerIds: [0]", 1, "A r", "wind0ScaleDown blocked=1"},
		{"un-reserving touches nothing", reserving, 2, "- r r", ""},
		{"ReserveIds", reserving, 1, "r r r", "reserve2 reserve1"},
		{"ReserveIds, next plan", reserving + "reserveGameServerIds: [1, 2]", 1, "r r r", "-2 -1"},

		{"highest id first", "", 3, "o o o", "update2 Rolling"},
		{"updatePriority", rolling("maxUnavailable: 2"), 3, "ou o o", "update0 update2 Rolling"},
		{"broken image stalls", "", 3, "o o s", "WaitingForAvailable"},
		{"unavailable old servers cost nothing", "", 4, "os os o s", "update1 update0 Rolling"},
		{"percentage is of the idle", rolling("maxUnavailable: 50%"), 6, "A A A A o o", "update5 Rolling"},
		{"no budget and no surge still moves", rolling("maxUnavailable: 0"), 1, "o", "update0 Rolling"},
		{"matches wind down", "", 2, "oA r", "wind0Update WaitingForMatches"},
		{"silent old server", "", 2, "o? r", "WaitingForAvailable"},
		{"partition", rolling("partition: 2, maxUnavailable: 9"), 4, "o oA oA o", "update3 update0 Rolling"},
		{"partition spares matches", rolling("partition: 1"), 2, "oA oA", "wind1Update WaitingForMatches"},
		{"partition outlives a pod", rolling("partition: 2"), 3, "o ox r", "old=1"},
		{"paused still scales", rolling("paused: true"), 3, "oA o", "+2 old=3 Paused"},
		{"OnDelete", "updateStrategy: {type: OnDelete}", 2, "oA os", "OnDelete"},
		{"in place if possible", rolling("podUpdatePolicy: InPlaceIfPossible, maxUnavailable: 3"), 3, "oi o oix", "update2 update1 patch0 Rolling"},
		{"ReCreate", "", 1, "oi", "update0 Rolling"},
		{"in place impossible", rolling("podUpdatePolicy: InPlaceOnly"), 2, "o oA", "InPlaceImpossible"},

		{"surge starts", surge, 3, "o o o", "+3 WaitingForAvailable"},
		{"surge pays for an update", surge, 3, "o o o r", "update0 Rolling"},
		{"surge replaces the last, which is not reserved", surge + reserving, 3, "r r o r", "-2Update Rolling"},
		{"surge keeps Maintaining ids", surge, 2, "o oM r", "update1 Rolling"},
		{"no surge for matches", surge + reserving, 2, "oA oA r", "-2Update wind0Update wind1Update WaitingForMatches"},
		{"rollback drops broken surge", surge + reserving, 2, "r r os", "-2Update Rolling"},
		{"pause gives surge back", rolling("maxSurge: 1, paused: true") + reserving, 2, "o o s", "-2Update old=3 Paused"},
		{"scale-down while stalled", surge + reserving, 1, "o o o s", "reserve2 reserve1 WaitingForAvailable"},
		{"to zero while stalled", surge, 0, "o o s", "-2 -1 -0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := specOf(t, c.spec)
			reserved, err := ParseReserved(spec.ReserveGameServerIDs)
			if err != nil {
				t.Fatal(err)
			}
			plan := Make(Facts{Spec: spec, Target: c.target, Reserved: reserved, Servers: serversOf(c.servers)})
			if got := summary(plan); got != c.want || plan.Rollout.Message == "" {
				t.Errorf("got %q (%s), want %q", got, plan.Rollout.Message, c.want)
			}
		})
	}
}

func TestFullReservedListBlocksNoScaleDown(t *testing.T) {
	var reserved IDs
	for i := range v1alpha1.MaxReservedEntries - 1 {
		reserved = reserved.With(100+3*i, 101+3*i)
	}
	plan := Make(Facts{Spec: specOf(t, "scaleStrategy: {scaleDownStrategyType: ReserveIds}"), Reserved: reserved, Servers: serversOf("r - r - r")})
	if got := summary(plan); got != "-2 -0 reserve4" {
		t.Errorf("got %q", got)
	}
	if _, err := ParseReserved(reserved.With(plan.Reserve...).List()); err != nil {
		t.Error(err)
	}
}

func BenchmarkMake(b *testing.B) {
	for _, c := range []struct {
		name            string
		servers, target int
		old             bool
	}{
		{"steady", 10000, 10000, false}, {"from nothing", 0, 10000, false}, {"one more", 9999, 10000, false},
		{"scale down", 10000, 5000, false}, {"rollout", 10000, 10000, true}, {"scale down in a rollout", 10000, 7000, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			f := Facts{Spec: &v1alpha1.GameServerSetSpec{}, Target: c.target}
			quarter := new(intstr.FromString("25%"))
			f.Spec.UpdateStrategy.RollingUpdate = &v1alpha1.RollingUpdate{MaxSurge: quarter, MaxUnavailable: quarter}
			for _, id := range random.Perm(c.servers) {
				f.Servers = append(f.Servers, Server{ID: id, NodeServers: random.IntN(100), State: v1alpha1.Ready, Available: true, InUse: id%3 == 0, Updated: !c.old})
			}
			for b.Loop() {
				Make(f)
			}
		})
	}
}
