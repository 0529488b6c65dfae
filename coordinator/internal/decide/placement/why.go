package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Reasons for which a node cannot take a server.
const (
	PortsQuarantined      = "PortsQuarantined"
	PortsFragmented       = "PortsFragmented"
	PortsExhausted        = "PortsExhausted"
	PortHeld              = "PortHeld"
	UnknownRange          = "UnknownRange"
	InsufficientResources = "InsufficientResources"
	AgentsPaused          = "AgentsPaused"
	NoAgent               = "NoAgent"
	NodesNotReady         = "NodesNotReady"
	NodesClosed           = "NodesClosed"
	NoMatchingNode        = "NoMatchingNode"
	NoNodes               = "NoNodes"
)

// nearest lists the reasons by how near a node came to fitting. Any other is an agent's own, and outranks these.
var nearest = []string{
	PortsQuarantined, PortsFragmented, PortsExhausted, PortHeld, UnknownRange,
	InsufficientResources, AgentsPaused, NoAgent, NodesNotReady, NodesClosed, NoMatchingNode,
}

// tableReasons maps the words of an agent's port table to ours, so that one cause has one name.
var tableReasons = map[string]string{"Quarantined": PortsQuarantined, "Fragmented": PortsFragmented, "Exhausted": PortsExhausted, "Held": PortHeld}

// Refusal says why a server has no place.
type Refusal struct{ Reason, Message string }

func (r *Refusal) Error() string { return r.Message }

// Why explains why Next found no node. The reason is that of the nodes that came nearest to fitting.
// The message counts the nodes for each reason, and gives one as an example.
func (p *Placer) Why() (reason, message string) {
	if len(p.nodes) == 0 {
		return NoNodes, "no node is known"
	}
	refused := map[string][]*candidate{}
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
	reasons := slices.SortedFunc(maps.Keys(refused), func(a, b string) int {
		return cmp.Or(cmp.Compare(slices.Index(nearest, a), slices.Index(nearest, b)), cmp.Compare(a, b))
	})
	parts := make([]string, len(reasons))
	for i, reason := range reasons {
		example := slices.MinFunc(refused[reason], func(a, b *candidate) int { return cmp.Compare(a.name(), b.name()) })
		parts[i] = fmt.Sprintf("%d %s (%s: %.400s)", len(refused[reason]), reason, example.name(), example.refusal.Message)
	}
	return reasons[0], fmt.Sprintf("%d of %d nodes cannot take a server: %s", total, len(p.nodes), strings.Join(parts, "; "))
}
