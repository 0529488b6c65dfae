package allocator

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	refused, unanswered, takenBack, leaked prometheus.Counter
}

func newMetrics(a *Allocator, r prometheus.Registerer) *metrics {
	with := promauto.With(r)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_allocations_in_flight", Help: "Allocation requests being served."},
		func() float64 { return float64(a.inFlight.Load()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_allocation_abandons_pending", Help: "Attempts that no caller received, whose agent has yet to be told."},
		func() float64 { return float64(a.orphans.Len()) })
	misses := with.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_allocation_misses_total", Help: "Attempts that an agent refused or did not answer.",
	}, []string{"cause"})
	abandons := with.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_allocation_abandons_total", Help: "Attempts that no caller received, by whether their agent could be told.",
	}, []string{"result"})
	return &metrics{
		refused: misses.WithLabelValues("refused"), unanswered: misses.WithLabelValues("unanswered"),
		takenBack: abandons.WithLabelValues("told"), leaked: abandons.WithLabelValues("lost"),
	}
}
