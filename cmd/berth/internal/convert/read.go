package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 64 << 20
	maxDepth     = 100
	// Aliases may expand a file to this many values beyond one for each of its bytes.
	maxAliasedValues = 200_000
)

func readFile(name string, stdin io.Reader) ([]*object, error) {
	in := stdin
	if name == "-" {
		name = "stdin"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	objects, err := readObjects(name, in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return objects, nil
}

func readObjects(file string, in io.Reader) ([]*object, error) {
	data, err := readText(in)
	if err != nil {
		return nil, err
	}
	documents, err := parseJSON(data)
	if err != nil {
		if documents, err = parseYAML(data); err != nil {
			return nil, err
		}
	}
	var objects []*object
	b := builder{budget: len(data) + maxAliasedValues}
	for _, document := range documents {
		root, err := b.build(document, 0)
		if err != nil {
			return nil, err
		}
		objects = appendObjects(objects, file, root, "", "")
	}
	return objects, nil
}

// appendObjects unwraps lists. The items of a typed list, such as a FleetList, may leave their own type out.
func appendObjects(objects []*object, file string, n *node, apiVersion, kind string) []*object {
	if n.absent() {
		return objects
	}
	items := n
	if n.kind != yaml.SequenceNode {
		o := newObject(file, n, apiVersion, kind)
		var isList bool
		if kind, isList = strings.CutSuffix(o.kind, "List"); !isList || n.fields["items"] == nil {
			return append(objects, o)
		}
		apiVersion, items = o.apiVersion, n.fields["items"]
		if !items.absent() && items.kind != yaml.SequenceNode {
			return append(objects, o)
		}
	}
	for _, item := range items.children {
		objects = appendObjects(objects, file, item, apiVersion, kind)
	}
	return objects
}

func readText(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("is larger than %d MiB: split it", maxFileBytes>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, err
	}
	line := 0
	for text := range bytes.Lines(data) {
		if line++; !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8: save the file as UTF-8, or as UTF-16 with a byte-order mark", line)
		}
	}
	// Files that were joined end to end bring their marks along.
	return bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n")), nil
}

func parseYAML(data []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, explain(err, data)
		}
		documents = append(documents, document.Content...)
	}
}

// explain adds the likely cause to a syntax error, if the text has something that comes of pasting and is hard to see.
func explain(err error, data []byte) error {
	line := 0
	for text := range strings.Lines(string(data)) {
		line++
		switch {
		case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return fmt.Errorf("%w (line %d is indented with a tab: use spaces)", err, line)
		case strings.Contains(text, "\u00A0"):
			return fmt.Errorf("%w (line %d has a no-break space: use a plain one)", err, line)
		case strings.HasPrefix(text, "```"):
			return fmt.Errorf("%w (line %d is a Markdown fence: remove it)", err, line)
		}
	}
	return err
}

// parseJSON exists because a YAML parser refuses some JSON: values end to end, as jq prints them, and surrogate pairs.
func parseJSON(data []byte) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, offset := 1, int64(0); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return open[0].Content, nil
		} else if err != nil {
			return nil, err
		}
		line += bytes.Count(data[offset:decoder.InputOffset()], []byte("\n"))
		offset = decoder.InputOffset()
		n, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind, open = yaml.MappingNode, append(open, n)
		case json.Delim('['):
			n.Kind, open = yaml.SequenceNode, append(open, n)
		case nil:
			n.Value = "null"
		}
		if _, ok := token.(string); ok {
			n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
		}
		parent.Content = append(parent.Content, n)
	}
}

// builder copies what an alias refers to, since each use of it may be carried over or not.
type builder struct{ budget int }

func (b *builder) build(y *yaml.Node, depth int) (*node, error) {
	if b.budget--; b.budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("line %d: nesting or aliases go too far: the limits are %d levels and %d copied values", y.Line, maxDepth, maxAliasedValues)
	}
	if y.Kind == yaml.AliasNode {
		return b.build(y.Alias, depth+1)
	}
	n := &node{kind: y.Kind, line: y.Line}
	switch y.Kind {
	case yaml.MappingNode:
		return n, b.fill(n, y.Content, depth)
	case yaml.SequenceNode:
		for _, item := range y.Content {
			child, err := b.build(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		}
	default:
		n.scalar = y
	}
	return n, nil
}

func (b *builder) fill(n *node, pairs []*yaml.Node, depth int) error {
	n.fields = map[string]*node{}
	var merged []*node
	for i := 0; i+1 < len(pairs); i += 2 {
		key := pairs[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key is not text: if this is a Helm template, render it first", key.Line)
		}
		child, err := b.build(pairs[i+1], depth+1)
		if err != nil {
			return err
		}
		child.key, child.line = key.Value, key.Line
		switch first := n.fields[key.Value]; {
		case key.ShortTag() == "!!merge" && child.kind == yaml.SequenceNode:
			merged = append(merged, child.children...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, child)
		case first != nil:
			return fmt.Errorf("line %d: %.80q is already set on line %d: remove one, or put --- between objects", key.Line, key.Value, first.line)
		default:
			n.add(child)
		}
	}
	for _, source := range merged {
		if source.kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << needs a mapping or a list of them", source.line)
		}
		for _, child := range source.children {
			if n.fields[child.key] == nil {
				n.add(child)
			}
		}
	}
	return nil
}
