package plan

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const (
	buffer1 = "autoscaling: {bufferSize: 1, maxReplicas: 20}"
	volumes = "gameServerTemplate: {volumeClaimTemplates: [{metadata: {name: save}, spec: {}}]}"
)

func rolling(fields string) string { return ", updateStrategy: {rollingUpdate: {" + fields + "}}" }

type event = func(*world)

func image(name string) event   { return func(w *world) { w.image(0, name) } }
func edit(fields string) event  { return func(w *world) { w.edit(fields) } }
func wait(seconds int) event    { return func(w *world) { w.run(seconds) } }
func allocate(w *world)         { w.allocate(); w.run(4) }
func exit(w *world)             { w.exit(w.find(w.playing)) }
func killNode(w *world)         { w.dead["a"] = true }
func reviveNode(w *world)       { w.dead["a"] = false }
func newLeader(w *world)        { w.newLeader() }
func noRoom(w *world)           { w.room = len(w.pods) }
func slowToStop(w *world)       { w.stopTime = time.Minute }
func forget(w *world)           { w.done() }
func deleteSet(w *world)        { w.edit(""); w.set.DeletionTimestamp = new(metav1.NewTime(w.now)) }
func unready(name string) event { return func(w *world) { w.pods[name].record.Withheld = "NotReady" } }
func moveToB(name string) event { return func(w *world) { w.pods[name].Spec.NodeName = "b" } }

func relayRestarted(w *world) { w.pods["arena-0"].record.Withheld = string(reasons.RelayRestarted) }

func neverLaunches(w *world) {
	w.pods["arena-0"].Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}}}
}

func finishInUpdate(w *world) {
	p := w.pods["arena-0"]
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, agentpb.AnnotationReplacing, `{"once":"old"}`)
	p.Spec.RestartPolicy, p.Status.ContainerStatuses = corev1.RestartPolicyNever, []corev1.ContainerStatus{{
		Name: "once", ContainerID: "old", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(w.now)}},
	}}
}

func lag(on bool) event { return func(w *world) { w.lag = func() bool { return on } } }

func crash(name string) event {
	return func(w *world) { w.pods[name].enter(v1alpha1.Unhealthy, reasons.Crashed, w.now) }
}

func ops(state v1alpha1.OpsState, names ...string) event {
	return func(w *world) {
		for _, name := range names {
			w.servers[name].Spec.OpsState = state
		}
	}
}

func reserve(w *world) { w.find(w.usable).enter(v1alpha1.Reserved, "", w.now) }

