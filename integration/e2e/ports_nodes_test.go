//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

const portsPoolLabel = "test.berth.dev/pool"

var portsOnNewPool = portsTemplate(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{portsPoolLabel: "new"} })

func portsPerNode(servers []v1alpha1.GameServer) []int {
	nodes := map[string]int{}
	for _, gs := range servers {
		if gs.Status.State == v1alpha1.Ready {
			nodes[gs.Status.NodeName]++
		}
	}
	return slices.Sorted(maps.Values(nodes))
}

// These sets are Packed, so only their constraints can keep them apart.
func TestPortsWithAntiAffinityAndSpread(t *testing.T) {
	e := rig.Shared(t)
	of := func(set string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelSet: set}}
	}
	e.CreateSet("apart", 3, portsTemplate(func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: of("apart"), TopologyKey: corev1.LabelHostname}},
		}}
	}))
	e.CreateSet("even", 4, portsTemplate(func(pod *corev1.PodSpec) {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: of("even")},
		}
	}))
	servers := e.WaitReady("even", 4)
	if got := portsPerNode(servers); !slices.Equal(got, []int{2, 2}) {
		t.Errorf("the spread set has %v servers on the nodes", got)
	}
	for _, gs := range servers {
		portsState(e, gs.Status.NodeName, portsFirst(&gs), "leased")
		portsReach(e, &gs)
	}
	e.WaitSet("apart", "two Ready", func(set *v1alpha1.GameServerSet) bool { return set.Status.ReadyReplicas == 2 })
	portsBlocked(e, "apart", reasons.Unschedulable, "anti-affinity")
	e.Eventually("one server on each node", func(context.Context) error {
		if got := portsPerNode(e.Servers("apart")); !slices.Equal(got, []int{1, 1}) {
			return fmt.Errorf("the nodes have %v", got)
		}
		return nil
	})
}

func TestPortsShowBoundedDemand(t *testing.T) {
	e := rig.Shared(t)
	labels := map[string]string{"app": "daemon"}
	_, err := e.Kube.AppsV1().DaemonSets(e.Namespace).Create(e.Ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "daemon"},
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{portsPoolLabel: "new"},
				Containers:   []corev1.Container{portsSleeper("main", corev1.ContainerPort{HostPort: 8180, ContainerPort: 80})},
			},
		}},
	}, metav1.CreateOptions{})
	e.Must(err)
	defer e.Kubectl("delete", "daemonset", "daemon")

	e.CreateSet("many", 14, portsOnNewPool)
	e.WaitServer("many-13", "waiting", func(gs *v1alpha1.GameServer) bool { return gs.Status.Reason != "" })
	portsBlocked(e, "many", reasons.NoMatchingNode, "nodeSelector")
	taken := map[int]bool{}
	for _, pod := range portsPending(e, "many", 10) {
		taken[portsHostPort(&pod)] = true
		if pod.Spec.Affinity != nil {
			t.Errorf("Karpenter would ignore %s for its affinity %v", pod.Name, pod.Spec.Affinity)
		}
	}
	if len(taken) != 10 {
		t.Errorf("the waiting pods could not share one new node: their ports are %v", taken)
	}

	e.CreateSet("fixed", 1, portsOnNewPool, portsStatic(int32(slices.Min(slices.Collect(maps.Keys(taken))))))
	portsPending(e, "fixed", 1)

	e.CreateSet("clash", 1, portsOnNewPool, portsStatic(8180))
	portsBlocked(e, "clash", reasons.PortHeld, "DaemonSet")
	if out := e.Kubectl("get", "pods", "-o", "name", "-l", v1alpha1.LabelSet+"=clash"); out != "" {
		t.Errorf("a pod that no new node could take is pending: %s", out)
	}
}

