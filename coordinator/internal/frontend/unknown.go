package frontend

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// resourceNames maps the fields of Agones's GameServerAllocation resource to those of the request.
var resourceNames = map[string]protoreflect.Name{
	"selectors": "gameServerSelectors", "required": "requiredGameServerSelector", "preferred": "preferredGameServerSelectors",
}

// fieldNamed finds a field by its name in camelCase or in snake_case.
func fieldNamed(m protoreflect.MessageDescriptor, key string) protoreflect.FieldDescriptor {
	words := strings.Split(key, "_")
	for i, word := range words[1:] {
		if word == "" {
			return nil
		}
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return m.Fields().ByName(protoreflect.Name(strings.Join(words, "")))
}

// unknownField is the refusal of a JSON key that m, found at path, does not have.
func unknownField(m protoreflect.MessageDescriptor, path, key string) error {
	key = fmt.Sprintf("%.64s", key)
	quoted := fmt.Sprintf("%q", key)
	at := join(path, quoted[1:len(quoted)-1])
	if path == "" && (key == "apiVersion" || key == "kind" || key == "spec") {
		return invalid(at, `unknown field: the allocator takes no GameServerAllocation resource. Send the fields of its spec, with "namespace", and with "gameServerSelectors" for "selectors"`)
	}
	if likely := likelyField(m, key); likely != "" {
		return invalid(at, "unknown field: did you mean %q?", likely)
	}
	names := make([]string, m.Fields().Len())
	for i := range names {
		names[i] = string(m.Fields().Get(i).Name())
	}
	return invalid(at, "unknown field: the fields here are %s", strings.Join(names, ", "))
}

// likelyField returns the field that a key was probably meant to be, or nothing.
func likelyField(m protoreflect.MessageDescriptor, key string) string {
	key = strings.ToLower(key)
	for _, form := range []string{key, key + "s"} {
		if field := m.Fields().ByName(resourceNames[form]); field != nil {
			return string(field.Name())
		}
	}
	// A slip of the hand comes first, then a field that was put one level too high, then a part of a name.
	var nearest, nested, longer string
	least := len(key)/4 + 2
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		name := string(field.Name())
		if d := editDistance(key, strings.ToLower(name)); d < least {
			nearest, least = name, d
		}
		if longer == "" && len(key) > 2 && strings.Contains(strings.ToLower(name), key) {
			longer = name
		}
		if inner := field.Message(); inner != nil && !field.IsMap() && !isWrapper(inner) {
			for j := range inner.Fields().Len() {
				// The last match wins, because newer fields follow those that they replace.
				if child := string(inner.Fields().Get(j).Name()); strings.EqualFold(child, key) && field.IsList() {
					nested = name + "[0]." + child
				} else if strings.EqualFold(child, key) {
					nested = name + "." + child
				}
			}
		}
	}
	return cmp.Or(nearest, nested, longer)
}

// editDistance counts the bytes to add, remove or replace to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// checkKnown refuses a protobuf message that has, at any depth, a field that was not understood: one of a later
// version of the protocol, or one of the wrong type.
func checkKnown(m protoreflect.Message) (err error) {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		if field := m.Descriptor().Fields().ByNumber(number); field != nil {
			return invalid(string(field.Name()), "has the wrong type: build the client from allocation.proto")
		}
		return invalid(fmt.Sprintf("#%d", number), "unknown field: %s has none of that number in Berth's allocation.proto", m.Descriptor().Name())
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil || field.IsMap() && field.MapValue().Message() == nil:
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
				if err = checkKnown(item.Message()); err != nil {
					err = under(err, "%s[%.64q].", field.Name(), key.String())
				}
				return err == nil
			})
		case field.IsList():
			for i, list := 0, value.List(); i < list.Len() && err == nil; i++ {
				if err = checkKnown(list.Get(i).Message()); err != nil {
					err = under(err, "%s[%d].", field.Name(), i)
				}
			}
		default:
			if err = checkKnown(value.Message()); err != nil {
				err = under(err, "%s.", field.Name())
			}
		}
		return err == nil
	})
	return err
}
