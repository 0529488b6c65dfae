package servers

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// scene is a server and the facts around it. Each step edits it, and then it is settled.
type scene struct {
	*agentpb.Server
	f Facts
}

type step = func(*scene)

func (s *scene) game() *corev1.ContainerStatus { return &s.f.Pod.Status.ContainerStatuses[0] }

func running(at time.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}}
}

// play runs steps on a server whose pod has just become ready, and returns "state/reason/withheld".
func play(t *testing.T, sdk bool, steps ...step) (*scene, string) {
	now := time.Unix(1000, 0)
	spec := &agentpb.RunSpec{
		Container: "game", Sdk: sdk, Health: &agentpb.Health{PeriodSeconds: 5, FailureThreshold: 3},
		Counters: map[string]*agentpb.Counter{"rooms": {Capacity: 5}},
	}
	s := &scene{New(spec, &agentpb.Directives{}, now), Facts{Now: now, Listed: true, Process: Present, Quarantine: 30 * time.Second, NodeAddress: "10.0.0.1", Pod: &corev1.Pod{Status: corev1.PodStatus{
		Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: "game", ContainerID: "c1", State: running(now)}, {Name: "sidecar"}},
	}}}}
	Settle(s.Server, s.f)
	for i, step := range steps {
		s.f.Now = s.f.Now.Add(time.Second)
		step(s)
		Settle(s.Server, s.f)
		again := proto.CloneOf(s.Server)
		if Settle(again, s.f); !proto.Equal(again, s.Server) {
			t.Errorf("after step %d, settling twice turned %v into %v", i, s.Server, again)
		}
	}
	return s, strings.TrimRight(s.State+"/"+s.Reason+"/"+s.Withheld, "/")
}

func allocate(s *scene) {
	Allocate(s.Server, &agentpb.AllocateRequest{
		Attempt: "try", Labels: map[string]string{"map": "dust"}, Counters: map[string]*agentpb.CounterAction{"rooms": {Add: 1}},
	}, s.f.Now)
}

func exit(code int32) step {
	return func(s *scene) {
		s.game().State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	}
}

func ops(state v1alpha1.OpsState) step {
	return func(s *scene) { s.Directives.OpsState = string(state) }
}
func wait(d time.Duration) step         { return func(s *scene) { s.f.Now = s.f.Now.Add(d) } }
func retire(reason reasons.Reason) step { return func(s *scene) { Retire(s.Server, reason, s.f.Now) } }
func release(id string) step            { return func(s *scene) { s.Directives.Release = id } }
func writeRelease(s *scene) {
	s.Directives.ReleaseSaw = max(s.Allocation.GetReservedAt(), agentpb.LastAllocated(s.Annotations))
}
func sdkReady(s *scene)    { SDKReady(s.Server, s.f.Now) }
func sdkAllocate(s *scene) { SDKTake(s.Server, v1alpha1.Allocated, "own", time.Time{}, s.f.Now) }
func reserve(s *scene) {
	SDKTake(s.Server, v1alpha1.Reserved, "own", s.f.Now.Add(time.Minute), s.f.Now)
}
func restarted(s *scene)    { s.game().ContainerID, s.game().State = "c2", running(s.f.Now) }
func unready(s *scene)      { s.f.Pod.Status.Conditions = nil }
func moved(s *scene)        { s.f.NodeAddress, s.f.Standing = "10.0.0.2", migration.Moved }
func conflict(s *scene)     { s.f.Conflict = "a socket" }
func cordon(s *scene)       { s.f.Closed = "cordoned" }
func deadline(s *scene)     { s.f.Deadline = s.f.Now.Add(time.Minute) }
func claimTimeout(s *scene) { s.Directives.ClaimTimeoutSeconds = 30 }
func silent(s *scene)       { s.f.Silent = true }
func gameSilent(s *scene)   { s.f.Silent, s.f.GameSilent = true, true }
func cutOff(s *scene)       { s.f.RelayUnheard = true }
func abandon(s *scene)      { s.Allocation.Abandoned = true }
func deleted(s *scene)      { s.f.Pod.DeletionTimestamp = &metav1.Time{} }
func reinstate(s *scene)    { Reinstate(s.Server, s.f.Now) }
func always(s *scene)       { s.f.Pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }
func lost(s *scene)         { AssumeInUse(s.Server, s.f.Now); s.Allocation.Id = "lost" }

