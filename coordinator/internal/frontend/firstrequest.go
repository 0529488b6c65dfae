package frontend

import (
	"bytes"
	"errors"
	"io"
	"net"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// maxOpeningBytes bounds what a client may send before its first request's headers are complete.
	maxOpeningBytes = 2 * maxHeaderBytes
	// These three are fixed by HTTP/2.
	frameHeaderBytes = 9
	firstFrameBytes  = 16 << 10
	firstTableBytes  = 4096
)

// firstRequest returns the content type of an HTTP/2 connection's first request, and the connection as a server
// expects to find it: with nothing read yet.
//
// A gRPC client sends no request until the server has sent its settings, and may then stay idle for long. So this opens
// the connection in the server's place, and answers pings. The server later sends settings of its own, which HTTP/2 allows.
func firstRequest(c net.Conn) (contentType string, rewound net.Conn, err error) {
	var seen bytes.Buffer
	in := io.TeeReader(c, &seen)
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(in, preface); err != nil {
		return "", nil, err
	}
	if string(preface) != http2.ClientPreface {
		return "", nil, errors.New("the client chose HTTP/2 and speaks something else")
	}
	seen.Reset()
	framer := http2.NewFramer(c, readerFunc(func(p []byte) (int, error) {
		if seen.Len() > maxOpeningBytes {
			return 0, errors.New("the client sends much and no request")
		}
		return in.Read(p)
	}))
	framer.SetMaxReadFrameSize(firstFrameBytes)
	framer.ReadMetaHeaders, framer.MaxHeaderListSize = hpack.NewDecoder(firstTableBytes, nil), maxHeaderBytes
	err = framer.WriteSettings()
	for acknowledged := false; err == nil; {
		start := seen.Len()
		var frame http2.Frame
		if frame, err = framer.ReadFrame(); err != nil {
			break
		}
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if !frame.IsAck() && !acknowledged {
				acknowledged, err = true, framer.WriteSettingsAck()
			}
		case *http2.PingFrame:
			if seen.Truncate(start); !frame.IsAck() {
				err = framer.WritePing(true, frame.Data)
			}
		case *http2.MetaHeadersFrame:
			for _, field := range frame.RegularFields() {
				if field.Name == "content-type" {
					contentType = field.Value
				}
			}
			opened := &openedConn{Conn: c}
			opened.pending = append(preface, opened.in.filter(seen.Bytes())...)
			return contentType, opened, nil
		}
	}
	return "", nil, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// openedConn replays what firstRequest read. It hides the client's acknowledgement of settings that the server never
// sent, and the server's of those that are already acknowledged: HTTP/2 peers take either for a protocol error.
type openedConn struct {
	net.Conn
	pending []byte // read and filtered, for the server to take
	in, out ackDropper
}

func (c *openedConn) Read(p []byte) (int, error) {
	for len(c.pending) == 0 {
		c.pending = nil
		n, err := c.Conn.Read(p)
		if c.in.done || n == 0 {
			return n, err
		}
		c.pending = c.in.filter(p[:n]) // TLS gives any error again
	}
	n := copy(p, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}

func (c *openedConn) Write(p []byte) (int, error) {
	if c.out.done {
		return c.Conn.Write(p)
	}
	if _, err := c.Conn.Write(c.out.filter(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// ackDropper removes the first acknowledgement of settings from a stream of frames, however that is cut up.
type ackDropper struct {
	header []byte // the part of a frame's header that has come
	skip   int    // the bytes of a frame's payload that are yet to come
	done   bool
}

// filter returns a copy of the bytes that pass.
func (d *ackDropper) filter(p []byte) (passed []byte) {
	for len(p) > 0 && !d.done {
		if n := min(d.skip, len(p)); n > 0 {
			passed, p, d.skip = append(passed, p[:n]...), p[n:], d.skip-n
			continue
		}
		n := min(frameHeaderBytes-len(d.header), len(p))
		d.header, p = append(d.header, p[:n]...), p[n:]
		if len(d.header) < frameHeaderBytes {
			break
		}
		frame, _ := http2.ReadFrameHeader(bytes.NewReader(d.header)) // it fails only for a lack of bytes
		if d.done = frame.Type == http2.FrameSettings && frame.Flags.Has(http2.FlagSettingsAck) && frame.Length == 0; !d.done {
			passed = append(passed, d.header...)
		}
		d.header, d.skip = d.header[:0], int(frame.Length)
	}
	return append(passed, p...)
}
