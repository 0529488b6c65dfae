package frontend

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/agones/allocation"
)

// prefixBytes precede each gRPC message: 1 if it is compressed, and then its length.
const prefixBytes = 5

var timeoutUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// grpc serves the one unary method on the request's own goroutine. grpc-go's own transport cannot share a
// connection with REST, and its adapter for net/http adds a third to the cost of an allocation.
func (f *Frontend) grpc(w http.ResponseWriter, r *http.Request, body io.Reader) {
	reply, err := f.allocateProto(r, body)
	if err != nil {
		writeStatus(w, err)
		return
	}
	h := w.Header()
	h.Set("Content-Type", "application/grpc")
	h.Set(http.TrailerPrefix+"Grpc-Status", "0")
	h["Date"], h["Content-Length"] = nil, nil
	w.Write(reply) //nolint:errcheck // the caller has gone, and there is nobody to tell
}

func (f *Frontend) allocateProto(r *http.Request, body io.Reader) ([]byte, error) {
	const method = allocation.AllocationService_Allocate_FullMethodName
	if r.Method != http.MethodPost || r.URL.Path != method {
		return nil, status.Error(codes.Unimplemented, "no such method: allocate with "+method)
	}
	ctx := r.Context()
	if text := r.Header.Get("Grpc-Timeout"); text != "" {
		timeout, err := parseTimeout(text)
		if err != nil {
			return nil, err
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	in, err := readMessage(body)
	if err != nil {
		return nil, err
	}
	out, err := f.allocate(ctx, in, r.Header[keyHeader])
	if err != nil {
		return nil, err
	}
	reply, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, prefixBytes, 512), out)
	if err != nil {
		return nil, status.Errorf(codes.Internal, "cannot encode the reply: %v", err)
	}
	binary.BigEndian.PutUint32(reply[1:], uint32(len(reply)-prefixBytes))
	return reply, nil
}

func parseTimeout(text string) (time.Duration, error) {
	unit := timeoutUnits[text[len(text)-1]]
	n, err := strconv.ParseUint(text[:len(text)-1], 10, 32)
	if err != nil || unit == 0 {
		return 0, status.Errorf(codes.InvalidArgument, "grpc-timeout %.20q is not a number and a unit", text)
	}
	return min(time.Duration(n), math.MaxInt64/unit) * unit, nil
}

// readMessage reads a body that must hold exactly one message.
func readMessage(body io.Reader) (*allocation.AllocationRequest, error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return nil, unreadable(err)
	}
	size := int64(binary.BigEndian.Uint32(prefix[1:]))
	switch {
	case prefix[0] != 0:
		return nil, status.Error(codes.Unimplemented, "the request is compressed: send it without compression")
	case size > maxRequestBytes:
		return nil, errTooLarge
	}
	// Memory grows with the bytes that arrive, which are metered, and not with the length that is claimed.
	data, err := io.ReadAll(io.LimitReader(body, size+1))
	if err == nil && int64(len(data)) != size {
		err = errors.New("it is not one whole message")
	}
	in := &allocation.AllocationRequest{}
	if err == nil {
		err = proto.Unmarshal(data, in)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return in, nil
}

// writeStatus ends a call that has no reply.
func writeStatus(w http.ResponseWriter, err error) {
	s := status.Convert(err)
	var message strings.Builder
	for _, c := range []byte(s.Message()) {
		if c < ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&message, "%%%02X", c)
		} else {
			message.WriteByte(c)
		}
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(s.Code())))
	w.Header().Set("Grpc-Message", message.String())
	w.WriteHeader(http.StatusOK)
}