func setClaimTimeout(seconds int32) step {
	return func(s *scene) { Direct(s.Server, &agentpb.Directives{ClaimTimeoutSeconds: seconds}, s.f.Now) }
}

func condition(kind corev1.PodConditionType, reason string) step {
	return func(s *scene) {
		s.f.Pod.Status.Conditions = []corev1.PodCondition{{Type: kind, Status: corev1.ConditionTrue, Reason: reason}}
	}
}

// stopBegins is the kubelet's word, through a coordinator, that it is stopping a container.
func stopBegins(container string) step {
	return func(s *scene) {
		Forewarn(s.Server, &agentpb.Forewarning{PodUid: s.Pod.Uid, Stops: map[string]int64{container: s.f.Now.Unix()}})
	}
}

func deletedUnseen(s *scene) {
	Forewarn(s.Server, &agentpb.Forewarning{PodUid: s.Pod.Uid, Deleted: true})
}
func orphan(s *scene) { s.f.Pod.OwnerReferences = nil }
func ownerDeleted(s *scene) {
	s.f.Pod.OwnerReferences = []metav1.OwnerReference{{UID: "owner", Controller: new(true)}}
	Forewarn(s.Server, &agentpb.Forewarning{PodUid: s.Pod.Uid, DeletedOwner: "owner"})
}

func gameHasUDP(s *scene) {
	game := corev1.Container{Name: "game", Ports: []corev1.ContainerPort{{ContainerPort: 7000, Protocol: corev1.ProtocolUDP}}}
	s.f.Pod.Spec.Containers = append([]corev1.Container{game}, s.f.Pod.Spec.Containers...)
}

func sidecarRuns(s *scene) { s.f.Pod.Status.ContainerStatuses[1].State = running(s.f.Now) }

// stoppedWith gives a port to a container that does not run. The server's own is 7000.
func stoppedWith(port int32, native bool) step {
	return func(s *scene) {
		s.Spec.Ports = []*agentpb.Port{{HostPort: 7000, Tcp: true}}
		c := corev1.Container{Name: "sidecar", Ports: []corev1.ContainerPort{{ContainerPort: port, HostPort: port, Protocol: corev1.ProtocolTCP}}}
		if s.f.Pod.Spec.Containers = []corev1.Container{c}; native {
			s.f.Pod.Spec.Containers[0].Name, c.RestartPolicy = "game", new(corev1.ContainerRestartPolicyAlways)
			s.f.Pod.Spec.InitContainers, s.f.Pod.Status.InitContainerStatuses = []corev1.Container{c}, []corev1.ContainerStatus{{Name: c.Name}}
		}
	}
}

// takenBack is the leader's part: it deletes the pod if the agent retires the server.
func takenBack(reason reasons.Reason) step {
	return func(s *scene) {
		if Retire(s.Server, reason, s.f.Now) == nil {
			deleted(s)
		}
	}
}

