package kubelet

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/types"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// lister stands in for a kubelet with one pod.
type lister struct {
	podresources.UnimplementedPodResourcesListerServer
	pod string
}

func (l lister) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	return &podresources.ListPodResourcesResponse{PodResources: []*podresources.PodResources{{Namespace: "games", Name: l.pod}}}, nil
}

func TestPodsAcrossRestarts(t *testing.T) {
	path := t.TempDir() + "/k.sock"
	c, err := New(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	for _, name := range []string{"arena-0", "arena-1"} {
		if pods, err := c.Pods(t.Context()); pods != nil || err == nil || !strings.Contains(err.Error(), path) {
			t.Fatalf("with the kubelet down: %v, %v", pods, err)
		}
		l, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		podresources.RegisterPodResourcesListerServer(server, lister{pod: name})
		go func() { _ = server.Serve(l) }()
		pods, err := c.Pods(t.Context())
		for deadline := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
			pods, err = c.Pods(t.Context())
		}
		server.Stop()
		if _, ok := pods[types.NamespacedName{Namespace: "games", Name: name}]; !ok || len(pods) != 1 {
			t.Fatalf("got %v, %v; want %s", pods, err, name)
		}
	}
}
