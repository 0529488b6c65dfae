package frontend

import (
	"errors"
	"io"
	"os"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxBufferedBytes bounds the bodies of all open requests together.
const maxBufferedBytes = 64 << 20

var errOverloaded = status.Error(codes.Unavailable, "this allocator has too many requests open: retry shortly")

// admit counts a request as open, which the caller must undo, and reports whether there is room for it.
func (f *Frontend) admit() bool {
	return f.open.Add(1) <= maxReading && f.buffered.Load() <= maxBufferedBytes
}

// meteredBody charges what is read to a total that all requests share, and fails once that is over the limit.
type meteredBody struct {
	io.ReadCloser
	total   *atomic.Int64
	charged int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.charged += int64(n)
		if b.total.Add(int64(n)) > maxBufferedBytes {
			return 0, errOverloaded
		}
	}
	return n, err
}

func (b *meteredBody) release() { b.total.Add(-b.charged) }

// unreadable is the refusal of a body that could not be read.
func unreadable(err error) error {
	switch {
	case errors.Is(err, errOverloaded):
		return errOverloaded
	case errors.Is(err, os.ErrDeadlineExceeded):
		return status.Errorf(codes.Unavailable, "the request did not arrive within %s: retry", readTimeout)
	}
	return status.Errorf(codes.InvalidArgument, "cannot read the request: %v", err)
}
