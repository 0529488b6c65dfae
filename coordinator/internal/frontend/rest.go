package frontend

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
)

const restPath = "/gameserverallocation"

var (
	encoder     = protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}
	errTooLarge = status.Error(codes.InvalidArgument, "the request is over the limit of 1 MiB")
)

func (f *Frontend) rest(w http.ResponseWriter, r *http.Request, c *conn, body *meteredBody) {
	switch {
	case r.URL.Path != restPath:
		writeError(w, http.StatusNotFound, status.Error(codes.NotFound, "no such path: allocate with POST "+restPath))
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		writeError(w, http.StatusMethodNotAllowed, status.Error(codes.Unimplemented, "no such method: allocate with POST "+restPath))
		return
	case r.ContentLength > MaxRequestBytes:
		writeError(w, http.StatusRequestEntityTooLarge, errTooLarge)
		return
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, body, MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeError(w, http.StatusRequestEntityTooLarge, errTooLarge)
		return
	}
	if err == nil {
		// The time to write starts afresh after a wait. Both versions of HTTP support this.
		reply := http.NewResponseController(w)
		_ = reply.SetWriteDeadline(time.Time{})
		data, err = f.allocateJSON(r, c, data, body.release)
		_ = reply.SetWriteDeadline(time.Now().Add(writeTimeout))
	} else {
		err = unreadable(err)
	}
	if err != nil {
		writeError(w, HTTPStatus(status.Code(err)), err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Write(data) //nolint:errcheck // the caller has gone, and there is nobody to tell
}

func (f *Frontend) allocateJSON(r *http.Request, c *conn, data []byte, release func()) (_ []byte, err error) {
	ctx, span := f.Tracer.JoinHTTP(r, SpanName)
	defer func() { span.End(err) }()
	if query := r.URL.RawQuery; query != "" {
		return nil, invalid("query", "%.64q is not read: give every field in the JSON body", query)
	}
	in, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}
	result, err := f.allocate(ctx, c, in, r.Header[KeyHeader], r.Header[PreferHeader], release)
	if err != nil {
		return nil, err
	}
	return restReply(ctx, result)
}

// writeError gives a status the JSON form that Agones's clients parse.
func writeError(w http.ResponseWriter, httpCode int, err error) {
	s := status.Convert(err)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if seconds := RetryAfter(err); seconds != "" {
		w.Header().Set("Retry-After", seconds)
	}
	details := []json.RawMessage{}
	for _, detail := range s.Proto().GetDetails() {
		text, _ := protojson.Marshal(detail) // each is of a type that this program links
		details = append(details, text)
	}
	w.WriteHeader(httpCode)
	_ = json.NewEncoder(w).Encode(struct {
		Code    uint32            `json:"code"`
		Message string            `json:"message"`
		Details []json.RawMessage `json:"details"`
	}{uint32(s.Code()), s.Message(), details})
}

// HTTPStatus is the HTTP form of an Allocator's error.
func HTTPStatus(code codes.Code) int {
	switch code {
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.Unauthenticated:
		return http.StatusUnauthorized
	case codes.PermissionDenied:
		return http.StatusForbidden
	case codes.ResourceExhausted:
		return http.StatusTooManyRequests
	case codes.FailedPrecondition: // the match of an idempotency key has ended
		return http.StatusGone
	case codes.Unimplemented:
		return http.StatusNotImplemented
	case codes.Unavailable:
		return http.StatusServiceUnavailable
	case codes.DeadlineExceeded:
		return http.StatusGatewayTimeout
	case codes.Canceled:
		return 499 // the customary code for a client that has gone
	}
	return http.StatusInternalServerError
}
