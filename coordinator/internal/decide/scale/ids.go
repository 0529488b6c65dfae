package scale

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
)

// IDs is an immutable set of server ids. Its size in memory follows the number of ranges, not of ids.
// The zero value is empty.
type IDs struct {
	spans []span // sorted; no two overlap or touch
}

type span struct{ first, last int }

// ParseReserved reads reserveGameServerIds: numbers, quoted numbers and ranges such as "10-19", which may overlap.
func ParseReserved(entries []intstr.IntOrString) (IDs, error) {
	if len(entries) > v1alpha1.MaxReservedEntries {
		return IDs{}, fmt.Errorf("reserveGameServerIds has %d entries, and the limit is %d: use ranges such as \"10-19\"", len(entries), v1alpha1.MaxReservedEntries)
	}
	spans := make([]span, len(entries))
	for i, entry := range entries {
		low, high, isRange := strings.Cut(entry.String(), "-")
		if !isRange {
			high = low
		}
		first, okFirst := parseID(low)
		last, okLast := parseID(high)
		if !okFirst || !okLast || first > last {
			return IDs{}, fmt.Errorf("reserveGameServerIds[%d] is %.32q: it must be an id from 0 to %d, or a range \"low-high\" such as \"10-19\"", i, entry.String(), v1alpha1.MaxID)
		}
		spans[i] = span{first, last}
	}
	return merge(spans), nil
}

func parseID(text string) (int, bool) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	return int(id), err == nil && id <= v1alpha1.MaxID
}

// merge takes ownership of spans.
func merge(spans []span) IDs {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	merged := spans[:0]
	for _, s := range spans {
		if n := len(merged); n > 0 && s.first <= merged[n-1].last+1 {
			merged[n-1].last = max(merged[n-1].last, s.last)
		} else {
			merged = append(merged, s)
		}
	}
	return IDs{merged}
}

// Contains reports whether id is in the set.
func (s IDs) Contains(id int) bool { return s.skip(id) != id }

// skip returns the lowest id that is at least id and is not in the set.
func (s IDs) skip(id int) int {
	i := sort.Search(len(s.spans), func(i int) bool { return s.spans[i].last >= id })
	if i < len(s.spans) && s.spans[i].first <= id {
		return s.spans[i].last + 1
	}
	return id
}

// Free returns the n lowest ids that are not in the set.
func (s IDs) Free(n int) (ids []int) {
	for id := s.skip(0); len(ids) < n; id = s.skip(id + 1) {
		ids = append(ids, id)
	}
	return ids
}

// With returns a set that also holds ids.
func (s IDs) With(ids ...int) IDs {
	spans := slices.Clone(s.spans)
	for _, id := range ids {
		spans = append(spans, span{id, id})
	}
	return merge(spans)
}

// List returns the set as it is written to the spec: sorted, with each run of three or more as a range.
// Pairs become ranges too if the list would otherwise have too many entries.
func (s IDs) List() []intstr.IntOrString {
	list := s.list(3)
	if len(list) > v1alpha1.MaxReservedEntries {
		return s.list(2)
	}
	return list
}

func (s IDs) list(shortestRange int) []intstr.IntOrString {
	var list []intstr.IntOrString
	for _, span := range s.spans {
		if span.last-span.first+1 >= shortestRange {
			list = append(list, intstr.FromString(fmt.Sprintf("%d-%d", span.first, span.last)))
			continue
		}
		for id := span.first; id <= span.last; id++ {
			list = append(list, intstr.FromInt32(int32(id)))
		}
	}
	return list
}
