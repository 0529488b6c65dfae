package history

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// Counters are the agent's metrics of events.
type Counters struct {
	Leases, Findings, endings *prometheus.CounterVec
	Dumps, Migrations, Drains prometheus.Counter
}

var (
	portsDesc   = prometheus.NewDesc("berth_agent_ports", "Ports of this node by range and state.", []string{"range", "state"}, nil)
	serversDesc = prometheus.NewDesc("berth_agent_servers", "Servers on this node.", []string{"game_namespace", "set", "state"}, nil)
	closedDesc  = prometheus.NewDesc("berth_agent_closed", "1 while the node is draining.", nil, nil)
	pausedDesc  = prometheus.NewDesc("berth_agent_paused", "1 while the node hands out no server because something is unknown.", nil, nil)
	warningDesc = prometheus.NewDesc("berth_agent_warning", "1 for each warning that stands.", []string{"code"}, nil)
	assumedDesc = prometheus.NewDesc("berth_agent_servers_assumed_in_use", "Servers that count as in use because the agent lost their records.", nil, nil)
	oldestDesc  = prometheus.NewDesc("berth_agent_oldest_allocation_seconds", "Age of the oldest allocation on this node.", nil, nil)
)

// Register exports the counters that it returns, and gauges of the snapshot that the debug pages read.
func Register(registerer prometheus.Registerer, inspect func() *agentpb.Inspection) *Counters {
	with := promauto.With(registerer)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "berth_agent_" + name + "_total", Help: help}, labels)
	}
	m := &Counters{
		Leases:     counters("leases", "Requests for ports, by result.", "result"),
		endings:    counters("endings", "Runs that ended, by reason and the state that they were in.", "reason", "former_state"),
		Findings:   counters("audit_findings", "Differences that the audit found and acted on.", "kind"),
		Dumps:      counters("socket_dumps", "Looks at the node's sockets.").WithLabelValues(),
		Migrations: counters("migrations", "Changes of the node's advertised address.").WithLabelValues(),
		Drains:     counters("drains", "Times that the node was closed.").WithLabelValues(),
	}
	// A series that first appears with the value 1 shows no increase, so those that alerts read start at 0.
	m.Leases.WithLabelValues("Granted")
	for _, kind := range []string{"StalePod", "MissedPod", "RunWithoutPod", "ExpiredLease", "LeaseWithoutRun", "PortConflict"} {
		m.Findings.WithLabelValues(kind)
	}
	for _, reason := range []reasons.Reason{reasons.Exited, reasons.Crashed, reasons.HealthFailed, reasons.PodFailed, reasons.PodDeleted, reasons.Migrated} {
		m.endings.WithLabelValues(string(reason), "Allocated")
	}
	m.endings.WithLabelValues(string(reasons.Migrated), "Unknown")
	registerer.MustRegister(gauges(inspect))
	return m
}

type gauges func() *agentpb.Inspection

// Describe names no metric, since the first snapshot cannot be taken yet.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (inspect gauges) Collect(out chan<- prometheus.Metric) {
	look := inspect()
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for _, r := range look.GetNode().GetRanges() {
		for state, n := range map[string]int32{
			"free": r.GetFree(), "leased": r.GetLeased(), "foreign": r.GetForeign(), "quarantined": r.GetQuarantined(), "benched": r.GetBenched(),
		} {
			gauge(portsDesc, float64(n), r.GetName(), state)
		}
	}
	counts := map[[3]string]float64{}
	var oldest time.Duration
	var assumed float64
	for _, s := range look.GetServers() {
		counts[[3]string{s.GetSpec().GetNamespace(), s.GetSpec().GetSet(), s.GetState()}]++
		if s.Phase().InUse() {
			oldest = max(oldest, time.Since(time.Unix(0, s.GetAllocation().GetAt())))
		}
		if s.Cause().Reason == reasons.JournalLost {
			assumed++
		}
	}
	for labels, n := range counts {
		gauge(serversDesc, n, labels[:]...)
	}
	gauge(assumedDesc, assumed)
	gauge(oldestDesc, oldest.Seconds())
	gauge(closedDesc, float64(min(len(look.GetNode().GetClosed()), 1)))
	gauge(pausedDesc, float64(min(len(look.GetNode().GetPaused()), 1)))
	for _, w := range look.GetNode().GetWarnings() {
		gauge(warningDesc, 1, w.GetCode())
	}
}
