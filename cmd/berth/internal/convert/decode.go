package convert

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// into fills a Go value from the node by its JSON names. It uses only the fields that the Go type has,
// and leaves the target alone where the node has nothing.
func (n *node) into(target any) { n.decode(reflect.ValueOf(target).Elem()) }

func (n *node) decode(v reflect.Value) {
	if n.absent() || n.done {
		return
	}
	if custom, ok := v.Addr().Interface().(json.Unmarshaler); ok {
		n.decodeCustom(custom)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		n.decode(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Type().Field(i)
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				n.at(name).decode(v.Field(i))
			} else if field.Anonymous {
				n.decode(v.Field(i))
			}
		}
	case reflect.Slice:
		for _, item := range n.items() {
			if !item.absent() && !item.done {
				v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
				item.decode(v.Index(v.Len() - 1))
			}
		}
	case reflect.Map:
		for _, entry := range n.entries() {
			// A label without a value is an empty one, but a resource without a value is not 0.
			if entry.done || entry.absent() && v.Type().Elem().Kind() != reflect.String {
				continue
			}
			if v.IsNil() {
				v.Set(reflect.MakeMap(v.Type()))
			}
			value := reflect.New(v.Type().Elem()).Elem()
			entry.decode(value)
			v.SetMapIndex(reflect.ValueOf(entry.key).Convert(v.Type().Key()), value)
		}
	default:
		n.decodeScalar(v)
	}
}

func (n *node) decodeScalar(v reflect.Value) {
	if !n.is(yaml.ScalarNode) {
		return
	}
	n.use()
	if v.Kind() == reflect.String {
		// Text stays as it was written: a version 1.10 is not the number 1.1.
		v.SetString(n.scalar.Value)
		return
	}
	// Quotes around a number or a boolean cannot mean anything else here.
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: n.scalar.Value}
	var number float64
	switch {
	case v.Kind() == reflect.Bool:
		if plain.Value == "" || plain.Decode(v.Addr().Interface()) != nil {
			n.fail("%.80q must be true or false", plain.Value)
		}
	case plain.Value == "" || plain.Decode(&number) != nil || number != math.Trunc(number) || plain.Decode(v.Addr().Interface()) != nil:
		n.fail("%.80q must be a whole number that fits an %s", plain.Value, v.Kind())
	}
}

// decodeCustom reads a quantity, a time, or a number or string.
func (n *node) decodeCustom(target json.Unmarshaler) {
	if !n.is(yaml.ScalarNode) {
		return
	}
	if either, ok := target.(*intstr.IntOrString); ok {
		if _, err := strconv.Atoi(n.peek()); err == nil || n.scalar.ShortTag() != "!!str" {
			*either = intstr.FromInt32(0)
			n.into(&either.IntVal)
			return
		}
	}
	quoted, _ := json.Marshal(n.text()) // A string always encodes.
	if err := target.UnmarshalJSON(quoted); err != nil {
		n.fail("%.80q: %v", n.peek(), err)
	}
}
