package frontend

import (
	"bytes"
	"context"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/coordinator/internal/allocator"
)

func TestGRPCRefusalsReachARealClient(t *testing.T) {
	r := newRig(t, 1)
	want := func(code codes.Code, text string, err error) {
		t.Helper()
		if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
			t.Errorf("got %v, want %s with %q", err, code, text)
		}
	}
	empty, reply := &allocation.AllocationRequest{}, &allocation.AllocationResponse{}
	want(codes.Unimplemented, "allocation.AllocationService/Allocate", r.conn.Invoke(t.Context(), "/other.Service/Call", empty, reply))
	_, err := r.grpc.Allocate(t.Context(), &allocation.AllocationRequest{Namespace: "default"}, grpc.UseCompressor(gzip.Name))
	want(codes.Unimplemented, "compress", err)
	_, err = r.grpc.Allocate(t.Context(), &allocation.AllocationRequest{Namespace: "100%41 é"})
	want(codes.InvalidArgument, "100%41 é", err)
}

func TestMalformedGRPCTakesNoServer(t *testing.T) {
	r := newRig(t, 1)
	for name, c := range map[string]struct{ body, timeout, want string }{
		"no message":     {want: "cannot read"},
		"half a prefix":  {body: "\x00\x00", want: "cannot read"},
		"a short one":    {body: "\x00\x00\x00\x00\x09ab", want: "one whole message"},
		"two messages":   {body: "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", want: "one whole message"},
		"not protobuf":   {body: "\x00\x00\x00\x00\x01\xff", want: "cannot read"},
		"a huge length":  {body: "\x00\xff\xff\xff\xff", want: "1 MiB"},
		"a bad timeout":  {body: "\x00\x00\x00\x00\x00", timeout: "5 seconds", want: "grpc-timeout"},
		"a past timeout": {body: "\x00\x00\x00\x00\x00", timeout: "0n", want: "deadline"},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+r.addr+allocation.AllocationService_Allocate_FullMethodName, strings.NewReader(c.body))
		req.Header.Set("Content-Type", "application/grpc+proto")
		if c.timeout != "" {
			req.Header.Set("Grpc-Timeout", c.timeout)
		}
		resp, err := r.http2.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if got := resp.Header.Get("Grpc-Message"); !strings.Contains(got, c.want) || len(body) > 0 {
			t.Errorf("%s: got %q and %q, want %q", name, got, body, c.want)
		}
	}
	if _, err := r.grpc.Allocate(t.Context(), &allocation.AllocationRequest{}); err != nil {
		t.Errorf("the server should be left: %v", err)
	}
}

func TestAStalledRequestMayBeRetried(t *testing.T) {
	if _, err := readMessage(iotest.ErrReader(os.ErrDeadlineExceeded)); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

type allocatorFunc func(context.Context) error

func (f allocatorFunc) Allocate(ctx context.Context, _ *allocator.Request) (*allocator.Result, error) {
	return nil, f(ctx)
}

func TestTheCallersDeadlineReachesTheAllocator(t *testing.T) {
	for text, want := range map[string]time.Duration{"2H": 2 * time.Hour, "3M": 3 * time.Minute, "90S": 90 * time.Second,
		"70000m": 70 * time.Second, "80000000u": 80 * time.Second, "99999999H": math.MaxInt64 / time.Hour * time.Hour} {
		var left time.Duration
		f := New(allocatorFunc(func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			left = time.Until(deadline)
			return io.EOF
		}), nil, nil)
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, allocation.AllocationService_Allocate_FullMethodName, nil)
		req.Header.Set("Grpc-Timeout", text)
		if _, _ = f.allocateProto(req, bytes.NewReader(make([]byte, prefixBytes))); left > want || left < want/2 {
			t.Errorf("%s left %s, want %s", text, left, want)
		}
	}
}

func FuzzGRPCRequest(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x03\x0a\x01a"), "5S")
	f.Fuzz(func(t *testing.T, body []byte, timeout string) {
		if in, err := readMessage(bytes.NewReader(body)); (in == nil) == (err == nil) || status.Code(err) == codes.Unknown {
			t.Errorf("got %v and %v", in, err)
		}
		if d, _ := parseTimeout(timeout + "S"); d < 0 {
			t.Errorf("%q gave %s", timeout, d)
		}
	})
}
