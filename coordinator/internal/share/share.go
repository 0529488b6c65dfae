// Package share lets equal parts of decoded objects use the same memory. Most of a server's record is the same for
// its whole set or its whole node, and a coordinator holds three records of each server.
//
// Nobody may change a value that has been shared.
package share

import (
	"encoding/json"
	"reflect"
	"sync"
	"unique"
)

// Past maxValues the table starts again, so values that never repeat cost a bounded amount.
const (
	maxValues = 4096
	maxBytes  = 1024
)

type key struct {
	kind reflect.Type
	json string
}

var (
	mu     sync.Mutex
	values = map[key]any{}
)

// Value replaces a map, slice or pointer with an earlier one that has the same JSON, if there is one.
func Value[T any](v *T) {
	if reflect.ValueOf(v).Elem().IsZero() {
		return
	}
	text, err := json.Marshal(v)
	if err != nil || len(text) > maxBytes {
		return
	}
	k := key{reflect.TypeFor[T](), string(text)}
	mu.Lock()
	defer mu.Unlock()
	if earlier, ok := values[k]; ok {
		*v = earlier.(T)
		return
	}
	if len(values) >= maxValues {
		clear(values)
	}
	values[k] = *v
}

// Text does the same for strings.
func Text(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

// Keys returns a copy of a map whose keys are shared, without the key to drop.
func Keys(m map[string]string, drop string) map[string]string {
	if m == nil {
		return nil
	}
	kept := make(map[string]string, len(m))
	for key, value := range m {
		if key != drop {
			Text(&key)
			kept[key] = value
		}
	}
	return kept
}
