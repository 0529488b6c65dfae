package waiting

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/reasons"
)

// How a wait ends.
const (
	outcomeServed   = "served"
	outcomeTimedOut = "timed_out"
	outcomeLeft     = "left"
	outcomeMoved    = "moved"
	outcomeFailed   = "failed"
)

type metrics struct {
	results, refusals *prometheus.CounterVec
	latency, waits    *prometheus.HistogramVec
}

func newMetrics(r *Room, registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_allocations_waiting", Help: "Callers that wait for a server on this replica."},
		func() float64 { return float64(r.waiters.Load()) })
	m := &metrics{
		results: with.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_allocations_total", Help: "Valid allocation requests, by gRPC status code.",
		}, []string{"code"}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_allocation_refusals_total", Help: "Requests for which no server was free, by the reason that they were given.",
		}, []string{"reason"}),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_allocation_duration_seconds", Help: "Time to answer a valid allocation request, apart from any wait, by gRPC status code.",
			Buckets: prometheus.ExponentialBuckets(0.000125, 2, 17),
		}, []string{"code"}),
		waits: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_allocation_wait_seconds", Help: "Time that callers waited for a server, by how that ended.",
			Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 600},
		}, []string{"outcome"}),
	}
	// A rate needs a series that was there at zero.
	for _, code := range []codes.Code{codes.OK, codes.ResourceExhausted, codes.Unavailable} {
		m.results.WithLabelValues(code.String())
		m.latency.WithLabelValues(code.String())
	}
	for _, outcome := range []string{outcomeServed, outcomeTimedOut, outcomeLeft, outcomeMoved, outcomeFailed} {
		m.waits.WithLabelValues(outcome)
	}
	for _, reason := range []reasons.Reason{reasons.Starting, reasons.AtMaximum, reasons.NoSuchSet, reasons.NoSetFits, reasons.AgentSilent, reasons.TooManyWaiting} {
		m.refusals.WithLabelValues(string(reason))
	}
	return m
}

func (m *metrics) observe(code codes.Code, took time.Duration) {
	m.results.WithLabelValues(code.String()).Inc()
	m.latency.WithLabelValues(code.String()).Observe(took.Seconds())
}