// Each case begins with a settled set. want is what Berth does from then on: +id:image for a pod, -id for a removal
// and ~id for an update in place.
func TestDecide(t *testing.T) {
	const ready, progressing, failure = v1alpha1.ConditionReady, v1alpha1.ConditionProgressing, v1alpha1.ConditionReplicaFailure
	for _, c := range []struct {
		name, spec string
		events     []event
		want       string
		// condition is a type, and says a pattern for "status reason: message".
		condition, says string
	}{
		{"a settled set does nothing", "replicas: 3", []event{wait(300)}, "", ready, "^True Ready"},
		{"a fixed set keeps its ids", "replicas: 2", []event{allocate, exit, wait(9)}, "+0:v1", ready, "^True"},
		{"a slow stop is no buffer", buffer1, []event{slowToStop, allocate, forget, exit, wait(1), allocate}, "+2:v1", "", ""},
		{"the delay's spare servers need no stand-in", buffer1, []event{allocate, forget, exit, wait(9)}, "+0:v1", "", ""},
		{"an unready server is made up for", buffer1, []event{unready("arena-0"), wait(9)}, "+1:v1", ready, "^True"},
		{"and replaced in the end", buffer1, []event{unready("arena-0"), wait(70)}, "+1:v1 -0", ready, "^True"},
		{"so is one that outlives its stop", buffer1, []event{func(w *world) { w.pods["arena-0"].record.Withheld = "PodFailed" }, wait(70)}, "+1:v1 -0", ready, "^True"},
		{"a server whose relay has restarted is replaced", "replicas: 1", []event{relayRestarted, wait(9)}, "+0:v1", ready, "^True"},
		{"but without health checks only made up for", "replicas: 1, health: {disabled: true}", []event{relayRestarted, wait(90)}, "+1:v1", "", ""},
		{"unless the set is autoscaled", buffer1 + ", health: {disabled: true}", []event{relayRestarted, wait(9)}, "+0:v1", ready, "^True"},
		{"a set that cannot make up says why", "replicas: 1", []event{unready("arena-0"), wait(9)}, "", ready, "^False NotReady.*arena-0"},
		{"a set in maintenance serves nobody", "replicas: 1", []event{ops("Maintaining", "arena-0"), func(w *world) { w.pods["arena-0"].record.Withheld = "OpsState" }, wait(60)}, "", ready, "^False OpsState"},
		{"an agent's restart starts nothing", buffer1, []event{killNode, wait(8), reviveNode, wait(60)}, "", ready, "^True"},
		{"a silent buffer starts again", buffer1, []event{killNode, wait(15)}, "+1:v1", ready, "^True Ready: no agent reports from a"},
		{"a stand-in leaves first", "replicas: 2", []event{killNode, wait(40), reviveNode, wait(5)}, "+2:v1 +3:v1 -2 -3", "", ""},
		{"and outlives a leader", "replicas: 2", []event{killNode, wait(40), newLeader, wait(60)}, "+2:v1 +3:v1", ready, "^True"},
		{"and reserves no id", "replicas: 1, scaleStrategy: {scaleDownStrategyType: ReserveIds}", []event{killNode, wait(40), reviveNode, wait(5), edit("replicas: 2"), wait(5)}, "+1:v1 -1 +1:v1", "", ""},
		{"ids with data get none", "replicas: 1", []event{edit(volumes), wait(20), forget, killNode, wait(90)}, "", ready, "^False AgentSilent"},
		{"maxReplicas bounds them", "autoscaling: {bufferSize: 2, maxReplicas: 3}", []event{killNode, wait(90)}, "+2:v1", "", ""},
		{"reservations are buffer", buffer1, []event{reserve, wait(60)}, "", "", ""},
		{"a start that never ends is made up for, within a bound", "autoscaling: {bufferSize: 1, maxReplicas: 0}", []event{image("mute"), wait(1), edit(buffer1), wait(900)}, "+0:mute +1:mute +2:mute", failure, "^True SlowStart"},
		{"startTimeoutSeconds replaces it", "replicas: 0, startTimeoutSeconds: 9", []event{image("mute"), wait(1), edit("replicas: 1"), wait(27)}, "+0:mute +0:mute +0:mute", failure, "^True StartTimeout"},
		{"a fixed set that never worked stays its size", "replicas: 0", []event{image("absent"), wait(1), edit("replicas: 2"), wait(300)}, "+0:absent +1:absent", ready, "^False ErrImagePull"},
		{"a taken name stops only its id", "replicas: 0", []event{func(w *world) { w.strangers["arena-0"] = true }, edit("replicas: 2"), wait(9)}, "+1:v1 +2:v1", failure, "^True NameTaken"},

		{"a trial comes on top of a buffer", buffer1, []event{image("v2"), wait(9)}, "+1:v2 -0", progressing, "^False Complete"},
		{"a bad image costs no buffer", buffer1, []event{image("absent"), wait(9), allocate, exit, wait(9)}, "+1:absent +2:v1 +0:v1", progressing, "^False Stalled.*no such image"},
		{"nor under a new leader", buffer1, []event{image("absent"), wait(9), newLeader, allocate}, "+1:absent +2:v1", progressing, "^False Stalled"},
		{"nor does a refused pod", buffer1, []event{image("denied"), wait(9), allocate}, "+2:v1", progressing, "^False Stalled.*denied"},
		{"undoing it removes the trial", buffer1, []event{image("absent"), wait(9), image("v1"), wait(5)}, "+1:absent -1", progressing, "^False Complete"},
		{"a fixed set tries in one id's place", "replicas: 3", []event{image("v2"), wait(30)}, "+2:v2 +1:v2 +0:v2", progressing, "^False Complete"},
		{"and puts the old revision back", "replicas: 2", []event{image("absent"), wait(50)}, "+1:absent +1:v1", progressing, "^False Stalled.*next try"},
		{"and tries again ever later", "replicas: 2", []event{image("absent"), wait(150)}, "+1:absent +1:v1 +1:absent +1:v1", ready, "^True"},
		{"also for a refused pod", "replicas: 1", []event{image("denied"), wait(30)}, "+0:v1", progressing, "^False Stalled.*denied"},
		{"a slow trial gets an old stand-in", "replicas: 2", []event{image("mute"), wait(90)}, "+1:mute +2:v1", ready, "^True"},
		{"an empty set starts the new revision", "replicas: 0", []event{image("v2"), wait(1), edit("replicas: 2"), wait(9)}, "+0:v2 +1:v2", "", ""},
		{"a surge without room is given up", "replicas: 1" + rolling("maxSurge: 25%, maxUnavailable: 25%"), []event{noRoom, image("v2"), wait(50)}, "-1 +0:v2", progressing, "^False Complete"},
		{"a dead node holds up no rollout", "replicas: 3", []event{moveToB("arena-0"), moveToB("arena-1"), killNode, image("v2"), wait(60)}, "+3:v2 +1:v2 +0:v2", progressing, "^False Complete.*from a"},
		{"nor does a match on it", "replicas: 3", []event{moveToB("arena-1"), moveToB("arena-2"), allocate, killNode, image("v2"), wait(60)}, "+2:v2 +1:v2", progressing, "^True WaitingForMatches.*from a"},
		{"nor the trial's", buffer1, []event{moveToB("arena-0"), image("v2"), wait(1), killNode, wait(60)}, "+1:v2 +2:v2 -0", progressing, "^False Complete"},
		{"a set that is short of room rolls within its budget", "replicas: 2" + rolling("maxUnavailable: 2"), []event{noRoom, edit("replicas: 3"), image("v2"), wait(90)}, "+2:v2 +1:v2", "", ""},
		{"a match is no proof before minReadySeconds", "replicas: 2" + rolling("minReadySeconds: 60"), []event{allocate, image("v2"), wait(9), allocate, wait(20), crash("arena-1"), wait(9)}, "+1:v2 +1:v1", progressing, "^False Stalled.*lost its match"},
		{"a trial that loses its readiness fails", "replicas: 1" + rolling("minReadySeconds: 30"), []event{image("v2"), wait(9), unready("arena-0"), wait(40)}, "+0:v2 +1:v1 +0:v1 -1", progressing, "^False Stalled"},
		{"a stand-in's match pushes nobody out", "replicas: 1", []event{killNode, wait(40), allocate, reviveNode, wait(9), exit, wait(9)}, "+1:v1 -1", "", ""},
		{"a scale-down that is taken back in time removes nothing", "replicas: 2", []event{lag(true), edit("replicas: 1"), wait(1), edit("replicas: 2"), lag(false), wait(9)}, "", "", ""},
		{"a scale-down keeps what works", "replicas: 3", []event{moveToB("arena-0"), moveToB("arena-1"), killNode, wait(1), edit("replicas: 1"), wait(9)}, "-1", ready, "^True"},
		{"a second container is updated under a match", "replicas: 1" + rolling("podUpdatePolicy: InPlaceIfPossible"), []event{allocate, func(w *world) { w.image(1, "v2") }, wait(9)}, "~0", progressing, "^False Complete"},
		{"the game's is not", "replicas: 1" + rolling("podUpdatePolicy: InPlaceIfPossible"), []event{allocate, image("v2"), wait(9)}, "", progressing, "^True WaitingForMatches"},
		{"an update of a finished container needs a new pod", "replicas: 1", []event{finishInUpdate, wait(40)}, "+0:v1", ready, "^True"},
		{"which the kubelet may yet start", "replicas: 1", []event{finishInUpdate, wait(20)}, "", "", ""},
		{"a pod that never takes its patch still times out", "replicas: 0, startTimeoutSeconds: 60" + rolling("podUpdatePolicy: InPlaceIfPossible"), []event{image("mute"), wait(1), edit("replicas: 1"), wait(9), neverLaunches, forget, image("v2"), wait(90)}, "+0:v2", progressing, "^False Complete"},
		{"a paused rollout tries nothing", buffer1 + rolling("paused: true"), []event{image("v2"), allocate}, "+1:v1", progressing, "^False Paused"},

		{"a kill lowers replicas", "replicas: 2", []event{ops("Kill", "arena-0"), wait(9)}, "-0", ready, "^True"},
		{"but not below a scale-down's", "replicas: 3", []event{allocate, allocate, allocate, edit("replicas: 2"), wait(2), ops("Kill", "arena-2"), wait(9), exit, wait(9)}, "-2 +0:v1", "", ""},
		{"one after another", "replicas: 3", []event{allocate, allocate, allocate, edit("replicas: 1"), wait(2), ops("Kill", "arena-2"), wait(1), ops("Kill", "arena-1"), wait(9), exit, wait(9)}, "-2 -1 +0:v1", "", ""},
		{"a fixed set waits for a deleted id", "replicas: 1", []event{func(w *world) { w.servers["arena-0"].DeletionTimestamp = new(metav1.NewTime(w.now)) }, wait(20)}, "", "", ""},
		{"a deleted set waits for its match", "replicas: 2", []event{allocate, deleteSet, wait(60)}, "-1", v1alpha1.ConditionDeleting, "^True ServersInUse.*arena-0"},
		{"unless it is forced", "replicas: 1", []event{allocate, deleteSet, func(w *world) { w.set.Annotations = map[string]string{v1alpha1.AnnotationForceDelete: "true"} }, wait(2)}, "-0", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.spec)
			w.run(9)
			w.done()
			for _, e := range c.events {
				e(w)
			}
			story := w.String()
			if got := w.done(); got != c.want || !regexp.MustCompile(c.says).MatchString(w.condition(c.condition)) {
				t.Errorf("got %q and %q, want %q and %q\n%s", got, w.condition(c.condition), c.want, c.says, story)
			}
		})
	}
}

