//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/gameclient"
	"berth.dev/berth/integration/internal/rig"
)

// The clients here keep one source port each, and so one conntrack flow each, through two games on one port.
func TestPortsAreReusedSafely(t *testing.T) {
	const node, port = "node-1", 8130
	e := rig.Shared(t)
	n := portsNode(e, node)
	var clients []net.Conn
	for _, ip := range []string{n.IP(), n.IPv6()} {
		conn, err := e.Cluster.Hub().Dial(e.Ctx, "udp", net.JoinHostPort(ip, strconv.Itoa(port)))
		e.Must(err)
		defer conn.Close()
		if reply, err := gameclient.Exchange(conn, "early", time.Second); err == nil {
			t.Fatalf("%s answered on a free port", reply.Name)
		}
		clients = append(clients, conn)
	}
	flows := func(mark string) int {
		count := 0
		for _, family := range []string{"ipv4", "ipv6"} {
			out, err := n.Run(e.Ctx, "conntrack", "-L", "-f", family, "-p", "udp", "--dport", strconv.Itoa(port))
			e.Must(err)
			count += strings.Count(out, mark)
		}
		return count
	}
	reach := func(former string) (instance string) {
		for _, conn := range clients {
			e.Eventually("an answer on the flow to "+conn.RemoteAddr().String(), func(context.Context) error {
				reply, err := gameclient.Exchange(conn, "hello", 300*time.Millisecond)
				if instance = reply.Instance; err == nil && instance == former {
					return errors.New("it is from the former game")
				}
				return err
			})
		}
		return instance
	}
	if got := flows("udp"); got < len(clients) {
		t.Fatalf("the early packets made %d flows, want %d", got, len(clients))
	}
	e.CreateSet("arena", 1, rig.OnNode(node), portsFrom("reuse"))
	first := reach("")
	gs := e.WaitState(e.Allocate("arena").GameServerName, v1alpha1.Allocated)

	// An assured flow lasts two minutes, which is longer than any wait here, so only the agent can remove it.
	e.Eventually("the flows to be assured", func(context.Context) error {
		reach("")
		if got := flows("ASSURED"); got < len(clients) {
			return fmt.Errorf("%d are", got)
		}
		return nil
	})
	changes, err := e.Berth.Sets(e.Namespace).Watch(e.Ctx, metav1.ListOptions{TimeoutSeconds: new(int64(rig.Patience.Seconds()))})
	e.Must(err)
	defer changes.Stop()
	e.Play("tcp", rig.ServerAddress(gs), "EXIT 0")
	_, text, _ := strings.Cut(portsState(e, node, port, "quarantined").Holder, "until ")
	text, _, _ = strings.Cut(text, " ")
	until, err := time.Parse(time.RFC3339, text)
	e.Must(err)
	e.Eventually("the dead game's flows to go", func(context.Context) error {
		if got := flows("udp"); got > 0 {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
	said := false
	for change := range changes.ResultChan() {
		set, ok := change.Object.(*v1alpha1.GameServerSet)
		if said = ok && slices.ContainsFunc(set.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == string(reasons.PortsQuarantined) }); said {
			break
		}
	}
	if !said {
		t.Error("the set never said PortsQuarantined")
	}

	reach(first)
	e.WaitReplaced(gs)
	for _, c := range e.Pod(gs.Name).Status.Conditions {
		if c.Type == corev1.PodScheduled && c.LastTransitionTime.Time.Before(until) {
			t.Errorf("the next pod came at %s, within the quarantine until %s", c.LastTransitionTime, until)
		}
	}
}

func TestPortsTakenLaterAndLeaks(t *testing.T) {
	const node = "node-2"
	e := rig.Shared(t)
	for port := 8140; port <= 8143; port++ {
		portsState(e, node, port, "free")
	}
	findings := func() float64 {
		m, err := e.AgentMetrics(e.Ctx, node)
		e.Must(err)
		return m.Sum("berth_agent_audit_findings_total", `kind="PortConflict"`)
	}
	before := findings()
	e.CreateSet("arena", 2, rig.OnNode(node), portsFrom("late"))
	servers := e.WaitReady("arena", 2)
	if e.Allocate("arena").GameServerName != servers[0].Name {
		slices.Reverse(servers)
	}
	match, idle := &servers[0], &servers[1]

	release := e.Hold(node, "udp", portsFirst(match), portsFirst(idle))
	third := e.WaitReplaced(idle)
	if end := third.Status.LastEnding; end == nil || end.Reason != reasons.PortConflict || !strings.Contains(end.Message, "socket") {
		t.Errorf("the idle server ended with %+v, want a conflict with a socket", end)
	}
	e.WaitServer(match.Name, "PortConflict", func(gs *v1alpha1.GameServer) bool { return gs.Status.Reason == reasons.PortConflict })
	if got := findings() - before; got < 2 {
		t.Errorf("the audit counted %v conflicts, want 2", got)
	}
	release()
	gs := e.WaitServer(match.Name, "no conflict", func(gs *v1alpha1.GameServer) bool { return gs.Status.Reason == "" })
	if gs.Status.Run != match.Status.Run || gs.Status.State != v1alpha1.Allocated {
		t.Errorf("the conflict ended a match: %+v", gs.Status)
	}

	// A forced deletion frees the name while the old pod still runs. Its successor gets the port that has been idle longest.
	portsState(e, node, portsFirst(idle), "free")
	e.Must(e.Kube.CoreV1().Pods(e.Namespace).Delete(e.Ctx, third.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	fourth := e.WaitReplaced(third)
	if used := []int{portsFirst(match), portsFirst(idle), portsFirst(third)}; slices.Contains(used, portsFirst(fourth)) {
		t.Errorf("after %v the next port is %d, want the one not yet used", used, portsFirst(fourth))
	}
	portsReach(e, fourth)

	// Each try of this set takes a lease, and then cannot create its pod.
	e.CreateSet("refused", 2, rig.OnNode(node), portsTemplate(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "absent" }))
	portsCondition(e, "refused", v1alpha1.ConditionReplicaFailure, reasons.FailedCreate, "absent")
	portsLeases(e, node, 2)
	setsForceDelete(e, "arena", "refused")
	portsLeases(e, node, 0)
}

func TestPortsWithLeftoverRulesAreBenched(t *testing.T) {
	const node, chain = "node-1", "CNI-DN-leftover"
	e := rig.Shared(t)
	e.CreateSet("arena", 1, rig.OnNode(node), portsFrom("leftover"))
	gs := e.WaitState("arena-0", v1alpha1.Ready)
	port, other := portsFirst(gs), 8150+8151-portsFirst(gs)

	// The plugin does not know this copy of the pod's rule, so it stays, as it would after a skipped teardown.
	iptables := func(rule string, args ...any) {
		_, err := portsNode(e, node).Run(e.Ctx, "iptables", strings.Fields("-w -t nat "+fmt.Sprintf(rule, args...))...)
		e.Must(err)
	}
	jump := fmt.Sprintf("CNI-HOSTPORT-DNAT -p udp -m multiport --dports %d -j %s", port, chain)
	iptables("-N %s", chain)
	t.Cleanup(func() { iptables("-F %s", chain); iptables("-X %s", chain) })
	iptables("-I %s", jump)
	t.Cleanup(func() { iptables("-D %s", jump) })
	iptables("-A %s -p udp --dport %d -j DNAT --to-destination %s:%d", chain, port, e.Pod(gs.Name).Status.PodIP, rig.GamePort)

	e.Kubectl("delete", "pod", gs.Name, "--wait=false")
	e.WaitReplaced(gs)
	portsExpect(e, gs.Name, other)
	portsState(e, node, port, "benched")
	e.Scale("arena", 2)
	portsBlocked(e, "arena", reasons.PortsExhausted, "leftover=8150-8151")
	iptables("-F %s", chain)
	portsExpect(e, "arena-1", port)
}
