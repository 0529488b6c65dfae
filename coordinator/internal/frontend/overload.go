package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxBufferedBytes bounds the bodies of all open requests together.
const maxBufferedBytes = 64 << 20

var errOverloaded = status.Error(codes.Unavailable, "this allocator has too many requests open: retry shortly")

// usage is what the open requests of a connection, of a certificate or of everybody hold.
type usage struct {
	open     atomic.Int64 // requests being served
	buffered atomic.Int64 // bytes of their bodies
	// spare has an item for each gRPC message that is being read outside the common slots.
	spare chan struct{}
}

// account is the usage of a connection, of its certificate and of everybody. The narrower the usage, the less it may
// hold, so one client always leaves room for others.
type account [3]*usage

var (
	// quarters is how much of maxReading and maxBufferedBytes each usage of an account may hold.
	quarters = [...]int64{2, 3, 4}
	// spareSlots is the capacity of each one's spare.
	spareSlots = [...]int{1, 4, 16}
)

// admit counts a request as open, which the caller must undo with leave, and reports whether there is room for it.
func (a *account) admit() bool {
	room := true
	for i, u := range a {
		room = u.open.Add(1) <= maxReading/4*quarters[i] && u.buffered.Load() <= maxBufferedBytes/4*quarters[i] && room
	}
	return room
}

func (a *account) leave() {
	for _, u := range a {
		u.open.Add(-1)
	}
}

// charge counts bytes as held, which the caller must undo, and reports whether there is room for them.
func (a *account) charge(bytes int64) bool {
	room := true
	for i, u := range a {
		room = u.buffered.Add(bytes) <= maxBufferedBytes/4*quarters[i] && room
	}
	return room
}

// inSlot calls read in one of the common slots, or else in a spare one of every usage. Stalled calls can fill the
// common slots, but not the spare ones of another connection or certificate.
func (a *account) inSlot(ctx context.Context, common chan struct{}, read func() error) error {
	select {
	case common <- struct{}{}:
		defer func() { <-common }()
		return read()
	default:
	}
	for _, u := range a {
		select {
		case common <- struct{}{}:
			defer func() { <-common }()
			return read()
		case u.spare <- struct{}{}:
			defer func() { <-u.spare }()
		case <-ctx.Done():
			return errOverloaded
		}
	}
	return read()
}

// accounts gives the connections of one certificate the same usage.
type accounts struct {
	all          *usage
	mu           sync.Mutex
	certificates map[string]*certificateUsage
}

type certificateUsage struct {
	usage
	connections int
}

func newAccounts(all *usage) *accounts {
	all.spare = make(chan struct{}, spareSlots[2])
	return &accounts{all: all, certificates: map[string]*certificateUsage{}}
}

// open returns a new connection's account, and a function to call once when it closes.
func (s *accounts) open(state *tls.ConnectionState) (*account, func()) {
	var key string
	if len(state.PeerCertificates) > 0 {
		key = string(state.PeerCertificates[0].RawTBSCertificate)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.certificates[key]
	if shared == nil {
		shared = &certificateUsage{usage: usage{spare: make(chan struct{}, spareSlots[1])}}
		s.certificates[key] = shared
	}
	shared.connections++
	return &account{{spare: make(chan struct{}, spareSlots[0])}, &shared.usage, s.all}, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if shared.connections--; shared.connections == 0 {
			delete(s.certificates, key)
		}
	}
}

// meteredBody charges what is read to an account, and fails once that is over a limit.
type meteredBody struct {
	io.ReadCloser
	account *account
	charged atomic.Int64 // grpc-go's adapter reads in a goroutine of its own
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.charged.Add(int64(n))
		if !b.account.charge(int64(n)) {
			return 0, errOverloaded
		}
	}
	return n, err
}

func (b *meteredBody) release() { b.account.charge(-b.charged.Swap(0)) }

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
