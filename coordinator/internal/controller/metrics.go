package controller

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	replicasDesc  = prometheus.NewDesc("berth_set_replicas", "A set's target, and its servers of each kind.", []string{"game_namespace", "set", "kind"}, nil)
	waitingDesc   = prometheus.NewDesc("berth_set_waiting_callers", "Callers that wait for a server of a set, on all replicas.", []string{"game_namespace", "set"}, nil)
	bufferDesc    = prometheus.NewDesc("berth_set_buffer_size", "Servers, or places in a counter or list, that an autoscaled set keeps free.", []string{"game_namespace", "set", "policy"}, nil)
	arrivalsDesc  = prometheus.NewDesc("berth_set_arrivals_per_second", "The demand that an Auto buffer is sized for.", []string{"game_namespace", "set"}, nil)
	startupDesc   = prometheus.NewDesc("berth_set_startup_seconds", "How long a set's servers usually take to start.", []string{"game_namespace", "set"}, nil)
	problemDesc   = prometheus.NewDesc("berth_set_autoscaling_problem", "1 while a set's autoscaling has a problem.", []string{"game_namespace", "set", "reason"}, nil)
	conditionDesc = prometheus.NewDesc("berth_set_condition", "1 while a set's condition is true.", []string{"game_namespace", "set", "condition"}, nil)
)

// setCollector reports each set's status, on the Lease holder only so that sums count a set once.
type setCollector struct{ controllers *Controllers }

// Describe implements prometheus.Collector.
func (setCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{replicasDesc, waitingDesc, bufferDesc, arrivalsDesc, startupDesc, problemDesc, conditionDesc} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c setCollector) Collect(out chan<- prometheus.Metric) {
	if c.controllers.queues.Load() == nil {
		return
	}
	for _, set := range c.controllers.cfg.Cluster.Sets.List() {
		s := &set.Status
		gauge := func(d *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, append([]string{set.Namespace, set.Name}, labels...)...)
		}
		for kind, n := range map[string]int32{
			"target": s.TargetReplicas, "existing": s.Replicas, "ready": s.ReadyReplicas, "allocated": s.AllocatedReplicas,
			"reserved": s.ReservedReplicas, "updated": s.UpdatedReplicas, "unknown": s.UnknownReplicas, "extra": s.ExtraReplicas,
		} {
			gauge(replicasDesc, float64(n), kind)
		}
		for _, condition := range s.Conditions {
			value := 0.0
			if condition.Status == metav1.ConditionTrue {
				value = 1
			}
			gauge(conditionDesc, value, condition.Type)
		}
		gauge(waitingDesc, float64(s.WaitingCallers))
		if s.StartupSeconds > 0 {
			gauge(startupDesc, float64(s.StartupSeconds))
		}
		if a := s.Autoscaling; a != nil {
			gauge(replicasDesc, float64(a.ReplicasForCallers), "for_callers")
			gauge(bufferDesc, float64(a.BufferSize), string(a.Policy))
			if a.Reason != "" {
				gauge(problemDesc, 1, string(a.Reason))
			}
			if a.Auto != nil {
				perMinute, _ := strconv.ParseFloat(a.Auto.ArrivalsPerMinute, 64) // the autoscaler wrote it
				gauge(arrivalsDesc, perMinute/60)
			}
		}
	}
}
