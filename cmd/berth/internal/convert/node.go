package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// node is a value of the input. A nil node is a field that is not there, and every method accepts one.
type node struct {
	kind yaml.Kind
	line int
	// key is the node's name in its mapping.
	key    string
	scalar *yaml.Node
	// children are in the order of the input, and fields finds them by key.
	children []*node
	fields   map[string]*node

	// done is set once the node and all below it have been carried over or explained.
	done bool
	// entered is set once the node has been looked into, and so is known to be a field that Berth reads.
	entered bool
	remarks []remark
}

func (n *node) add(child *node) {
	n.fields[child.key] = child
	n.children = append(n.children, child)
}

func (n *node) absent() bool { return n == nil || n.scalar != nil && n.scalar.ShortTag() == "!!null" }

// at finds a descendant without using it.
func (n *node) at(keys ...string) *node {
	for _, key := range keys {
		if !n.is(yaml.MappingNode) {
			return nil
		}
		n = n.fields[key]
	}
	return n
}

// items returns the elements of a list.
func (n *node) items() []*node {
	if !n.is(yaml.SequenceNode) {
		return nil
	}
	return n.children
}

// entries returns the values of a mapping.
func (n *node) entries() []*node {
	if !n.is(yaml.MappingNode) {
		return nil
	}
	return n.children
}

var kindNames = map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}

// is reports whether the node is present and of a kind. One of another kind is an error.
func (n *node) is(kind yaml.Kind) bool {
	if n.absent() || n.done {
		return false
	}
	if n.kind != kind {
		n.fail("must be %s, not %s", kindNames[kind], kindNames[n.kind])
	}
	n.entered = true
	return n.kind == kind
}

// peek returns a single value as it was written, without using it.
func (n *node) peek() string {
	if n.absent() || n.scalar == nil {
		return ""
	}
	return n.scalar.Value
}

// text uses a single value.
func (n *node) text() (s string) {
	n.into(&s)
	return s
}

// use marks a node as carried over.
func (n *node) use() {
	if n != nil {
		n.done = true
	}
}

// useIf marks a node as carried over if it says what Berth does anyway.
func (n *node) useIf(value string) {
	if n.peek() == value {
		n.use()
	}
}

// drop leaves out a node that is still unused, and says why. From then on it reads as absent.
func (n *node) drop(format string, args ...any) {
	if n.pending() {
		n.remark(warning, "not carried over: "+format, args...)
	}
	n.use()
}

func (n *node) fail(format string, args ...any) {
	n.remark(failure, format, args...)
	n.use()
}

func (n *node) remark(l level, format string, args ...any) {
	if n != nil {
		n.remarks = append(n.remarks, remark{level: l, text: fmt.Sprintf(format, args...)})
	}
}

// pending reports whether there is a value at or below the node that has not been dealt with.
// An empty mapping is a value too, as in "emptyDir: {}".
func (n *node) pending() bool {
	if n.absent() || n.done {
		return false
	}
	return n.scalar != nil || len(n.children) == 0 && !n.entered || slices.ContainsFunc(n.children, (*node).pending)
}

// walk visits the node and all below it.
func (n *node) walk(visit func(*node)) {
	if n != nil {
		visit(n)
		for _, child := range n.children {
			child.walk(visit)
		}
	}
}

// object is one Kubernetes object of the input.
type object struct {
	*node
	file, apiVersion, kind, namespace, name string
}

func newObject(file string, n *node, apiVersion, kind string) *object {
	o := &object{node: n, file: file, apiVersion: cmp.Or(n.fields["apiVersion"].peek(), apiVersion), kind: cmp.Or(n.fields["kind"].peek(), kind)}
	if meta := n.fields["metadata"]; meta != nil {
		o.namespace = meta.fields["namespace"].peek()
		o.name = cmp.Or(meta.fields["name"].peek(), strings.TrimRight(meta.fields["generateName"].peek(), "-"))
	}
	return o
}
