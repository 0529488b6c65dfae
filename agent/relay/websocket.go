package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
)

// This is the part of RFC 6455 that a server needs which only ever sends.
const (
	acceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

	opText  = 0x1
	opClose = 0x8
	opPing  = 0x9
	opPong  = 0xA

	maxControlBytes    = 125
	closeTryAgainLater = 1013
)

func (r *Relay) watchWebSocket(w http.ResponseWriter, req *http.Request, c call) {
	key := req.Header.Get("Sec-WebSocket-Key")
	if key == "" || req.Header.Get("Sec-WebSocket-Version") != "13" {
		w.Header().Set("Sec-WebSocket-Version", "13")
		http.Error(w, "a WebSocket needs Sec-WebSocket-Key, and Sec-WebSocket-Version 13", http.StatusBadRequest)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		abort()
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	sum := sha1.Sum([]byte(key + acceptSuffix))
	head := "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
	// Some clients fail unless one of the subprotocols that they offer is chosen.
	if offered, _, _ := strings.Cut(req.Header.Get("Sec-WebSocket-Protocol"), ","); offered != "" {
		head += "Sec-WebSocket-Protocol: " + offered + "\r\n"
	}
	if _, err := fmt.Fprintf(conn, "%sSec-WebSocket-Accept: %s\r\n\r\n", head, base64.StdEncoding.EncodeToString(sum[:])); err != nil {
		return
	}
	reader.Go(func() {
		defer cancel()
		answerControlFrames(conn, buffered.Reader)
	})
	refusal := r.watch(ctx, c, func(line []byte) error { return writeFrame(conn, opText, bytes.TrimSuffix(line, []byte("\n"))) })
	if refusal != nil {
		_ = writeFrame(conn, opClose, append(binary.BigEndian.AppendUint16(nil, closeTryAgainLater), "the agent refused the watch: too many are open"...))
	}
}

// writeFrame uses a single write, which a net.Conn does not mix with another goroutine's.
func writeFrame(conn net.Conn, op byte, payload []byte) error {
	frame := []byte{0x80 | op}
	switch size := len(payload); {
	case size <= maxControlBytes:
		frame = append(frame, byte(size))
	case size <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, 126), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, 127), uint64(size))
	}
	_, err := conn.Write(append(frame, payload...))
	return err
}

// answerControlFrames discards what the game sends but for pings, and returns when the game closes or breaks the protocol.
func answerControlFrames(conn net.Conn, in *bufio.Reader) {
	for {
		var head [2]byte
		if _, err := io.ReadFull(in, head[:]); err != nil || head[1]&0x80 == 0 {
			return
		}
		op, size := head[0]&0x0F, uint64(head[1]&0x7F)
		if size > maxControlBytes {
			var wide [8]byte
			digits := wide[:]
			if size == 126 {
				digits = wide[6:]
			}
			if _, err := io.ReadFull(in, digits); err != nil {
				return
			}
			size = binary.BigEndian.Uint64(wide[:])
		}
		var mask [4]byte
		if _, err := io.ReadFull(in, mask[:]); err != nil || size > maxRequestBytes || op >= opClose && size > maxControlBytes {
			return
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(in, payload); err != nil {
			return
		}
		for i := range payload {
			payload[i] ^= mask[i%4]
		}
		switch op {
		case opPing:
			_ = writeFrame(conn, opPong, payload)
		case opClose:
			_ = writeFrame(conn, opClose, payload)
			return
		}
	}
}
