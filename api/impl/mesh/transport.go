package mesh

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

const dialTimeout = 2 * time.Second

// transport is memberlist's own, except that Shutdown also ends outgoing connections, so that a
// silent peer cannot hold up our exit.
type transport struct {
	*memberlist.NetTransport
	open        context.Context
	cancel      context.CancelFunc
	unreachable func(addr string) bool
}

func listen(bind netip.AddrPort, logger *log.Logger, unreachable func(string) bool) (*transport, error) {
	cfg := &memberlist.NetTransportConfig{BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger}
	inner, err := memberlist.NewNetTransport(cfg)
	// The kernel picks a free TCP port, whose UDP twin may be taken.
	for try := 0; err != nil && bind.Port() == 0 && try < 10; try++ {
		inner, err = memberlist.NewNetTransport(cfg)
	}
	if err != nil {
		return nil, err
	}
	if unreachable == nil {
		unreachable = func(string) bool { return false }
	}
	open, cancel := context.WithCancel(context.Background())
	return &transport{inner, open, cancel, unreachable}, nil
}

func (t *transport) WriteToAddress(b []byte, a memberlist.Address) (time.Time, error) {
	if t.unreachable(a.Addr) {
		return time.Now(), nil
	}
	return t.NetTransport.WriteToAddress(b, a)
}

func (t *transport) DialAddressTimeout(a memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if t.unreachable(a.Addr) {
		return nil, fmt.Errorf("%s is unreachable", a.Addr)
	}
	dialer := net.Dialer{Timeout: min(timeout, dialTimeout)}
	conn, err := dialer.DialContext(t.open, "tcp", a.Addr)
	if err != nil {
		return nil, err
	}
	return &stream{conn, context.AfterFunc(t.open, func() { _ = conn.Close() })}, nil
}

func (t *transport) Shutdown() error {
	t.cancel()
	return t.NetTransport.Shutdown()
}

type stream struct {
	net.Conn
	release func() bool
}

func (s *stream) Close() error {
	s.release()
	return s.Conn.Close()
}

// canonical gives one spelling to an address. A zone would also send memberlist to DNS.
func canonical(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}
