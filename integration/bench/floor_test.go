//go:build bench

package bench

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// The floor is a request that passes through two processes over gRPC with mutual TLS, as it does through a coordinator
// and an agent, and that neither does anything with. They are this program again, on loopback.

// hopEnv holds a hop's settings.
const hopEnv = "BERTH_BENCH_HOP"

type hop struct {
	allocation.UnimplementedAllocationServiceServer `json:"-"`
	// Keys are the files of a client and a server both.
	Keys identity.Files
	// Next is the address of the next hop, or empty for the last.
	Next string
	next *rig.Allocator
}

func TestMain(m *testing.M) {
	if settings := os.Getenv(hopEnv); settings != "" {
		log.Fatal(runHop(settings))
	}
	os.Exit(m.Run())
}

// runHop prints its address, and serves until its input ends.
func runHop(settings string) error {
	h := &hop{}
	if err := json.Unmarshal([]byte(settings), h); err != nil {
		return err
	}
	config, err := hopTLS(h.Keys)
	if err != nil {
		return err
	}
	if h.Next != "" {
		if h.next, err = rig.NewAllocator(config, dialer(h.Next)); err != nil {
			return err
		}
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(l.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)), grpc.NumStreamWorkers(64), grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(1<<20))
	allocation.RegisterAllocationServiceServer(server, h)
	return server.Serve(l)
}

func (h *hop) Allocate(ctx context.Context, req *allocation.AllocationRequest) (*allocation.AllocationResponse, error) {
	switch {
	case h.next != nil:
		return h.next.GRPC(context.WithoutCancel(ctx), req, "")
	case req.GetGameServerSelectors()[0].GetMatchLabels()[v1alpha1.LabelAgonesFleet] != "floor":
		return nil, status.Error(codes.ResourceExhausted, "no such fleet")
	}
	return &allocation.AllocationResponse{GameServerName: "floor-0", Address: "192.0.2.1", NodeName: "node"}, nil
}

// hopTLS presents one certificate in both directions. The chain goes unchecked, which costs only at the handshake.
func hopTLS(keys identity.Files) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(keys["tls.crt"], keys["tls.key"])
	return &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, ServerName: "localhost"}, err
}

func dialer(address string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "tcp", address) }
}

// floor drives the two hops as drive does the host, always over gRPC, while the host's servers run.
func (t *target) floor(clients int, pause time.Duration, more func(sent int, elapsed time.Duration) bool) load {
	keys, err := identity.Generate()
	t.must(err)
	h := hop{Keys: keys.State.ClientFiles()}
	for range 2 {
		settings, err := json.Marshal(h)
		t.must(err)
		cmd := exec.Command("/proc/self/exe")
		cmd.Env, cmd.Stderr = append(os.Environ(), hopEnv+"="+string(settings)), os.Stderr
		in, err := cmd.StdinPipe()
		t.must(err)
		out, err := cmd.StdoutPipe()
		t.must(err)
		t.must(cmd.Start())
		defer func() { t.must(in.Close()); t.must(cmd.Wait()) }()
		line, err := bufio.NewReader(out).ReadString('\n')
		t.must(err)
		h.Next = strings.TrimSpace(line)
	}
	hops := *t
	hops.dial, hops.rest = dialer(h.Next), false
	hops.tls, err = hopTLS(h.Keys)
	t.must(err)
	return hops.drive(clients, pause, roomRequest("floor"), unkeyed, more)
}
