package idempotency

import (
	"reflect"
	"testing"
	"time"
)

func FuzzDecode(f *testing.F) {
	f.Add(false, `{"version":1,"arbiters":[{"node":"a","since":"2030-01-02T15:04:05Z"},{"node":"b","since":"2030-01-02T15:04:06Z"}]}`)
	f.Add(true, `{"version":1,"epoch":2,"keepers":[{"node":"a","journal":"1"}],"next":[{"node":"b","journal":"2"}]}`)
	f.Add(true, `{"version":2}`)
	f.Fuzz(func(t *testing.T, keepers bool, text string) {
		table, err := decode(map[string]string{map[bool]string{true: keepersKey, false: arbitersKey}[keepers]: text})
		if err != nil {
			return
		}
		if !keepers {
			if chain := table.Arbiters.chain("key", time.Now()); (len(chain) == 0) != (len(table.Arbiters) == 0) {
				t.Fatalf("table %v gives the chain %v", table, chain)
			}
			return
		}
		if text, err = table.encode(); err != nil {
			return // Go reads time zones that it will not write
		}
		if again, err := decode(map[string]string{keepersKey: text}); err != nil || !reflect.DeepEqual(again.groups("key"), table.groups("key")) {
			t.Fatalf("table %v was read back as %v, %v", table, again, err)
		}
	})
}
