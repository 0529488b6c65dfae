package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// level is how much a remark matters.
type level string

const (
	// info is about something that was never a wish of the user's, or is not for Berth.
	info level = "note"
	// warning is about something that will behave differently.
	warning level = "warning"
	failure level = "error"
)

type remark struct {
	level      level
	line       int
	path, text string
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][-\w]*$`)

// report lists the object's remarks, and each largest part of it that was neither carried over nor explained.
func (o *object) report() []remark {
	var all []remark
	var visit func(n *node, path string, covered bool)
	visit = func(n *node, path string, covered bool) {
		if !covered && n.pending() && !n.entered {
			n.drop("Berth has no such field")
		}
		for _, r := range n.remarks {
			all = append(all, remark{r.level, n.line, strings.TrimPrefix(path, "."), r.text})
		}
		for i, child := range n.children {
			step := "." + child.key
			if n.kind == yaml.SequenceNode {
				step = fmt.Sprintf("[%d]", i)
			} else if !plainKey.MatchString(child.key) {
				step = fmt.Sprintf("[%q]", child.key)
			}
			visit(child, path+step, covered || n.done)
		}
	}
	visit(o.node, "", false)
	slices.SortStableFunc(all, func(a, b remark) int { return cmp.Compare(a.line, b.line) })
	return all
}

// format makes one line, in which nothing from the input can act on a terminal.
func (o *object) format(r remark) string {
	parts := []string{fmt.Sprintf("%s:%d", o.file, r.line), string(r.level), strings.TrimSpace(o.kind + " " + o.name), r.path, r.text}
	var line strings.Builder
	for _, c := range strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ") {
		if strconv.IsPrint(c) {
			line.WriteRune(c)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return line.String()
}