func TestRules(t *testing.T) {
	hour, expired, abandoned := wait(time.Hour), takenBack(reasons.ClaimTimeout), takenBack(reasons.AllocationAbandoned)
	for name, test := range map[string]struct {
		sdk   bool
		steps []step
		want  string
	}{
		"a ready pod":                    {false, nil, "Ready"},
		"an unknown pod changes nothing": {false, []step{allocate, func(s *scene) { s.f.Pod = nil }}, "Allocated"},
		"readiness only withholds":       {false, []step{allocate, unready}, "Allocated//NotReady"},
		"the kubelet only withholds":     {false, []step{func(s *scene) { s.f.Listed = false }}, "Ready//NotListedByKubelet"},
		"a clean exit":                   {false, []step{allocate, exit(0)}, "Shutdown/Exited"},
		"the first ending stands":        {false, []step{exit(1), moved, retire(reasons.Evicted)}, "Unhealthy/Crashed"},
		"a deleted pod":                  {false, []step{func(s *scene) { s.f.Pod.DeletionTimestamp = &metav1.Time{} }}, "Shutdown/PodDeleted"},
		"a failed pod":                   {false, []step{func(s *scene) { s.f.Pod.Status.Phase = corev1.PodFailed }}, "Unhealthy/PodFailed"},
		"a sidecar's exit": {false, []step{allocate, func(s *scene) {
			s.f.Pod.Status.ContainerStatuses[1].State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
		}}, "Allocated"},
		"a restarted kubelet says waiting": {false, []step{allocate, func(s *scene) {
			*s.game() = corev1.ContainerStatus{Name: "game", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}}
		}, func(s *scene) { s.game().ContainerID, s.game().State = "c1", running(s.f.Now) }}, "Allocated"},
		"a container about to restart":           {false, []step{always, exit(1)}, "Starting"},
		"a restart ends opsState":                {false, []step{always, ops(v1alpha1.OpsAllocated), hour, exitThenRestart(0)}, "Ready"},
		"a missing address":                      {false, []step{allocate, func(s *scene) { s.f.Standing = migration.Missing }, hour}, "Allocated//AddressMissing"},
		"a migration":                            {false, []step{allocate, moved}, "Unhealthy/Migrated"},
		"a migration before Ready":               {true, []step{moved}, "Starting"},
		"a conflict while idle":                  {false, []step{conflict}, "Unhealthy/PortConflict"},
		"a conflict in a match":                  {false, []step{allocate, conflict}, "Allocated"},
		"a drain without a deadline":             {false, []step{allocate, cordon, hour}, "Allocated//NodeDrain"},
		"a drain before its deadline":            {false, []step{allocate, cordon, deadline}, "Allocated//NodeDrain"},
		"a drain past its deadline":              {false, []step{allocate, cordon, deadline, hour}, "Shutdown/DrainDeadline"},
		"a deadline without a drain":             {false, []step{allocate, deadline, hour}, "Allocated"},
		"an unconfirmed claim":                   {false, []step{claimTimeout, allocate, hour, expired}, "Shutdown/ClaimTimeout"},
		"a claim after the agent's absence":      {false, []step{claimTimeout, allocate, func(s *scene) { hour(s); s.f.HeardSince = s.f.Now }, expired}, "Allocated"},
		"an idle server whose relay is lost":     {true, []step{sdkReady, func(s *scene) { s.f.RelayLost = true }}, "Ready//RelayLost"},
		"a claim that no leader has checked":     {false, []step{claimTimeout, allocate, hour, hour}, "Allocated//ClaimTimeout"},
		"a confirmation that comes late":         {false, []step{claimTimeout, allocate, hour, ops(v1alpha1.OpsAllocated), expired}, "Allocated"},
		"a claim whose game is cut off":          {true, []step{sdkReady, claimTimeout, allocate, cutOff, hour, expired}, "Allocated"},
		"a claim that the game reserves":         {true, []step{sdkReady, claimTimeout, allocate, reserve, wait(40 * time.Second), expired}, "Allocated"},
		"a reservation whose game is cut off":    {true, []step{reserve, cutOff, hour}, "Reserved"},
		"taking a server that is to be killed":   {true, []step{sdkReady, ops(v1alpha1.OpsKill), sdkAllocate}, "Ready//OpsState"},
		"a claim confirmed by opsState":          {false, []step{claimTimeout, allocate, ops(v1alpha1.OpsAllocated), ops(v1alpha1.OpsNone), hour}, "Allocated"},
		"a claim confirmed by the game":          {true, []step{sdkReady, claimTimeout, allocate, sdkAllocate, hour}, "Allocated"},
		"a gap after a claim's deadline":         {true, []step{sdkReady, claimTimeout, allocate, hour, cutOff, expired}, "Allocated"},
		"a claim that is being taken back":       {true, []step{sdkReady, claimTimeout, allocate, hour, retire(reasons.ClaimTimeout), sdkAllocate, deleted}, "Shutdown/ClaimTimeout"},
		"an abandoned allocation":                {false, []step{allocate, abandon, abandoned}, "Shutdown/AllocationAbandoned"},
		"one that no leader has checked":         {false, []step{allocate, abandon, hour}, "Allocated//AllocationAbandoned"},
		"one that opsState claims":               {false, []step{allocate, abandon, ops(v1alpha1.OpsAllocated), abandoned}, "Allocated"},
		"one that opsState claims late":          {false, []step{allocate, abandon, retire(reasons.AllocationAbandoned), ops(v1alpha1.OpsAllocated), reinstate, abandoned}, "Allocated"},
		"one that its game claims":               {true, []step{sdkReady, allocate, abandon, sdkAllocate, abandoned}, "Allocated"},
		"one whose game exits on a refusal":      {true, []step{sdkReady, allocate, abandon, retire(reasons.AllocationAbandoned), sdkAllocate, exit(1)}, "Shutdown/AllocationAbandoned"},
		"a take-back after the match":            {true, []step{sdkReady, allocate, abandon, sdkReady, abandoned}, "Ready"},
		"a take-back in the next match":          {true, []step{sdkReady, allocate, abandon, sdkReady, allocate, abandoned}, "Allocated"},
		"evicting an abandoned allocation":       {false, []step{allocate, abandon, takenBack(reasons.Evicted)}, "Allocated//AllocationAbandoned"},
		"a release":                              {false, []step{allocate, release("try")}, "Ready"},
		"a claim timeout that is removed":        {false, []step{claimTimeout, allocate, setClaimTimeout(0), hour, expired}, "Allocated"},
		"or raised":                              {false, []step{claimTimeout, allocate, setClaimTimeout(100), wait(time.Minute), expired}, "Allocated"},
		"until that runs out":                    {false, []step{claimTimeout, allocate, setClaimTimeout(100), hour, expired}, "Shutdown/ClaimTimeout"},
		"a pod that has failed, and is stopping": {true, []step{sdkReady, condition(corev1.PodReady, "PodFailed"), sdkAllocate}, "Ready//PodFailed"},
		"a pod that is about to be preempted":    {true, []step{sdkReady, condition(corev1.DisruptionTarget, "PreemptionByScheduler"), sdkAllocate}, "Ready//PodFailed"},
		"a port's container that does not run":   {true, []step{sdkReady, stoppedWith(7000, false)}, "Ready//NotReady"},
		"a game that the kubelet is stopping":    {true, []step{sdkReady, stopBegins("game"), sdkAllocate}, "Ready//PodFailed"},
		"a deletion that the agent has not seen": {true, []step{sdkReady, deletedUnseen, sdkAllocate}, "Ready//PodFailed"},
		"and without the pod":                    {true, []step{sdkReady, func(s *scene) { s.f.Pod = nil }, deletedUnseen, sdkAllocate}, "Ready//PodFailed"},
		"a stop, without the pod":                {true, []step{sdkReady, func(s *scene) { s.f.Pod = nil }, stopBegins("game"), sdkAllocate}, "Ready//PodFailed"},
		"a later word that lacks it":             {false, []step{deletedUnseen, stopBegins("sidecar")}, "Ready//PodFailed"},
		"its match plays on":                     {false, []step{allocate, deletedUnseen}, "Allocated//PodFailed"},
		"a pod that is restored":                 {false, []step{deletedUnseen, func(s *scene) { s.f.Pod.UID = "restored" }}, "Ready"},
		"a deleted GameServer":                   {false, []step{ownerDeleted}, "Ready//PodFailed"},
		"that then leaves its pod":               {false, []step{ownerDeleted, orphan}, "Ready"},
		"the container after it":                 {false, []step{always, stopBegins("game"), func(s *scene) { wait(-time.Second)(s); restarted(s) }}, "Ready"},
		"a port's container that it is stopping": {false, []step{stoppedWith(7000, false), sidecarRuns, stopBegins("sidecar")}, "Ready//NotReady"},
		"another that it is stopping":            {false, []step{sidecarRuns, stopBegins("sidecar")}, "Ready"},
		"the game has its number in UDP":         {true, []step{sdkReady, stoppedWith(7000, false), gameHasUDP}, "Ready//NotReady"},
		"a release of a reservation":             {true, []step{sdkReady, reserve, writeRelease, release("own")}, "Ready"},
		"that the game has since renewed":        {true, []step{sdkReady, reserve, writeRelease, reserve, release("own")}, "Reserved"},
		"a native sidecar's port":                {true, []step{sdkReady, stoppedWith(7000, true)}, "Ready//NotReady"},
		"a port that is not the server's":        {true, []step{sdkReady, stoppedWith(9000, false)}, "Ready"},
		"a release written before a Reserve":     {true, []step{sdkReady, allocate, writeRelease, reserve, release("try")}, "Allocated"},
		"a release written after that":           {true, []step{sdkReady, allocate, reserve, writeRelease, release("try")}, "Ready"},
		"a release written before a join":        {false, []step{allocate, writeRelease, allocate, release("try"), hour}, "Allocated"},
		"a release written after it":             {false, []step{allocate, allocate, writeRelease, release("try")}, "Ready"},
		"a release that saw no caller":           {false, []step{writeRelease, hour, allocate, release("try")}, "Ready"},
		"a release of another allocation":        {false, []step{allocate, release("older")}, "Allocated"},
		"a lost journal":                         {false, []step{lost, hour}, "Allocated/JournalLost/JournalLost"},
		"a lost journal, then a release":         {true, []step{lost, release("lost")}, "Ready"},
		"maintenance":                            {false, []step{ops(v1alpha1.OpsMaintaining)}, "Ready//OpsState"},
		"retiring an idle server":                {false, []step{retire("ScaleDown"), sdkAllocate}, "Ready//Retired"},
		"evicting an idle server":                {false, []step{retire(reasons.Evicted), deleted}, "Shutdown/Evicted"},
		"an eviction under way":                  {false, []step{retire(reasons.Evicted), retire("ScaleDown"), reinstate}, "Ready//Retired"},
		"an eviction that never came":            {false, []step{retire(reasons.Evicted), hour, reinstate}, "Ready"},
		"evicting a match":                       {false, []step{allocate, retire(reasons.Evicted)}, "Allocated"},
		"evicting a reservation":                 {true, []step{reserve, retire(reasons.Evicted)}, "Reserved"},
		"evicting opsState Allocated":            {false, []step{ops(v1alpha1.OpsAllocated), retire(reasons.Evicted)}, "Ready//OpsState"},
		"an SDK game that has not spoken":        {true, nil, "Starting"},
		"a reservation lapses":                   {true, []step{reserve, hour}, "Ready"},
		"a match returns its server":             {true, []step{sdkReady, allocate, sdkReady}, "Ready"},
		"a silent idle server":                   {true, []step{sdkReady, silent}, "Unhealthy/HealthFailed"},
		"a match that cannot be heard":           {true, []step{sdkReady, allocate, silent, hour}, "Allocated"},
		"a match whose game is silent":           {true, []step{sdkReady, allocate, gameSilent}, "Unhealthy/HealthFailed"},
		"the old process's Ready is spent":       {true, []step{always, sdkReady, restarted}, "Starting"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, got := play(t, test.sdk, test.steps...); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestAMatchLeavesNothingBehind(t *testing.T) {
	for name, end := range map[string]step{"release": release("try"), "restart": exitThenRestart(0)} {
		s, _ := play(t, false, always, allocate, wait(time.Hour), end)
		if s.Allocation != nil || len(s.Labels)+len(s.Annotations) > 0 || s.Counters["rooms"].GetCount() != 0 || !s.WasUsed {
			t.Errorf("after a %s: %v", name, s.Server)
		}
	}
}

func TestAMatchKeepsItsAddress(t *testing.T) {
	better := func(s *scene) { s.f.NodeAddress = "192.0.2.1" }
	idle, _ := play(t, false, better)
	busy, _ := play(t, false, allocate, better)
	if idle.Address != "192.0.2.1" || busy.Address != "10.0.0.1" {
		t.Errorf("the idle server has %s, and the match %s", idle.Address, busy.Address)
	}
}

func TestAGamesLastWordsAreClipped(t *testing.T) {
	s, _ := play(t, false, func(s *scene) {
		exit(1)(s)
		s.game().State.Terminated.Message = strings.Repeat("é", 4000)
	})
	if len(s.Message) > 512 || !utf8.ValidString(s.Message) || !strings.Contains(s.Message, "code 1") {
		t.Errorf("got %q", s.Message)
	}
}
