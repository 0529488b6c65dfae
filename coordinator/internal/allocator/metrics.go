package allocator

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
)

type metrics struct {
	results                                *prometheus.CounterVec
	latency                                *prometheus.HistogramVec
	refused, unanswered, takenBack, leaked prometheus.Counter
}

func newMetrics(a *Allocator, r prometheus.Registerer) *metrics {
	with := promauto.With(r)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_allocations_in_flight", Help: "Allocation requests being served."},
		func() float64 { return float64(a.inFlight.Load()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_allocation_abandons_pending", Help: "Attempts that no caller received, whose agent has yet to be told."},
		func() float64 { return float64(a.abandoned.Load()) })
	misses := with.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_allocation_misses_total", Help: "Attempts that an agent refused or did not answer.",
	}, []string{"cause"})
	abandons := with.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_allocation_abandons_total", Help: "Attempts that no caller received, by whether their agent could be told.",
	}, []string{"result"})
	m := &metrics{
		results: with.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_allocations_total", Help: "Valid allocation requests, by gRPC status code.",
		}, []string{"code"}),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_allocation_duration_seconds", Help: "Time to answer a valid allocation request, by gRPC status code.",
			Buckets: prometheus.ExponentialBuckets(0.000125, 2, 17),
		}, []string{"code"}),
		refused: misses.WithLabelValues("refused"), unanswered: misses.WithLabelValues("unanswered"),
		takenBack: abandons.WithLabelValues("told"), leaked: abandons.WithLabelValues("lost"),
	}
	// A rate needs a series that was there at zero.
	for _, code := range []codes.Code{codes.OK, codes.ResourceExhausted, codes.Unavailable} {
		m.results.WithLabelValues(code.String())
		m.latency.WithLabelValues(code.String())
	}
	return m
}

func (m *metrics) observe(code codes.Code, took time.Duration) {
	m.results.WithLabelValues(code.String()).Inc()
	m.latency.WithLabelValues(code.String()).Observe(took.Seconds())
}
