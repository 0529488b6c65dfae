package frontend

import (
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxBufferedBytes bounds the bodies of all open requests together.
const maxBufferedBytes = 64 << 20

var errOverloaded = status.Error(codes.Unavailable, "this allocator has too many requests open: retry shortly")

// meteredBody charges what is read to a total that all requests share, and fails once that is over the limit.
type meteredBody struct {
	io.ReadCloser
	total *atomic.Int64

	mu       sync.Mutex // gRPC reads from a goroutine of its own
	charged  int64
	released bool
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > 0 && !b.released {
		b.charged += int64(n)
		if b.total.Add(int64(n)) > maxBufferedBytes {
			return 0, errOverloaded
		}
	}
	return n, err
}

func (b *meteredBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.released = true
	b.total.Add(-b.charged)
}

// writeTrailersOnly refuses a gRPC call without reading it. The message must be printable ASCII without "%".
func writeTrailersOnly(w http.ResponseWriter, err error) {
	s := status.Convert(err)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(s.Code())))
	w.Header().Set("Grpc-Message", s.Message())
	w.WriteHeader(http.StatusOK)
}
