package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
)

// AnyReplica asks for an Allocator that, like the Service, picks a ready replica for each new connection.
const AnyReplica = ""

// An Allocator is a client of any Agones-compatible allocator. It keeps its connections, never retries,
// and is safe for concurrent use.
type Allocator struct {
	conn *grpc.ClientConn
	http *http.Client
}

// AllocateFunc is the type of Allocator.GRPC and Allocator.REST. A key that is not empty is sent as the
// Idempotency-Key. Either way, status.Code tells errors apart, and a failed connection is Unavailable.
type AllocateFunc func(ctx context.Context, req *allocation.AllocationRequest, key string) (*allocation.AllocationResponse, error)

// Waiting returns a context with which GRPC, REST and Post prefer to wait for a server.
func Waiting(ctx context.Context, wait time.Duration) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "prefer", fmt.Sprintf("wait=%d", wait/time.Second))
}

// NewAllocator makes a client whose connections come from dial. The config must name the server.
func NewAllocator(config *tls.Config, dial func(context.Context) (net.Conn, error)) (*Allocator, error) {
	conn, err := grpc.NewClient("passthrough:///"+config.ServerName,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		// A fixed window spares the ping with which gRPC otherwise measures the link after each reply.
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}))
	if err != nil {
		return nil, err
	}
	return &Allocator{conn: conn, http: &http.Client{Transport: &http.Transport{
		TLSClientConfig: config.Clone(), MaxIdleConnsPerHost: 64,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}}, nil
}

// Close ends the client's connections.
func (a *Allocator) Close() {
	a.conn.Close()
	a.http.CloseIdleConnections()
}

// GRPC is an AllocateFunc.
func (a *Allocator) GRPC(ctx context.Context, req *allocation.AllocationRequest, key string) (*allocation.AllocationResponse, error) {
	if key != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "idempotency-key", key)
	}
	return allocation.NewAllocationServiceClient(a.conn).Allocate(ctx, req)
}

// REST is an AllocateFunc.
func (a *Allocator) REST(ctx context.Context, req *allocation.AllocationRequest, key string) (*allocation.AllocationResponse, error) {
	body, err := protojson.Marshal(req)
	if err != nil {
		return nil, err
	}
	code, body, err := a.Post(ctx, body, key)
	if ctx.Err() != nil && err != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	} else if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	if code != http.StatusOK {
		var failure struct {
			Code    codes.Code
			Message string
		}
		if json.Unmarshal(body, &failure) != nil || failure.Code == codes.OK {
			return nil, fmt.Errorf("HTTP %d: %s", code, body)
		}
		return nil, status.Errorf(failure.Code, "HTTP %d: %s", code, failure.Message)
	}
	reply := &allocation.AllocationResponse{}
	return reply, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, reply)
}

// Post sends any body to the REST path, and returns the HTTP status and the reply's body.
func (a *Allocator) Post(ctx context.Context, body []byte, key string) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://localhost/gameserverallocation", bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if sent, _ := metadata.FromOutgoingContext(ctx); len(sent["prefer"]) > 0 {
		req.Header["Prefer"] = sent["prefer"]
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
		req.GetBody = nil // or net/http would repeat a request with this header by itself
	}
	resp, err := a.http.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// ClientTLS builds a matchmaker's TLS settings from a PEM certificate, key and CA bundle.
func ClientTLS(cert, key, ca []byte, serverName string) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("the CA bundle holds no certificate")
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ServerName: serverName}, nil
}

// AllocatorTLS reads a matchmaker's TLS settings from the Secret berth-allocator-client.
func (r *Rig) AllocatorTLS(ctx context.Context) (*tls.Config, error) {
	s, err := r.Kube.CoreV1().Secrets(SystemNamespace).Get(ctx, "berth-allocator-client", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return ClientTLS(s.Data["tls.crt"], s.Data["tls.key"], s.Data["ca.crt"], "berth-allocator."+SystemNamespace+".svc")
}

// NewAllocator returns a client of the named coordinator pod, or of AnyReplica.
func (r *Rig) NewAllocator(ctx context.Context, replica string) (*Allocator, error) {
	config, err := r.AllocatorTLS(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := r.Pods(ctx, Coordinator); err != nil { // so that it can dial while the API server is away
		return nil, err
	}
	return NewAllocator(config, r.AllocatorDialer(replica))
}

// AllocatorDialer connects from the hub to the named coordinator pod, or to AnyReplica.
func (r *Rig) AllocatorDialer(replica string) func(context.Context) (net.Conn, error) {
	dial := func(ctx context.Context, pod corev1.Pod) (net.Conn, error) {
		if pod.Status.PodIP == "" {
			return nil, fmt.Errorf("%s has no address yet", pod.Name)
		}
		return r.Cluster.Hub().Dial(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "8443"))
	}
	return func(ctx context.Context) (net.Conn, error) {
		pods, err := r.Pods(ctx, Coordinator)
		if err != nil {
			return nil, err
		}
		errs := []error{fmt.Errorf("no coordinator %q can be reached", replica)}
		for _, i := range rand.Perm(len(pods)) {
			if pods[i].Name == replica {
				return dial(ctx, pods[i])
			}
			if replica != AnyReplica || !PodReady(&pods[i]) {
				continue
			}
			probe, cancel := context.WithTimeout(ctx, 3*time.Second)
			_, err := r.Get(probe, pods[i], "/readyz")
			cancel()
			if err == nil {
				return dial(ctx, pods[i])
			}
			errs = append(errs, err)
		}
		return nil, errors.Join(errs...)
	}
}

// Request asks for a Ready server of a set.
func Request(namespace, set string) *allocation.AllocationRequest {
	return &allocation.AllocationRequest{
		Namespace:           namespace,
		GameServerSelectors: []*allocation.GameServerSelector{{MatchLabels: map[string]string{v1alpha1.LabelSet: set}}},
	}
}

// ReplyAddress returns the IP:port of an allocation's first port, or "" if it has none.
func ReplyAddress(reply *allocation.AllocationResponse) string {
	if len(reply.GetPorts()) == 0 {
		return ""
	}
	return net.JoinHostPort(reply.Address, strconv.Itoa(int(reply.Ports[0].Port)))
}

// ServerAddress returns the IP:port of a server's first port, or "" if it has none.
func ServerAddress(gs *v1alpha1.GameServer) string {
	if len(gs.Status.Ports) == 0 {
		return ""
	}
	return net.JoinHostPort(gs.Status.Address, strconv.Itoa(int(gs.Status.Ports[0].Port)))
}
