package idempotency

import "github.com/prometheus/client_golang/prometheus"

var (
	recordsDesc = prometheus.NewDesc("berth_agent_key_records", "Records of idempotency keys that a namespace has on this node.", []string{"game_namespace"}, nil)
	limitDesc   = prometheus.NewDesc("berth_agent_key_records_limit", "How many it may have before new keys are refused.", []string{"game_namespace"}, nil)
)

// Collector exports what Memory.Uses returns. The function takes the Memory's lock.
type Collector func() []Use

// Describe implements prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) {
	out <- recordsDesc
	out <- limitDesc
}

// Collect implements prometheus.Collector.
func (uses Collector) Collect(out chan<- prometheus.Metric) {
	for _, use := range uses() {
		out <- prometheus.MustNewConstMetric(recordsDesc, prometheus.GaugeValue, float64(use.Records), use.Namespace)
		out <- prometheus.MustNewConstMetric(limitDesc, prometheus.GaugeValue, float64(use.Limit), use.Namespace)
	}
}
