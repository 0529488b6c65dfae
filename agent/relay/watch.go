package relay

import (
	"bufio"
	"context"
	"encoding/binary"
	"hash/maphash"
	"io"
	"net/http"
	"strings"
)

// grpcPrefixBytes is the size of the flag and length that go before each gRPC message.
const grpcPrefixBytes = 5

// noCursor asks an agent for cursors on a watch that has none to go on from.
const noCursor = "none"

// watch sends whole messages from one agent after another, until ctx ends or send fails.
// If the agent refuses the watch before its first message, watch returns that answer.
func (r *Relay) watch(ctx context.Context, c call, send func([]byte) error) (refusal *reply) {
	next := nextLine
	if c.grpc {
		next = nextFrame
	}
	seed, last, started := maphash.MakeSeed(), uint64(0), false
	// cursor is the agent's note on the last message that the game got. From it the next agent tells what the game has missed.
	cursor := noCursor
	// A later try goes without this, and so gets the allocations that a new agent made before the relay found it.
	first := "Berth-Watch: new\r\n"
	retry(ctx, func() error {
		c.headers, first = first+"Berth-Cursor: "+cursor+"\r\n", ""
		return r.exchange(ctx, c, func(resp *http.Response) error {
			if resp.StatusCode != http.StatusOK || resp.Header.Get("Grpc-Status") != "" {
				var answer reply
				if started || answer.read(resp) != nil {
					return errUnavailable
				}
				refusal = &answer
				return nil
			}
			for stream := bufio.NewReaderSize(resp.Body, 1024); ; {
				at, err := nextCursor(resp, stream)
				if err != nil {
					return err
				}
				message, err := next(stream)
				if err != nil {
					return err
				}
				cursor = at
				// An agent that has no cursor begins with the present value, which the game may have already.
				if sum := maphash.Bytes(seed, message); !started || sum != last {
					if send(message) != nil {
						return nil // The game has gone.
					}
					last, started = sum, true
				}
			}
		})
	})
	return refusal
}

// nextCursor reads the line before a message. An agent of an earlier version sends none, and its messages put the last
// cursor out of date.
func nextCursor(resp *http.Response, stream *bufio.Reader) (string, error) {
	if resp.Header.Get("Berth-Cursor") == "" {
		return noCursor, nil
	}
	line, err := stream.ReadString('\n')
	return strings.TrimSpace(line), err
}

func nextLine(stream *bufio.Reader) ([]byte, error) { return stream.ReadBytes('\n') }

func nextFrame(stream *bufio.Reader) ([]byte, error) {
	prefix, err := stream.Peek(grpcPrefixBytes)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, grpcPrefixBytes+int(binary.BigEndian.Uint32(prefix[1:])))
	_, err = io.ReadFull(stream, frame)
	return frame, err
}

// watchStream serves the watch as gRPC messages or as lines of JSON.
func (r *Relay) watchStream(w http.ResponseWriter, req *http.Request, c call) {
	w.Header().Set("Content-Type", "application/json")
	if c.grpc {
		w.Header().Set("Content-Type", grpcContentType)
	}
	refusal := r.watch(req.Context(), c, func(message []byte) error {
		if _, err := w.Write(message); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
	if refusal == nil {
		abort()
	}
	refusal.write(w)
}
