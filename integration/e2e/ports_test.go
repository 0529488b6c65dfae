//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// portsEveryForm gives a set one port for each policy and protocol, with fixed numbers from base. The listener
// knows nothing of Berth: it gets its ports as flags.
func portsEveryForm(place string, base int32) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) {
		pod := &set.Spec.GameServerTemplate.Spec
		listener := corev1.Container{Name: "listener", Image: rig.Game(set).Image}
		pod.HostNetwork, set.Spec.Ports = place == "host", nil
		for _, policy := range []v1alpha1.PortPolicy{v1alpha1.Dynamic, v1alpha1.Passthrough, v1alpha1.Static, v1alpha1.NoHostPort} {
			for _, protocol := range []v1alpha1.Protocol{v1alpha1.UDP, v1alpha1.TCP, v1alpha1.TCPUDP} {
				number := base + int32(len(set.Spec.Ports))
				port := v1alpha1.Port{Name: strings.ToLower(string(policy) + "-" + string(protocol)), PortPolicy: policy, Protocol: protocol, ContainerPort: number}
				switch {
				case policy == v1alpha1.Passthrough:
					port.ContainerPort = 0
				case policy == v1alpha1.Static && pod.HostNetwork:
					port.HostPort = number
				case policy == v1alpha1.Static:
					port.HostPort, port.ContainerPort = number, number+1000
				}
				flag := strconv.Itoa(int(port.ContainerPort))
				if port.ContainerPort == 0 || pod.HostNetwork {
					flag = "$(" + portsVariable(port) + ")"
				}
				if place == "second" || place == "sidecar" {
					port.Container = listener.Name
				}
				listener.Args, set.Spec.Ports = append(listener.Args, "-port", flag), append(set.Spec.Ports, port)
			}
		}
		switch place {
		case "second":
			pod.Containers = append(pod.Containers, listener)
		case "sidecar":
			listener.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			pod.InitContainers = append(pod.InitContainers, listener)
		default:
			rig.Game(set).Args = listener.Args
		}
	}
}

func portsVariable(port v1alpha1.Port) string {
	return v1alpha1.EnvPortPrefix + strings.ToUpper(strings.ReplaceAll(port.Name, "-", "_"))
}

func TestPortsInEveryForm(t *testing.T) {
	shared := rig.Shared(t)
	places := []string{"game", "second", "sidecar", "host"}
	for i, place := range places {
		shared.CreateSet(place, 1, portsEveryForm(place, 8200+20*int32(i)))
	}
	for _, place := range places {
		t.Run(place, func(t *testing.T) {
			e := shared.For(t)
			gs := e.WaitState(place+"-0", v1alpha1.Ready)
			pod := e.Pod(gs.Name)
			var mapped []corev1.ContainerPort
			for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				mapped = append(mapped, slices.DeleteFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort == 0 })...)
			}
			want := 12 // each policy gives four, but None takes host ports only on the host's network
			if pod.Spec.HostNetwork {
				want = 16
			}
			if len(mapped) != want || len(gs.Status.Ports) != 16 {
				t.Fatalf("want %d host ports and 16 in the status, but they are %v and %v", want, mapped, gs.Status.Ports)
			}
			for _, port := range e.Set(place).Spec.Ports {
				for _, network := range []string{"udp", "tcp"} {
					name := port.Name
					if port.Protocol == v1alpha1.TCPUDP {
						name += "-" + network
					} else if !strings.EqualFold(string(port.Protocol), network) {
						continue
					}
					i := slices.IndexFunc(gs.Status.Ports, func(p v1alpha1.StatusPort) bool { return p.Name == name })
					if i < 0 {
						t.Fatalf("no port %s among %v", name, gs.Status.Ports)
					}
					host, number := gs.Status.Address, gs.Status.Ports[i].Port
					switch port.PortPolicy {
					case v1alpha1.NoHostPort:
						host = pod.Status.PodIP
					case v1alpha1.Static:
						if number != port.HostPort {
							t.Errorf("%s is %d, want %d", name, number, port.HostPort)
						}
					default:
						if number < 7000 || number > 8000 {
							t.Errorf("%s is %d, outside the default range", name, number)
						}
					}
					text := strconv.Itoa(int(number))
					if got := e.Play(network, net.JoinHostPort(host, text), "ENV "+portsVariable(port)); got.Name != gs.Name || got.Text != text {
						t.Errorf("%s at %s answered %+v", name, text, got)
					}
				}
			}
			if got := e.Play("udp", rig.ServerAddress(gs), "ENV "+v1alpha1.EnvAddress); got.Text != gs.Status.Address {
				t.Errorf("the game's address is %q, want %s", got.Text, gs.Status.Address)
			}
		})
	}
}

