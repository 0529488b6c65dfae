package peerpb

import (
	"slices"

	"google.golang.org/protobuf/proto"
)

// These keep a summary small, whatever labels the matches have and whoever sent it.
const (
	// MaxGroups is the most in one Stock.
	MaxGroups = 256
	// MaxKeys is the most labels that a Group shares, and the most that vary in it.
	MaxKeys = 32

	// maxBytes is what the namespaces' groups share. gRPC takes no message over 4 MiB.
	maxBytes = 3 << 20
	// Every request may hash its key with each keeper of each set.
	maxKeeperSets, maxKeepers, maxNameBytes = 4, 16, 253
)

// Bound leaves out what makes a summary too large. That can have a cluster asked in vain, and never counted as full.
// It replaces the stocks, so those may be shared. s may be nil.
func (s *Summary) Bound() {
	for namespace, whole := range s.GetNamespaces() {
		stock, left := &Stock{Free: whole.GetFree(), Partial: whole.GetPartial()}, maxBytes/len(s.GetNamespaces())
		for i, g := range whole.GetGroups() {
			if left -= proto.Size(g); left < 0 || i == MaxGroups || len(g.GetVaried()) > MaxKeys {
				stock.Partial = true
				break
			}
			stock.Groups = whole.GetGroups()[:i+1]
		}
		if o := whole.GetOutage(); o != nil {
			sets := slices.Clone(o.GetSets()[:min(len(o.GetSets()), maxKeeperSets)])
			stock.Outage = &KeyOutage{Message: o.GetMessage(), All: o.GetAll(), Sets: slices.DeleteFunc(sets, tooLarge)}
		}
		s.Namespaces[namespace] = stock
	}
}

func tooLarge(set *KeeperSet) bool {
	names := slices.Concat(set.GetAble(), set.GetUnable())
	return len(names) > maxKeepers || slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameBytes })
}
