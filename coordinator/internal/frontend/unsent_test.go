package frontend

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/waiting"
)

// lastMoment allocates a server, and calls leave after its own last look at the caller.
type lastMoment struct {
	address   string
	leave     func()
	takenBack int
}

func (a *lastMoment) Allocate(_ context.Context, req *allocator.Request, _ waiting.Terms) (*allocator.Result, error) {
	result := &allocator.Result{Server: &agentpb.Server{Spec: &agentpb.RunSpec{Name: "arena-0"}, Address: a.address}}
	if a.leave(); req.Key == "" {
		result.TakeBack = func() { a.takenBack++ }
	}
	return result, nil
}

func TestAServerIsEitherSentOrTakenBack(t *testing.T) {
	post := func(ctx context.Context, serve http.HandlerFunc, keys []string) bool {
		request, reply := httptest.NewRequestWithContext(ctx, http.MethodPost, restPath, strings.NewReader("{}")), httptest.NewRecorder()
		request.Header[KeyHeader] = keys
		serve(reply, request)
		return strings.Contains(reply.Body.String(), "arena-0")
	}
	fronts := map[string]func(context.Context, *Frontend, *conn, []string) (sent bool){
		"REST": func(ctx context.Context, f *Frontend, c *conn, keys []string) bool {
			return post(context.WithValue(ctx, connKey{}, c), func(w http.ResponseWriter, r *http.Request) { f.route(w, r, nil) }, keys)
		},
		"another port": func(ctx context.Context, f *Frontend, _ *conn, keys []string) bool {
			return post(ctx, func(w http.ResponseWriter, r *http.Request) {
				ServeOne(w, r, f.allocator, nil, func(string) error { return nil })
			}, keys)
		},
		"gRPC": func(ctx context.Context, f *Frontend, c *conn, keys []string) bool {
			out, _ := f.allocateProto(metadata.NewIncomingContext(ctx, metadata.MD{"idempotency-key": keys}), c, &allocation.AllocationRequest{}, func() {})
			return out != nil
		},
	}
	for front, call := range fronts {
		for name, c := range map[string]struct {
			keys         []string
			address      string
			leaves, sent bool
		}{
			"the caller stays":            {sent: true},
			"the caller leaves":           {leaves: true},
			"a caller with a key leaves":  {keys: []string{"k"}, leaves: true, sent: true},
			"the reply cannot be encoded": {address: "\xff"},
		} {
			if front == "gRPC" && c.address != "" {
				continue // grpc-go encodes the reply after the handler has returned
			}
			ctx, leave := context.WithCancel(t.Context())
			a := &lastMoment{address: c.address, leave: func() {
				if c.leaves {
					leave()
				}
			}}
			f := NewPlain(a, nil)
			sent := call(ctx, f, &conn{account: &account{{}, {}, {}}}, c.keys)
			if leave(); sent != c.sent || sent == (a.takenBack == 1) {
				t.Errorf("%s, %s: sent: %t, taken back %d times", front, name, sent, a.takenBack)
			}
		}
	}
}
