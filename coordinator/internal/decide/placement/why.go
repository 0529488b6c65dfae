package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"berth.dev/berth/api/reasons"
)

// nearest lists the reasons by how near a node came to fitting. Any other is an agent's own, and outranks these.
var nearest = []reasons.Reason{
	reasons.PortsQuarantined, reasons.PortsFragmented, reasons.PortsExhausted, reasons.PortHeld, reasons.UnknownRange,
	reasons.InsufficientResources, reasons.AgentsPaused, reasons.NoAgent, reasons.NodesNotReady, reasons.NodesClosed, reasons.NoMatchingNode,
}

// tableReasons maps the words of an agent's port table to ours, so that one cause has one name.
var tableReasons = map[reasons.Reason]reasons.Reason{"Quarantined": reasons.PortsQuarantined, "Fragmented": reasons.PortsFragmented, "Exhausted": reasons.PortsExhausted, "Held": reasons.PortHeld}

// Refusal says why a server has no place.
type Refusal struct {
	Reason  reasons.Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Why explains why Next found no node. The reason is that of the nodes that came nearest to fitting.
// The message counts the nodes for each reason, and gives one as an example.
func (p *Placer) Why() (reason reasons.Reason, message string) {
	if len(p.nodes) == 0 {
		return reasons.NoNodes, "no node is known"
	}
	refused := map[reasons.Reason][]*candidate{}
	total := 0
	for _, c := range p.nodes {
		if c.refusal != nil {
			refused[c.refusal.Reason] = append(refused[c.refusal.Reason], c)
			total++
		}
	}
	if total == 0 {
		return "", ""
	}
	order := slices.SortedFunc(maps.Keys(refused), func(a, b reasons.Reason) int {
		return cmp.Or(cmp.Compare(slices.Index(nearest, a), slices.Index(nearest, b)), cmp.Compare(a, b))
	})
	parts := make([]string, len(order))
	for i, reason := range order {
		example := slices.MinFunc(refused[reason], func(a, b *candidate) int { return cmp.Compare(a.name(), b.name()) })
		parts[i] = fmt.Sprintf("%d %s (%s: %.400s)", len(refused[reason]), reason, example.name(), example.refusal.Message)
	}
	return order[0], fmt.Sprintf("%d of %d nodes cannot take a server: %s", total, len(p.nodes), strings.Join(parts, "; "))
}
