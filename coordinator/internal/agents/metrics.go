package agents

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	serversDesc   = prometheus.NewDesc("berth_gameservers", "Game servers as their agents last reported them.", []string{"game_namespace", "set", "state"}, nil)
	liveNodesDesc = prometheus.NewDesc("berth_live_nodes", "Nodes whose agent is alive and reporting.", nil, nil)
	liveDesc      = nodeDesc("berth_node_live", "1 while the node's agent is alive and reporting.")
	readyDesc     = nodeDesc("berth_node_ready_servers", "Ready servers on the node, as last heard.")
	allocatedDesc = nodeDesc("berth_node_allocated_servers", "Allocated servers on the node, as last heard.")
	freePortsDesc = nodeDesc("berth_node_free_ports", "Ports that the node can lease, as last heard.")
	ageDesc       = nodeDesc("berth_node_report_age_seconds", "Time since the node's agent last reported.")
)

func nodeDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"node"}, nil)
}

// collector reads the view at each scrape, so a series ends with its node or set. What is unknown has no series.
type collector struct{ view *View }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{serversDesc, liveNodesDesc, liveDesc, readyDesc, allocatedDesc, freePortsDesc, ageDesc} {
		out <- d
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	c.view.mu.RLock()
	tally := maps.Clone(c.view.tally)
	c.view.mu.RUnlock()
	for key, count := range tally {
		gauge(serversDesc, float64(count), key.namespace, key.set, key.state)
	}
	var liveNodes float64
	for _, n := range c.view.Nodes() {
		if n.Counts != nil {
			gauge(readyDesc, float64(n.Counts.GetReady()), n.Name)
			gauge(allocatedDesc, float64(n.Counts.GetAllocated()), n.Name)
			gauge(freePortsDesc, float64(n.Counts.GetFreePorts()), n.Name)
		}
		if !n.Heard.IsZero() {
			var live float64
			if n.Live {
				live = 1
			}
			liveNodes += live
			gauge(liveDesc, live, n.Name)
			gauge(ageDesc, time.Since(n.Heard).Seconds(), n.Name)
		}
	}
	gauge(liveNodesDesc, liveNodes)
}
