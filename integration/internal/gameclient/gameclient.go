// Package gameclient is a player of the demo game.
package gameclient

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTimeout = 30 * time.Second
	udpResend      = 500 * time.Millisecond
	retryPause     = 100 * time.Millisecond
)

// A Reply is one answer.
type Reply struct {
	Name     string // the GameServer's name
	Instance string // differs for every process
	Text     string
}

// A Client makes a new connection for each try. A call whose context has no deadline gets 30 seconds.
type Client struct {
	// Dial is usually a cluster's Hub().Dial. The default dials from this process's own network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Network is "udp", the default, or "tcp".
	Network string
	// Address is IP:port.
	Address string
}

// Send repeats a request until the game answers, so the game may get it more than once.
func (c Client) Send(ctx context.Context, request string) (Reply, error) {
	return c.until(ctx, request, func(Reply) error { return nil })
}

// Expect repeats a request until the answer's text is want.
func (c Client) Expect(ctx context.Context, request, want string) (Reply, error) {
	return c.until(ctx, request, func(r Reply) error {
		if r.Text != want {
			return fmt.Errorf("%s answered %q, not %q", r.Name, r.Text, want)
		}
		return nil
	})
}

func (c Client) until(ctx context.Context, request string, check func(Reply) error) (Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	var cause error
	for {
		reply, err := c.try(ctx, request)
		if err == nil {
			err = check(reply)
		}
		if err == nil {
			return reply, nil
		}
		if cause == nil || ctx.Err() == nil { // a try that was cut short says less
			cause = err
		}
		select {
		case <-ctx.Done():
			return Reply{}, fmt.Errorf("send %q to %s: %w: %w", request, c.Address, ctx.Err(), cause)
		case <-time.After(retryPause):
		}
	}
}

// try resends over UDP on one socket, so that a slow answer still counts. It gives up after a few
// seconds, because the socket's flow may have been tracked before the host port was mapped.
func (c Client) try(ctx context.Context, request string) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	dial, network := c.Dial, cmp.Or(c.Network, "udp")
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, c.Address)
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if network == "tcp" {
		return Exchange(conn, request, defaultTimeout)
	}
	for {
		if reply, err := Exchange(conn, request, udpResend); !errors.Is(err, os.ErrDeadlineExceeded) {
			return reply, err
		}
	}
}

// Exchange sends one request on a connection that the caller keeps, and waits for one answer.
func Exchange(conn net.Conn, request string, timeout time.Duration) (Reply, error) {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return Reply{}, err
	}
	if _, err := conn.Write([]byte(request + "\n")); err != nil {
		return Reply{}, err
	}
	line, err := bufio.NewReaderSize(conn, bufio.MaxScanTokenSize).ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3); len(parts) == 3 {
		if text, err := strconv.Unquote(`"` + parts[2] + `"`); err == nil {
			return Reply{parts[0], parts[1], text}, nil
		}
	}
	return Reply{}, fmt.Errorf("%q is not the demo game's answer", line)
}
