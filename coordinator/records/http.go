package records

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/coordinator/records/internal/events"
	"berth.dev/berth/coordinator/records/internal/store"
)

const maxRequestBytes = 16 << 20

// handler answers each call of the coordinators' client: JSON is posted to the call's name.
func handler(db *store.Store, sender *events.Sender) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /put", call(db.Put))
	mux.Handle("POST /missing", call(func(ctx context.Context, records []matches.Record) (struct{}, error) {
		return struct{}{}, db.PutMissing(ctx, records)
	}))
	mux.Handle("POST /get", call(db.Get))
	mux.Handle("POST /find", call(db.Find))
	mux.Handle("POST /nodes", call(func(ctx context.Context, nodes []string) (struct{}, error) {
		return struct{}{}, db.KeepNodes(ctx, nodes)
	}))
	mux.Handle("POST /exit", call(func(ctx context.Context, exit search.Exit) (struct{}, error) {
		return struct{}{}, db.PutExit(ctx, exit)
	}))
	mux.Handle("POST /trend", call(func(ctx context.Context, q search.Query) (search.Trend, error) {
		if len(q.Namespaces) != 1 {
			return search.Trend{}, search.ErrInvalid
		}
		return db.Trend(ctx, q.Namespaces[0], q.Set, q.Since, q.NotBefore[q.Namespaces[0]])
	}))
	mux.Handle("POST /summary", call(func(ctx context.Context, _ struct{}) (search.Summary, error) {
		summary, err := db.Summary(ctx)
		if sender != nil && summary.Events > 0 {
			summary.EventError = sender.Failure()
		}
		return summary, err
	}))
	return mux
}

func call[In, Out any](answer func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		switch out, err := answer(r.Context(), in); {
		case errors.Is(err, search.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, search.ErrNotFound):
			http.Error(w, err.Error(), http.StatusGone)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(out) // the caller notices
		}
	}
}
