//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

func relSecret(e *rig.Env, name string) identity.Files {
	e.T.Helper()
	secret, err := e.Kube.CoreV1().Secrets(rig.SystemNamespace).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	return secret.Data
}

// relPing sends one gossip probe from the hub to a node's agent. It joins nothing.
func relPing(e *rig.Env, node *cluster.Node, label string, key []byte) error {
	config := memberlist.DefaultLANConfig()
	config.BindAddr, config.BindPort, config.Label, config.SecretKey = cluster.HubIP, 0, label, key
	config.ProbeTimeout, config.LogOutput = time.Second, io.Discard
	var list *memberlist.Memberlist
	e.Must(e.Cluster.Hub().Do(func() (err error) {
		list, err = memberlist.Create(config)
		return err
	}))
	defer func() { _ = list.Shutdown() }()
	_, err := list.Ping("", &net.UDPAddr{IP: net.ParseIP(node.IP()), Port: 9370})
	return err
}

func TestOnlyTheRightKeysGetIn(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	gs := e.WaitReady("arena", 1)[0]
	node, err := e.Cluster.Node(gs.Status.NodeName)
	e.Must(err)

	ours, err := identity.ParseState(relSecret(e, "berth-keys")["state.json"])
	e.Must(err)
	theirs, _, err := identity.State{}.Advance(identity.Inputs{Now: time.Now(), AllocatorHosts: []string{"other"}, WebhookHosts: []string{"other"}})
	e.Must(err)
	coordinator, err := ours.Coordinator()
	e.Must(err)
	stranger, err := theirs.Coordinator()
	e.Must(err)
	agent, err := relSecret(e, "berth-agent-keys").Mesh(identity.AgentName)
	e.Must(err)
	matchmaker, err := e.AllocatorTLS(e.Ctx)
	e.Must(err)

	// Each client trusts the real server and always shows its certificate, so only the server can refuse.
	showing := func(base *tls.Config, cert *tls.Certificate) *tls.Config {
		config := base.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
		return config
	}
	toAgent := &tls.Config{ServerName: identity.AgentName, RootCAs: agent.Mesh.Trust}
	connect := func(creds credentials.TransportCredentials) agentpb.AgentClient {
		conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(node.IP(), "9371"), grpc.WithTransportCredentials(creds),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return e.Cluster.Hub().Dial(ctx, "tcp", address)
			}))
		e.Must(err)
		t.Cleanup(func() { conn.Close() })
		return agentpb.NewAgentClient(conn)
	}
	if _, err := connect(credentials.NewTLS(showing(toAgent, coordinator.Mesh.Certificate))).Inspect(e.Ctx, &agentpb.InspectRequest{}); err != nil {
		t.Fatalf("the agent refused a coordinator: %v", err)
	}
	for who, creds := range map[string]credentials.TransportCredentials{
		"a caller without TLS":           insecure.NewCredentials(),
		"a caller without a certificate": credentials.NewTLS(toAgent),
		"another agent":                  credentials.NewTLS(showing(toAgent, agent.Mesh.Certificate)),
		"a matchmaker":                   credentials.NewTLS(showing(toAgent, &matchmaker.Certificates[0])),
		"another install's coordinator":  credentials.NewTLS(showing(toAgent, stranger.Mesh.Certificate)),
	} {
		client := connect(creds)
		_, lease := client.Lease(e.Ctx, &agentpb.LeaseRequest{})
		_, allocate := client.Allocate(e.Ctx, &agentpb.AllocateRequest{Attempt: who, Namespace: e.Namespace, Run: gs.Status.Run})
		_, retire := client.Retire(e.Ctx, &agentpb.RetireRequest{Run: gs.Status.Run, Reason: string(reasons.Evicted)})
		for call, err := range map[string]error{"Lease": lease, "Allocate": allocate, "Retire": retire} {
			if status.Code(err) != codes.Unavailable {
				t.Errorf("%s by %s gave %v, want no connection", call, who, err)
			}
		}
	}

	for who, cert := range map[string]*tls.Certificate{"nobody": {}, "an agent": agent.Mesh.Certificate, "another install": stranger.Mesh.Certificate} {
		a, err := rig.NewAllocator(showing(matchmaker, cert), e.AllocatorDialer(rig.AnyReplica))
		e.Must(err)
		t.Cleanup(a.Close)
		for _, allocate := range []rig.AllocateFunc{a.GRPC, a.REST} {
			if reply, err := allocate(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.Unavailable {
				t.Errorf("the certificate of %s got %v, %v from the allocator", who, reply, err)
			}
		}
	}

	e.Eventually("the agent to answer gossip that has the install's label and key", func(context.Context) error {
		return relPing(e, node, agent.Label, agent.GossipKeys[0])
	})
	if relPing(e, node, agent.Label, nil) == nil || relPing(e, node, agent.Label, stranger.GossipKeys[0]) == nil ||
		relPing(e, node, stranger.Label, agent.GossipKeys[0]) == nil {
		t.Error("the agent answered gossip with no key, another key or another install's label")
	}

	e.Allocate("arena")
	e.Must(relUnchanged(e, gs))
}
