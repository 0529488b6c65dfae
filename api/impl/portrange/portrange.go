// Package portrange parses and checks the named ranges from which game servers get host ports.
package portrange

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Default is the name of the range that a port uses when it names none.
const Default = "default"

// MaxRanges is the most ranges that one list may hold.
const MaxRanges = 64

const form = `write NAME=FIRST-LAST, as in "default=7000-8000,tools=9000-9100"`

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$`)
	// Editors add byte order marks and turn hyphens into dashes.
	tidy = strings.NewReplacer("\ufeff", "", "\u2013", "-")
)

// Range is a named span of ports. Both ends belong to it.
type Range struct {
	Name        string
	First, Last int
}

// Size returns the number of ports in r.
func (r Range) Size() int { return max(0, r.Last-r.First+1) }

// Contains reports whether port lies in r.
func (r Range) Contains(port int) bool { return r.First <= port && port <= r.Last }

// Overlaps reports whether r and o share a port.
func (r Range) Overlaps(o Range) bool { return max(r.First, o.First) <= min(r.Last, o.Last) }

// String returns r in the form that Parse reads.
func (r Range) String() string {
	if r.Name == "" {
		return fmt.Sprintf("%d-%d", r.First, r.Last)
	}
	return fmt.Sprintf("%s=%d-%d", r.Name, r.First, r.Last)
}

// Parse reads ranges separated by commas or line breaks and returns them sorted by name. A range without a
// name is the default one, and a single number is a range of one port. Blank input holds no ranges.
// Overlaps are left to Validate, since they depend on what the result is merged with.
func Parse(s string) ([]Range, error) {
	var ranges []Range
	for item := range strings.FieldsFuncSeq(tidy.Replace(s), func(c rune) bool { return c == ',' || c == '\n' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if len(ranges) == MaxRanges {
			return nil, fmt.Errorf("more than %d port ranges: merge some", MaxRanges)
		}
		r, err := parseOne(item)
		if err != nil {
			return nil, fmt.Errorf("port range %.100q: %w; %s", item, err, form)
		}
		if slices.ContainsFunc(ranges, named(r.Name)) {
			return nil, fmt.Errorf("port range %q is given twice; %s", r.Name, form)
		}
		ranges = append(ranges, r)
	}
	slices.SortFunc(ranges, byName)
	return ranges, nil
}

func parseOne(item string) (Range, error) {
	name, span, ok := strings.Cut(item, "=")
	if !ok {
		name, span = Default, item
	}
	first, last, ok := strings.Cut(span, "-")
	if !ok {
		last = first
	}
	r := Range{Name: strings.TrimSpace(name)}
	var err error
	if r.First, err = parsePort(first); err != nil {
		return r, err
	}
	if r.Last, err = parsePort(last); err != nil {
		return r, err
	}
	return r, r.check()
}

func parsePort(s string) (int, error) {
	s = strings.TrimSpace(s)
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%.20q is not a port number from 1 to 65535", s)
	}
	return int(n), nil
}

func (r Range) check() error {
	switch {
	case !validName.MatchString(r.Name):
		return errors.New("the name must be 1 to 63 letters and digits, with '-', '_' or '.' only between them")
	case r.First < 1 || r.Last < 1 || r.First > 65535 || r.Last > 65535:
		return errors.New("ports run from 1 to 65535")
	case r.First > r.Last:
		return fmt.Errorf("the first port, %d, is above the last, %d", r.First, r.Last)
	}
	return nil
}

// Override returns base with each range of over replacing the one of the same name, or added if there is
// none. The result is sorted by name and shares no memory with the arguments.
func Override(base, over []Range) []Range {
	out := slices.Clone(base)
	for _, r := range over {
		out = append(slices.DeleteFunc(out, named(r.Name)), r)
	}
	slices.SortFunc(out, byName)
	return out
}

// Validate checks that each range is well formed, has its own name, and shares no port with another or with a
// forbidden one. A forbidden range's Name is a phrase for the error, such as "the NodePort range".
func Validate(ranges []Range, forbidden ...Range) error {
	for i, r := range ranges {
		if err := r.check(); err != nil {
			return fmt.Errorf("port range %q: %w", r.String(), err)
		}
		for _, o := range ranges[:i] {
			if o.Name == r.Name {
				return fmt.Errorf("port range %q is given twice", r.Name)
			}
			if o.Overlaps(r) {
				return fmt.Errorf("port ranges %s and %s overlap at %s: both ends belong to a range, so move one of them", o, r, shared(o, r))
			}
		}
		for _, f := range forbidden {
			if r.Overlaps(f) {
				return fmt.Errorf("port range %s overlaps %s (%s) at %s: choose ports outside it", r, f.Name, shared(f, f), shared(r, f))
			}
		}
	}
	return nil
}

func shared(a, b Range) string {
	first, last := max(a.First, b.First), min(a.Last, b.Last)
	if first == last {
		return strconv.Itoa(first)
	}
	return Range{First: first, Last: last}.String()
}

func named(name string) func(Range) bool { return func(r Range) bool { return r.Name == name } }

func byName(a, b Range) int { return strings.Compare(a.Name, b.Name) }