func TestARevisionThatFitsNowhereTakesNoOldServer(t *testing.T) {
	w := newWorld(t, buffer1)
	w.run(9)
	w.done()
	w.edit("gameServerTemplate: {spec: {containers: [{name: game, image: huge, resources: {requests: {cpu: 9000}}}]}}")
	if w.run(300); w.done() != "" || !strings.Contains(w.condition(v1alpha1.ConditionProgressing), "cannot be scheduled") {
		t.Error(w)
	}
}

func TestTheFinalizerStaysUntilTheLastMatchHasEnded(t *testing.T) {
	w := newWorld(t, "replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}")
	w.run(9)
	allocate(w)
	deleteSet(w)
	if w.run(9); len(w.set.Finalizers) != 1 || w.last.Intents["arena-0"].WindDown != reasons.SetDeleted {
		t.Fatal(w)
	}
	exit(w)
	if w.run(1); w.last.Intents["arena-0"].Order.DeleteVolumes {
		t.Error("whenScaled deletes the volumes of a set that is deleted")
	}
	if w.run(3); len(w.set.Finalizers)+len(w.servers) != 0 {
		t.Error(w)
	}
}

func TestOrphaningTakesNothingAway(t *testing.T) {
	w := newWorld(t, "replicas: 2")
	w.run(9)
	w.done()
	deleteSet(w)
	w.set.Finalizers = append(w.set.Finalizers, metav1.FinalizerOrphanDependents)
	if w.run(9); w.done() != "" || !slices.Equal(w.set.Finalizers, []string{metav1.FinalizerOrphanDependents}) {
		t.Error(w.set.Finalizers, w)
	}
}