func TestPortsFollowNodeSettings(t *testing.T) {
	const taint = "test.berth.dev/reserved"
	e := rig.Exclusive(t)
	t.Cleanup(func() {
		e.Kubectl("annotate", "nodes", "--all", v1alpha1.AnnotationPortRanges+"-", v1alpha1.AnnotationAddress+"-")
	})
	ranges := func(node, text string) {
		e.Kubectl("annotate", "node", node, "--overwrite", v1alpha1.AnnotationPortRanges+"="+text)
	}
	warned := func(code string, want float64) {
		e.Eventually(fmt.Sprintf("the warning %s to be %v", code, want), func(ctx context.Context) error {
			m, err := e.AgentMetrics(ctx, "node-1")
			if got := m.Sum("berth_agent_warning", `code="`+code+`"`); err == nil && got != want {
				return fmt.Errorf("it is %v", got)
			}
			return err
		})
	}
	e.CreateSet("old", 1, rig.OnNode("node-1"))
	e.WaitState("old-0", v1alpha1.Ready)
	old := relMatch(e, "old")
	e.CreateSet("idle", 1, rig.OnNode("node-1"))
	idle := e.WaitState("idle-0", v1alpha1.Ready)

	ranges("node-1", "default=40000-40010")
	warned("EphemeralOverlap", 1)
	ranges("node-1", "default=29990-30000")
	warned("BadPortRanges", 1)
	e.CreateSet("first", 1, rig.OnNode("node-1"))
	portsBlocked(e, "first", reasons.AgentsPaused, "NodePort range")
	for text, words := range map[string]string{"default=9000-9370": "Berth's own", "default=8300-8310,tools=8310-8320": "overlap at 8310"} {
		ranges("node-1", text)
		portsBlocked(e, "first", reasons.AgentsPaused, words)
	}

	// Two nodes behind one address, each with its own forwarded ports.
	const public = "games.example.com"
	e.Kubectl("annotate", "nodes", "--all", v1alpha1.AnnotationAddress+"="+public)
	ranges("node-2", "default=8400-8409")
	ranges("node-1", "default=8300-8309")
	e.Eventually("node-2 to take its range", func(ctx context.Context) error {
		m, err := e.AgentMetrics(ctx, "node-2")
		if size := m.Sum("berth_agent_ports", `range="default"`); err == nil && size != 10 {
			return fmt.Errorf("it has %v ports", size)
		}
		return err
	})
	e.CreateSet("second", 1, rig.OnNode("node-2"))
	for set, from := range map[string]int32{"first": 8300, "second": 8400} {
		reply := e.Allocate(set)
		if port := reply.Ports[0].Port; reply.Address != public || port < from || port > from+9 {
			t.Errorf("%s is at %s, want %s and a port from %d", set, rig.ReplyAddress(reply), public, from)
		}
		relWantAddressInEnv(e, fmt.Sprintf("%s:%d", portsNode(e, reply.NodeName).IP(), reply.Ports[0].Port), public)
	}
	warned("EphemeralOverlap", 0)
	moved := relWantEnding(e, idle, reasons.Migrated)
	if moved.Status.Address != public || moved.Status.Failures > 0 {
		t.Errorf("the idle server's new run should be at %s, with no failure: %+v", public, moved.Status)
	}
	relWantAddressInEnv(e, fmt.Sprintf("%s:%d", portsNode(e, moved.Status.NodeName).IP(), portsFirst(moved)), public)
	if gs := e.Server(old.Name); gs.Status.Run != old.Status.Run || gs.Status.State != v1alpha1.Allocated || gs.Status.Address != old.Status.Address {
		t.Errorf("the change of range and address disturbed a match: %+v", gs.Status)
	}
	relWantAddressInEnv(e, rig.ServerAddress(old), old.Status.Address)
	portsReach(e, old)
	portsState(e, "node-1", portsFirst(old), "leased")

	// node-1 is the fuller, so Packed would choose it.
	e.Kubectl("taint", "node", "node-1", taint+":NoSchedule")
	t.Cleanup(func() { e.Kubectl("taint", "node", "node-1", taint+"-") })
	e.CreateSet("repelled", 1)
	e.CreateSet("tolerant", 1, rig.OnNode("node-1"), portsTemplate(func(pod *corev1.PodSpec) {
		pod.Tolerations = []corev1.Toleration{{Key: taint, Operator: corev1.TolerationOpExists}}
	}))
	for set, want := range map[string]string{"repelled": "node-2", "tolerant": "node-1"} {
		if gs := e.WaitState(set+"-0", v1alpha1.Ready); gs.Status.NodeName != want {
			t.Errorf("%s is on %s, want %s", set, gs.Status.NodeName, want)
		}
	}
}

func TestPortsWaitForANewNode(t *testing.T) {
	const scarce = 8130 // the whole of the range "reuse"
	e := rig.Exclusive(t)
	// node-1 has the CPU but not the port, and node-2 the port but not the CPU.
	e.Hold("node-1", "udp", scarce)
	full, err := e.Kube.CoreV1().Nodes().Get(e.Ctx, "node-2", metav1.GetOptions{})
	e.Must(err)
	half := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(full.Status.Allocatable.Cpu().MilliValue()/2+1, resource.DecimalSI)}
	hog := portsSleeper("main")
	hog.Resources.Requests = half
	portsForeignPod(e, e.Namespace, "hog", "node-2", corev1.PodSpec{Containers: []corev1.Container{hog}})
	e.CreateSet("big", 1, portsFrom("reuse"), func(set *v1alpha1.GameServerSet) { rig.Game(set).Resources.Requests = half })
	e.CreateSet("pool", 2, portsOnNewPool)
	portsBlocked(e, "big", reasons.PortsExhausted, "1 InsufficientResources (node-2")
	portsPending(e, "big", 1)
	held := portsPending(e, "pool", 2)[0]

	node := e.AddNode()
	e.Hold(node.Name, "udp", portsHostPort(&held))
	e.Kubectl("label", "node", node.Name, portsPoolLabel+"=new")

	for _, gs := range slices.Concat(e.WaitReady("big", 1), e.WaitReady("pool", 2)) {
		if gs.Status.NodeName != node.Name || portsFirst(&gs) == portsHostPort(&held) {
			t.Errorf("%s is on %s with port %d; want %s, where %d is held", gs.Name, gs.Status.NodeName, portsFirst(&gs), node.Name, portsHostPort(&held))
		}
		// There is no ending if the coordinator replaced the pod before kube-scheduler bound it.
		end := gs.Status.LastEnding
		if end != nil && (gs.Name != held.Name || end.Reason != reasons.PortRefused || end.FormerState == v1alpha1.Ready) {
			t.Errorf("%s had a run that ended with %+v", gs.Name, end)
		}
		t.Logf("%s: last ending %+v", gs.Name, end)
		portsReach(e, &gs)
	}
}
