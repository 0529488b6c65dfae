package coordinator

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/coordinator/internal/feed"
)

// lookAgainAfter finds a Service that has been made anew.
const lookAgainAfter = 30 * time.Second

// connectRecords does nothing on an install that keeps none.
func (c *Coordinator) connectRecords() {
	if c.cfg.RecordsService == "" {
		return
	}
	var mu sync.Mutex
	var address string
	var next time.Time
	var failure error
	c.records = feed.NewClient(func() (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().After(next) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			service, err := c.cluster.Kube.CoreV1().Services(c.cfg.Namespace).Get(ctx, c.cfg.RecordsService, metav1.GetOptions{})
			if next = time.Now().Add(lookAgainAfter); err == nil && len(service.Spec.Ports) > 0 {
				address, failure = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(service.Spec.Ports[0].Port))), nil
			} else if address == "" { // otherwise the last one serves while the API server is down
				next, failure = time.Now().Add(time.Second), fmt.Errorf("the Service %s has no address: %w", c.cfg.RecordsService, err)
			}
		}
		return address, failure
	}, c.credentials.AgentClient())
	c.feed = feed.New(c.view, c.records, c.registry, c.cfg.Log)
	c.view.OnServer(c.feed.ServerChanged)
	c.view.OnNode(c.feed.NodeChanged)
	c.cluster.Pods.OnChange(c.feed.PodChanged)
}