func TestUniqueServersLastOneRunAndStillBackOff(t *testing.T) {
	w := newWorld(t, "replicas: 1, identity: Unique")
	w.run(9)
	first := w.names()[0]
	allocate(w)
	exit(w)
	if w.run(9); len(w.servers) != 1 || w.names()[0] == first || !regexp.MustCompile(`^arena-[a-z][a-z0-9]{9}$`).MatchString(first) {
		t.Errorf("after %s came %v", first, w.names())
	}

	for spec, most := range map[string]int{"replicas: 1": 9, buffer1: 3 * 9} {
		w = newWorld(t, spec+", identity: Unique")
		w.image(0, "crash")
		if w.run(300); strings.Count(strings.Join(w.log, ""), "+") > most || !strings.HasPrefix(w.condition(v1alpha1.ConditionReplicaFailure), "True Crashed") {
			t.Error(w)
		}
	}
}

func TestAnOldMatchHidesNoFailure(t *testing.T) {
	w := newWorld(t, buffer1+", identity: Unique")
	w.run(9)
	allocate(w)
	w.done()
	w.crashing = "v1"
	w.find(w.usable).enter(v1alpha1.Unhealthy, reasons.Crashed, w.now)
	if w.run(300); strings.Count(strings.Join(w.log, ""), "+") > 3*9 || !strings.HasPrefix(w.condition(v1alpha1.ConditionReplicaFailure), "True Crashed") {
		t.Error(w)
	}

	// The match outlasts two rollouts, and the second revision is Ready only once.
	w = newWorld(t, "replicas: 4")
	w.run(9)
	allocate(w)
	w.image(0, "v2")
	w.run(30)
	good := w.set.Status.WorkingRevision
	for w.image(0, "v3"); w.set.Status.WorkingRevision == good; {
		w.run(1)
	}
	w.crashing = "v3"
	w.find(func(p *pod) bool { return p.image == "v3" }).enter(v1alpha1.Unhealthy, reasons.Crashed, w.now)
	if w.run(50); w.set.Status.WorkingRevision != good || w.count(w.usable) != 3 {
		t.Error(w)
	}
}

func TestRefusedPodsAreTriedOneAtATime(t *testing.T) {
	w := newWorld(t, "replicas: 3")
	w.image(0, "denied")
	w.run(1)
	tries := 0
	for range 60 {
		w.run(1)
		tries += len(w.last.Starts)
	}
	if tries < 3 || tries > 6 {
		t.Errorf("%d tries in a minute", tries)
	}
}
