// Package kubelet asks the node's kubelet which pods it runs, through the pod-resources API.
package kubelet

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/types"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// DefaultSocket is where a kubelet with the default root directory listens. A restarted kubelet makes a new
// socket, so a container must mount the directory and not the file.
const DefaultSocket = "/var/lib/kubelet/pod-resources/kubelet.sock"

const (
	callTimeout   = 5 * time.Second
	maxReplyBytes = 16 << 20
)

// Client is a pod-resources client. It is safe for concurrent use.
type Client struct {
	path string
	conn *grpc.ClientConn
}

// New returns a client that connects on first use, and again within a second of a kubelet's restart.
func New(socketPath string) (*Client, error) {
	path := strings.TrimPrefix(socketPath, "unix://")
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 400 * time.Millisecond},
			MinConnectTimeout: callTimeout,
		}),
		// Fixed windows spare the ping with which gRPC otherwise measures the link after each reply.
		grpc.WithStaticStreamWindowSize(maxReplyBytes), grpc.WithStaticConnWindowSize(maxReplyBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))
	if err != nil {
		return nil, fmt.Errorf("make a client for the kubelet at %s: %w", path, err)
	}
	return &Client{path: path, conn: conn}, nil
}

// Pods returns the pods that the kubelet lists. It fails at once if the kubelet is down, and after five seconds
// if it hangs. A kubelet that has just started lists nothing, so absence does not prove that a pod is gone.
func (c *Client) Pods(ctx context.Context) (map[types.NamespacedName]struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := podresources.NewPodResourcesListerClient(c.conn).List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return nil, fmt.Errorf("list the kubelet's pods at %s: %w", c.path, err)
	}
	pods := make(map[types.NamespacedName]struct{}, len(reply.GetPodResources()))
	for _, p := range reply.GetPodResources() {
		pods[types.NamespacedName{Namespace: p.GetNamespace(), Name: p.GetName()}] = struct{}{}
	}
	return pods, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }
