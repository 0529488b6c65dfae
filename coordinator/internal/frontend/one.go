package frontend

import (
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/coordinator/internal/waiting"
)

// maxOneBytes is small, because ServeOne keeps no account of what its callers hold.
const maxOneBytes = 16 << 10

// ServeOne answers a REST request that came by another port than the allocator's. admit refuses a namespace with a
// gRPC status, and a wait ends when stop is closed.
func ServeOne(w http.ResponseWriter, r *http.Request, a Allocator, stop <-chan struct{}, admit func(namespace string) error) {
	if r.URL.Path != restPath {
		writeError(w, http.StatusNotFound, status.Error(codes.NotFound, "no such path: allocate with POST "+restPath))
		return
	}
	reply, err := allocateOne(w, r, a, stop, admit)
	if err != nil {
		writeError(w, HTTPStatus(status.Code(err)), err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply) // the caller has gone, and there is nobody to tell
}

func allocateOne(w http.ResponseWriter, r *http.Request, a Allocator, stop <-chan struct{}, admit func(string) error) ([]byte, error) {
	// A deadline that stayed would end a wait. Not every writer has deadlines.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxOneBytes))
	if err != nil {
		return nil, invalid("body", "must arrive whole, and have at most 16 KiB: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	in, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}
	req, wait, err := Convert(in, r.Header[KeyHeader], r.Header[PreferHeader])
	if err != nil {
		return nil, err
	}
	if err := admit(req.Namespace); err != nil {
		return nil, err
	}
	if req.Reach != nil {
		req.Reach.Admit = admit
	}
	result, err := a.Allocate(r.Context(), req, waiting.Terms{Wait: wait, Stop: stop})
	if err != nil {
		return nil, err
	}
	return restReply(r.Context(), result)
}
