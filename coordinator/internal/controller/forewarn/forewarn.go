// Package forewarn tells an agent when Kubernetes is about to end one of its games. The agent cannot see a Killing Event or the
// deletion of a GameServer or namespace, and sees nothing while its node is cut off from the API server. It would go on
// letting callers, and the game itself, take the server.
//
// Every replica does this, so it needs no leader.
package forewarn

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const workers = 8

// Agents is the view of the agents, and its events.
type Agents interface {
	act.Agents
	ServersOn(node string) []*agentpb.Server
	OnServer(func(node string, old, cur *agentpb.Server))
	OnNode(func(old, cur agents.Node))
}

// Controller listens from the start, and acts only during Run.
type Controller struct {
	act.World
	// queue names each run by its namespace and token.
	queue    queue.Queue
	failures prometheus.Counter
	log      *slog.Logger
	// stops holds, by the same name, an *agentpb.Forewarning with what Events have said of the run's pod.
	stops sync.Map
}

// New registers with the caches and the view of the agents, so it must come before they run.
func New(cluster *kubecache.Cluster, view Agents, failures prometheus.Counter, log *slog.Logger) *Controller {
	c := &Controller{World: act.World{Cluster: cluster, Agents: view}, queue: queue.New(), failures: failures, log: log}
	cluster.OnFate(func(namespace, name, run string) {
		spec := &agentpb.RunSpec{Namespace: namespace, Name: name, Run: run}
		known, deleted := cluster.Fate(spec)
		if !known {
			c.stops.Delete(keyOf(spec))
		}
		if !known || deleted {
			c.queue.Add(keyOf(spec))
		}
	})
	view.OnServer(func(_ string, old, cur *agentpb.Server) {
		if matters(cur) && (!matters(old) || old.GetForewarning() != nil && cur.GetForewarning() == nil) {
			c.queue.Add(keyOf(cur.GetSpec()))
		}
	})
	view.OnNode(func(old, cur agents.Node) {
		if cur.Live && !old.Live {
			for _, s := range view.ServersOn(cur.Name) {
				c.queue.Add(keyOf(s.GetSpec()))
			}
		}
	})
	return c
}

func keyOf(spec *agentpb.RunSpec) types.NamespacedName {
	return types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetRun()}
}

// matters leaves out a server that nobody can take anyway, as are those whose pods Berth itself deletes.
func matters(s *agentpb.Server) bool {
	return s.GetPod() != nil && !s.Phase().Ended() && s.GetRetired() == ""
}

// Run works from when the caches have synced until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	select {
	case <-c.Cluster.Synced():
		group.Go(func() { c.followStops(ctx) })
	case <-ctx.Done():
	}
	queue.Workers{Count: workers, Pass: c.sync, Failures: c.failures, Log: c.log}.Serve(ctx, c.queue)
}

func (c *Controller) sync(ctx context.Context, key types.NamespacedName) error {
	s, node, _ := c.Agents.Server("", key.Name)
	if !matters(s) || !node.Live {
		return nil
	}
	news, err := c.known(ctx, s)
	if have := s.GetForewarning().With(&agentpb.Forewarning{PodUid: s.GetPod().GetUid()}); err != nil || proto.Equal(have.With(news), have) {
		return err
	}
	_, err = c.Ask(ctx, node.Name, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Forewarn(ctx, &agentpb.ForewarnRequest{Run: key.Name, Forewarning: news})
	})
	if status.Code(err) == codes.Unimplemented { // its upgrade will bring another pass
		return nil
	}
	return err
}

// known asks the API server for a pod that our copy lacks, since it may be new or may only have lost its label.
func (c *Controller) known(ctx context.Context, s *agentpb.Server) (*agentpb.Forewarning, error) {
	spec, uid := s.GetSpec(), s.GetPod().GetUid()
	pod := c.Cluster.Pods.Get(types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()})
	if pod == nil || string(pod.UID) != uid {
		var err error
		pod, err = c.Cluster.Kube.CoreV1().Pods(spec.GetNamespace()).Get(ctx, spec.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != uid {
			return &agentpb.Forewarning{PodUid: uid, Deleted: true}, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading pod %s: %w", s.Key(), err)
		}
	}
	deleted, owner := c.Cluster.Deletion(pod)
	return c.stopsOf(keyOf(spec)).With(&agentpb.Forewarning{PodUid: uid, Deleted: deleted, DeletedOwner: string(owner)}), nil
}