func TestPortsHeldBySockets(t *testing.T) {
	const node = "node-1"
	e := rig.Shared(t)
	network := portsNode(e, node).Network()
	release := e.Hold(node, "udp4", 8100)
	e.Hold(node, "tcp6", 8101)
	loopback, err := network.ListenPacket("udp6", "[::1]:8102")
	e.Must(err)
	defer loopback.Close()
	var connected net.Conn
	e.Must(network.Do(func() (err error) {
		connected, err = net.DialUDP("udp4", &net.UDPAddr{Port: 8103}, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8100})
		return err
	}))
	defer connected.Close()

	e.CreateSet("arena", 2, rig.OnNode(node), portsFrom("sockets"))
	first, second := portsWinner(e, "arena")
	if gs := portsExpect(e, first, 8104); gs.Status.LastEnding != nil {
		t.Errorf("the first try failed: %+v", gs.Status.LastEnding)
	}
	for port := 8100; port < 8104; port++ {
		portsState(e, node, port, "socket")
	}
	portsBlocked(e, "arena", reasons.PortsExhausted, "sockets=8100-8104")
	release()
	portsExpect(e, second, 8100)
}

// A TCPUDP port needs both protocols. The second port is among the kernel's ephemeral ones.
func TestPortsStaticWaitForTheirHolder(t *testing.T) {
	const node = "node-2"
	e := rig.Shared(t)
	sets := map[string]int{"low": 8170, "high": 44170}
	releases := []func(){e.Hold(node, "tcp", sets["low"]), e.Hold(node, "udp", sets["high"])}
	for name, port := range sets {
		e.CreateSet(name, 1, rig.OnNode(node), portsStatic(int32(port)))
	}
	e.CreateSet("nodeport", 1, portsStatic(30001))
	portsCondition(e, "nodeport", v1alpha1.ConditionReplicaFailure, reasons.InvalidSpec, "NodePort range")
	for name, port := range sets {
		portsBlocked(e, name, reasons.PortHeld, strconv.Itoa(port))
		portsPending(e, name, 1)
	}
	for _, release := range releases {
		release()
	}
	for name, port := range sets {
		if gs := portsExpect(e, name+"-0", port); gs.Status.LastEnding != nil {
			t.Errorf("a pod of %s was started on the held port: %+v", name, gs.Status.LastEnding)
		}
	}
}

