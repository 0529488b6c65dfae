package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	replicasDesc  = prometheus.NewDesc("berth_set_replicas", "A set's target, and its servers of each kind.", []string{"game_namespace", "set", "kind"}, nil)
	conditionDesc = prometheus.NewDesc("berth_set_condition", "1 while a set's condition is true.", []string{"game_namespace", "set", "condition"}, nil)
)

// setCollector reports each set's status, on the Lease holder only so that sums count a set once.
type setCollector struct{ controllers *Controllers }

// Describe implements prometheus.Collector.
func (setCollector) Describe(out chan<- *prometheus.Desc) {
	out <- replicasDesc
	out <- conditionDesc
}

// Collect implements prometheus.Collector.
func (c setCollector) Collect(out chan<- prometheus.Metric) {
	if c.controllers.queues.Load() == nil {
		return
	}
	for _, set := range c.controllers.cfg.Cluster.Sets.List() {
		s := &set.Status
		for kind, n := range map[string]int32{
			"target": s.TargetReplicas, "existing": s.Replicas, "ready": s.ReadyReplicas, "allocated": s.AllocatedReplicas,
			"reserved": s.ReservedReplicas, "updated": s.UpdatedReplicas, "unknown": s.UnknownReplicas, "extra": s.ExtraReplicas,
		} {
			out <- prometheus.MustNewConstMetric(replicasDesc, prometheus.GaugeValue, float64(n), set.Namespace, set.Name, kind)
		}
		for _, condition := range s.Conditions {
			value := 0.0
			if condition.Status == metav1.ConditionTrue {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(conditionDesc, prometheus.GaugeValue, value, set.Namespace, set.Name, condition.Type)
		}
	}
}
