package debug

import (
	"embed"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/agent/internal/history"
	"berth.dev/berth/api/impl/agentpb"
)

//go:embed page.html style.css
var files embed.FS

var layout = template.Must(template.ParseFS(files, "page.html"))

// A page shows one part of an inspection, as tables for people or as data for programs.
type page struct {
	Path, Title string
	tables      func(*agentpb.Inspection) []table
	data        func(*agentpb.Inspection) map[string]any
}

type view struct {
	Page   page
	Pages  []page
	Node   string
	Tables []table
}

type table struct {
	Title string
	Head  []string
	Rows  [][]any
}

var pages = []page{
	{"/debug/", "Node", nodeTables, func(in *agentpb.Inspection) map[string]any {
		return map[string]any{"node": message{in.GetNode()}, "counts": message{in.GetCounts()}}
	}},
	{"/debug/ports", "Ports", portTables, func(in *agentpb.Inspection) map[string]any {
		return map[string]any{"ranges": messages(in.GetNode().GetRanges()), "ports": messages(in.GetPorts())}
	}},
	{"/debug/servers", "Servers", serverTables, func(in *agentpb.Inspection) map[string]any {
		return map[string]any{"servers": messages(redacted(in.GetServers()))}
	}},
	{"/debug/members", "Members", memberTables, func(in *agentpb.Inspection) map[string]any {
		return map[string]any{"members": messages(in.GetMembers())}
	}},
	{"/debug/decisions", "Decisions", decisionTables, func(in *agentpb.Inspection) map[string]any {
		return map[string]any{"decisions": messages(in.GetDecisions())}
	}},
}

func tabulate[T any](title, head string, items []T, row func(T) []any) table {
	t := table{Title: title, Head: strings.Split(head, ",")}
	for _, item := range items {
		t.Rows = append(t.Rows, row(item))
	}
	return t
}

func when(nanos int64) string {
	if nanos == 0 {
		return ""
	}
	return time.Unix(0, nanos).UTC().Format("2006-01-02 15:04:05 MST")
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// labels has one on each line.
func labels(s *agentpb.Server) string {
	all := s.AllLabels()
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		lines = append(lines, key+"="+all[key])
	}
	return strings.Join(lines, "\n")
}

func unless(reason, good, bad string) string {
	if reason == "" {
		return good
	}
	return bad + ": " + reason
}

func nodeTables(in *agentpb.Inspection) []table {
	node, counts := in.GetNode(), in.GetCounts()
	return []table{
		tabulate("Warnings", "Code,Message", node.GetWarnings(), func(w *agentpb.Warning) []any { return []any{w.GetCode(), w.GetMessage()} }),
		{Title: "State", Rows: [][]any{
			{"Drain", unless(node.GetClosed(), "open", "draining")},
			{"Drain deadline", when(node.GetDrainDeadline())},
			{"Allocation", unless(node.GetPaused(), "running", "paused")},
			{"Port leases", unless(node.GetNoLeases(), "running", "paused")},
			{"Servers", fmt.Sprintf("%d, of which %d Ready and %d Allocated", counts.GetServers(), counts.GetReady(), counts.GetAllocated())},
			{"Advertised address", node.GetAddress()},
			{"Agent version", node.GetAgentVersion()},
		}},
		rangeTable(node),
		tabulate("Addresses", "Type,Address", node.GetAddresses(), func(a *agentpb.Address) []any { return []any{a.GetType(), a.GetAddress()} }),
	}
}

func rangeTable(node *agentpb.NodeState) table {
	return tabulate("Ranges", "Name,Ports,Free,Leased,Foreign,Quarantined,Benched", node.GetRanges(), func(r *agentpb.Range) []any {
		return []any{r.GetName(), fmt.Sprintf("%d-%d", r.GetFirst(), r.GetLast()), r.GetFree(), r.GetLeased(), r.GetForeign(), r.GetQuarantined(), r.GetBenched()}
	})
}

func portTables(in *agentpb.Inspection) []table {
	return []table{
		rangeTable(in.GetNode()),
		tabulate("Ports that are not free", "Port,Protocol,Range,State,Holder,Server", in.GetPorts(), func(p *agentpb.PortStatus) []any {
			return []any{p.GetPort(), p.GetProtocol(), p.GetRange(), p.GetState(), p.GetHolder(), p.GetServer()}
		}),
	}
}

func serverTables(in *agentpb.Inspection) []table {
	return []table{tabulate("Servers", "Server,State,Since,OpsState,Ports,Reason,Withheld,Retired,Conflict,Run,Labels", in.GetServers(), func(s *agentpb.Server) []any {
		return []any{s.Key(), s.GetState(), when(s.GetStateSince()), s.ShownOpsState(), history.Ports(s),
			strings.Trim(s.GetReason()+": "+s.GetMessage(), ": "), s.GetWithheld(), s.GetRetired(), s.GetConflict(), s.GetSpec().GetRun(), labels(s)}
	})}
}

func memberTables(in *agentpb.Inspection) []table {
	return []table{tabulate("Gossip members", "Name,Role,Address,Alive,Heard,Servers,Ready,Allocated,Free ports", in.GetMembers(), func(m *agentpb.Member) []any {
		row := []any{m.GetName(), m.GetRole(), m.GetAddress(), yesOrNo(m.GetAlive()), when(m.GetHeard())}
		if c := m.GetCounts(); c != nil {
			return append(row, c.GetServers(), c.GetReady(), c.GetAllocated(), c.GetFreePorts())
		}
		return append(row, "", "", "", "")
	})}
}

func decisionTables(in *agentpb.Inspection) []table {
	t := tabulate("Decisions, newest first", "Time,Subject,Action,Reason,Message", in.GetDecisions(), func(d *agentpb.Decision) []any {
		return []any{when(d.GetAt()), d.GetSubject(), d.GetAction(), d.GetReason(), d.GetMessage()}
	})
	slices.Reverse(t.Rows)
	return []table{t}
}