func TestPortsHeldByPods(t *testing.T) {
	const node = "node-2"
	e := rig.Shared(t)
	elsewhere := e.NewNamespace()
	mapped := func(port int32, protocol corev1.Protocol, ip string) corev1.ContainerPort {
		return corev1.ContainerPort{HostPort: port, ContainerPort: port, Protocol: protocol, HostIP: ip}
	}
	setup, sidecar := portsSleeper("setup", mapped(8120, "UDP", "0.0.0.0")), portsSleeper("sidecar", mapped(8121, "UDP", "::"))
	setup.Command, sidecar.RestartPolicy = []string{"/bin/busybox", "true"}, new(corev1.ContainerRestartPolicyAlways)
	portsForeignPod(e, elsewhere, "mapped", node, corev1.PodSpec{
		InitContainers: []corev1.Container{setup, sidecar},
		Containers:     []corev1.Container{portsSleeper("main", mapped(8122, "", ""), mapped(8123, "UDP", "127.0.0.1"))},
	})
	portsForeignPod(e, elsewhere, "host", node, corev1.PodSpec{HostNetwork: true, Containers: []corev1.Container{portsSleeper("main", corev1.ContainerPort{ContainerPort: 8124})}})
	portsForeignPod(e, elsewhere, "leaving", node, corev1.PodSpec{Containers: []corev1.Container{portsSleeper("main", mapped(8125, "UDP", ""))}})
	pods := e.Kube.CoreV1().Pods(elsewhere)
	e.Eventually("the pod that will leave to run", func(ctx context.Context) error {
		pod, err := pods.Get(ctx, "leaving", metav1.GetOptions{})
		if err == nil && !rig.PodReady(pod) {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return err
	})
	// It ignores SIGTERM, and the kubelet does not shorten a grace period that has begun.
	e.Must(pods.Delete(e.Ctx, "leaving", metav1.DeleteOptions{GracePeriodSeconds: new(int64(600))}))
	leave := sync.OnceFunc(func() {
		e.Must(portsNode(e, node).SignalContainer(e.Ctx, elsewhere, "leaving", "main", syscall.SIGKILL))
	})
	defer leave()

	e.CreateSet("arena", 2, rig.OnNode(node), portsFrom("pods"))
	first, second := portsWinner(e, "arena")
	portsExpect(e, first, 8126)
	portsBlocked(e, "arena", reasons.PortsExhausted, "pods=8120-8126")
	for port := 8120; port < 8126; port++ {
		if entry := portsState(e, node, port, "pod"); !strings.Contains(entry.Holder, elsewhere+"/") {
			t.Errorf("port %d does not name its pod: %+v", port, entry)
		}
	}
	leave()
	portsExpect(e, second, 8125)
}

func TestPortsInBlocksAreAllOrNothing(t *testing.T) {
	const node = "node-1"
	e := rig.Shared(t)
	e.Hold(node, "udp", 8111)
	admin := v1alpha1.Port{Name: "admin", PortPolicy: v1alpha1.Passthrough, Protocol: v1alpha1.TCP}
	block := v1alpha1.Port{Name: "game", PortPolicy: v1alpha1.Passthrough, Range: "blocks", Count: 3}
	e.CreateSet("three", 1, rig.OnNode(node), rig.Ports(block, admin), rig.Args("-port", "$(BERTH_PORT_GAME),$(BERTH_PORT_GAME_1),$(BERTH_PORT_GAME_2)"))
	gs := e.WaitState("three-0", v1alpha1.Ready)
	got, first := gs.Status.Ports, int32(portsFirst(gs))
	if len(got) != 4 || first < 8112 || first > 8113 || got[1].Port != first+1 || got[2].Port != first+2 || got[3].Port < 7000 || got[3].Port > 8000 {
		t.Fatalf("the ports are %v, want three in a row above 8111, and one of the default range", got)
	}
	for _, port := range got[:3] {
		e.Play("udp", net.JoinHostPort(gs.Status.Address, strconv.Itoa(int(port.Port))), "hello")
	}

	block.Count = 2
	e.CreateSet("two", 1, rig.OnNode(node), rig.Ports(admin, block))
	portsBlocked(e, "two", reasons.PortsFragmented, "adjacent")
	e.CreateSet("lost", 1, portsFrom("absent"))
	portsBlocked(e, "lost", reasons.UnknownRange, `"absent"`)
	portsLeases(e, node, 4)
}

func TestPortsOnBothFamilies(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	gs := e.WaitState("arena-0", v1alpha1.Ready)
	node, reply := portsNode(e, gs.Status.NodeName), e.Allocate("arena")
	if reply.Address != node.IP() {
		t.Errorf("the address is %s, want the node's first, %s", reply.Address, node.IP())
	}
	for _, ip := range []string{node.IP(), node.IPv6()} {
		if !slices.Contains(gs.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}) || !strings.Contains(fmt.Sprint(reply.Addresses), ip) {
			t.Errorf("%s is missing from the status %v or the reply %v", ip, gs.Status.Addresses, reply.Addresses)
		}
		for _, network := range []string{"udp", "tcp"} {
			if got := e.Play(network, net.JoinHostPort(ip, strconv.Itoa(portsFirst(gs))), "hello"); got.Name != gs.Name {
				t.Errorf("%s answered at %s over %s", got.Name, ip, network)
			}
		}
	}
}
