package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
)

// The GameServer shows a join between the command's read and its patch.
func TestReleaseCoversOnlyTheJoinsThatItReadFirst(t *testing.T) {
	var joins, released atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPatch {
			joins.Store(1)
			if patch, _ := io.ReadAll(r.Body); !strings.Contains(string(patch), `"resourceVersion":"11"`) {
				w.WriteHeader(http.StatusConflict)
				fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Conflict","code":409}`)
				return
			}
			released.Add(1)
		}
		fmt.Fprintf(w, `{"apiVersion":"berth.dev/v1alpha1","kind":"GameServer","metadata":{"name":"arena-0","resourceVersion":"1%d",
			"annotations":{"agones.dev/last-allocated":"2027-01-01T00:0%[1]d:00Z"}},"status":{"state":"Allocated","run":"r","allocationID":"match"}}`, joins.Load())
	}))
	defer api.Close()
	berth, err := client.New(&rest.Config{Host: api.URL})
	if err != nil {
		t.Fatal(err)
	}
	_, err = (&app{berth: berth, timeout: time.Second}).askRelease(t.Context(), "games", "arena-0")
	if released.Load() > 0 {
		t.Errorf("the release was written again over the join that had made it conflict (error: %v)", err)
	}
}
