package peers

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/impl/peerpb"
)

// Overview describes every Peer and policy. The metrics, the dashboard and the Peers' statuses all show it.
func (d *Directory) Overview() (all []overview.Peer) {
	now := time.Now()
	for _, e := range *d.entries.Load() {
		h := e.Heard(now)
		p := overview.Peer{
			Name: e.resource, Region: e.Region, Endpoint: h.Endpoint, Namespaces: slices.Sorted(maps.Keys(e.namespaces)), Priority: e.Priority, Weight: e.Weight,
			// One that is changing its connection has answered within the second.
			Answers: h.Answers || h.Pending && h.Conn != nil, Reason: h.Reason, Message: h.Message, Since: h.Since, Free: map[string]int{}, CertificateExpires: h.Expires,
		}
		if p.Answers {
			p.RoundTripMs = h.RoundTrip.Seconds() * 1000
		}
		for here, there := range e.namespaces {
			stock := h.Summary.GetNamespaces()[there]
			if e.Local() {
				stock = d.cfg.Stock(there)
			} else if stock == nil && h.Summary != nil {
				p.Unshared = append(p.Unshared, here)
			}
			if stock.GetFree() > 0 || stock != nil && !slices.ContainsFunc(stock.GetGroups(), silentAndReady) {
				p.Free[here] = int(stock.GetFree())
			}
			if outage := stock.GetOutage(); outage != nil {
				if p.KeyOutages == nil {
					p.KeyOutages = map[string]string{}
				}
				p.KeyOutages[here] = fmt.Sprintf("%.200s", outage.GetMessage())
			}
		}
		slices.Sort(p.Unshared)
		p.ExplainOutages()
		all = append(all, p)
	}
	return all
}

// silentAndReady holds for servers that may be free, so that a count of none would be a guess.
func silentAndReady(g *peerpb.Group) bool { return g.GetSilent() && g.GetState() == peerpb.Group_READY }

var (
	answersDesc   = prometheus.NewDesc("berth_peer_answers", "1 while another cluster answers.", []string{"peer"}, nil)
	roundTripDesc = prometheus.NewDesc("berth_peer_round_trip_seconds", "The least of the latest round trips to a peer that answers.", []string{"peer"}, nil)
	expiryDesc    = prometheus.NewDesc("berth_peer_certificate_expiry_timestamp_seconds", "When the certificate for a peer expires.", []string{"peer"}, nil)
)

type collector struct{ d *Directory }

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- answersDesc
	out <- roundTripDesc
	out <- expiryDesc
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, p := range c.d.Overview() {
		gauge := func(desc *prometheus.Desc, value float64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, p.Name)
		}
		switch {
		case p.Endpoint == "":
		case p.Answers:
			gauge(answersDesc, 1)
			gauge(roundTripDesc, p.RoundTripMs/1000)
		default:
			gauge(answersDesc, 0)
		}
		if !p.CertificateExpires.IsZero() {
			gauge(expiryDesc, float64(p.CertificateExpires.Unix()))
		}
	}
}
