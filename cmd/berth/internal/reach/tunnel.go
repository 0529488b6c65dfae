package reach

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// A tunnel is one connection to a pod's port through the API server. Unlike kubectl's, it opens no local port.
// It has no deadlines: closing it ends a read or write.
type tunnel struct {
	conn httpstream.Connection
	data httpstream.Stream
	// failure yields what the kubelet says went wrong, or nothing, once the tunnel has ended.
	failure <-chan string
}

func dialTunnel(ctx context.Context, config *rest.Config, endpoint *url.URL, port string) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context.
	done := make(chan result)
	go func() {
		conn, err := openTunnel(config, endpoint, port)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, errors.New("the port-forward timed out")
	}
}

func openTunnel(config *rest.Config, endpoint *url.URL, port string) (net.Conn, error) {
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(endpoint, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, endpoint)
	conn, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	stream := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return conn.CreateStream(headers)
	}
	problems, err := stream(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	_ = problems.Close() // This ends only our side, which has nothing to say.
	failure := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(problems, 4096))
		failure <- string(text)
		close(failure)
	}()
	data, err := stream(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &tunnel{conn, data, failure}, nil
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.data.Read(p)
	if err != nil {
		select {
		case text := <-t.failure:
			if text != "" {
				err = errors.New(text)
			}
		case <-time.After(200 * time.Millisecond):
		}
	}
	return n, err
}

func (t *tunnel) Write(p []byte) (int, error)    { return t.data.Write(p) }
func (t *tunnel) Close() error                   { return t.conn.Close() }
func (*tunnel) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*tunnel) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*tunnel) SetDeadline(time.Time) error      { return nil }
func (*tunnel) SetReadDeadline(time.Time) error  { return nil }
func (*tunnel) SetWriteDeadline(time.Time) error { return nil }
