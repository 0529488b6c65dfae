package sdk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/agones/sdk/alpha"
	"berth.dev/berth/api/agones/sdk/beta"
)

// The framing is done here, not by grpc.Server, because that insists on HTTP/2. A relay sends the same frames
// over HTTP/1.1, so that between calls a run costs the agent a listener and its watches, and no HTTP/2 session.

const grpcContentType = "application/grpc"

// method is a unary call, whatever its encoding. decode fills in the request.
type method func(c call, decode func(proto.Message) error) (proto.Message, error)

func unary[Request any, P interface {
	*Request
	proto.Message
}, Reply proto.Message](f func(call, P) (Reply, error)) method {
	return func(c call, decode func(proto.Message) error) (proto.Message, error) {
		request := P(new(Request))
		if err := decode(request); err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the request is not a valid %s: %.200v", request.ProtoReflect().Descriptor().Name(), err)
		}
		return f(c, request)
	}
}

var grpcMethods = map[string]method{
	sdkpb.SDK_Ready_FullMethodName:          unary(call.ready),
	sdkpb.SDK_Allocate_FullMethodName:       unary(call.allocate),
	sdkpb.SDK_Shutdown_FullMethodName:       unary(call.shutdown),
	sdkpb.SDK_Reserve_FullMethodName:        unary(call.reserve),
	sdkpb.SDK_GetGameServer_FullMethodName:  unary(call.getGameServer),
	sdkpb.SDK_SetLabel_FullMethodName:       unary(call.setLabel),
	sdkpb.SDK_SetAnnotation_FullMethodName:  unary(call.setAnnotation),
	beta.SDK_GetCounter_FullMethodName:      unary(call.getCounter),
	beta.SDK_UpdateCounter_FullMethodName:   unary(call.updateCounter),
	beta.SDK_GetList_FullMethodName:         unary(call.getList),
	beta.SDK_UpdateList_FullMethodName:      unary(call.updateList),
	beta.SDK_AddListValue_FullMethodName:    unary(call.addListValue),
	beta.SDK_RemoveListValue_FullMethodName: unary(call.removeListValue),

	alpha.SDK_PlayerConnect_FullMethodName:       unary(call.playerConnect),
	alpha.SDK_PlayerDisconnect_FullMethodName:    unary(call.playerDisconnect),
	alpha.SDK_SetPlayerCapacity_FullMethodName:   unary(call.setPlayerCapacity),
	alpha.SDK_GetPlayerCapacity_FullMethodName:   unary(call.getPlayerCapacity),
	alpha.SDK_GetPlayerCount_FullMethodName:      unary(call.getPlayerCount),
	alpha.SDK_IsPlayerConnected_FullMethodName:   unary(call.isPlayerConnected),
	alpha.SDK_GetConnectedPlayers_FullMethodName: unary(call.getConnectedPlayers),
}

// serveGRPC returns an error only if it has written nothing.
func serveGRPC(c call, w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == sdkpb.SDK_Health_FullMethodName {
		return grpcHealth(c, w, r)
	}
	body, err := readBody(r.Body)
	if err != nil {
		return err
	}
	m, ok := grpcMethods[r.URL.Path]
	switch {
	case r.URL.Path == sdkpb.SDK_WatchGameServer_FullMethodName:
		return grpcWatch(c, w, r)
	case !ok:
		return status.Errorf(codes.Unimplemented, "unknown method %.100q", r.URL.Path)
	}
	request, err := readFrame(bytes.NewReader(body))
	if errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "the call has no request message")
	} else if err != nil {
		return err
	}
	reply, err := m(c, func(into proto.Message) error { return proto.Unmarshal(request, into) })
	if err != nil {
		return err
	}
	endGRPC(w, writeFrame(w, reply))
	return nil
}

func grpcHealth(c call, w http.ResponseWriter, r *http.Request) error {
	for {
		if _, err := readFrame(r.Body); errors.Is(err, io.EOF) {
			endGRPC(w, writeFrame(w, &sdkpb.Empty{}))
			return nil
		} else if err != nil {
			return err
		}
		c.backend.Ping(c.run)
		if err := c.wait(r.Context()); err != nil {
			return err
		}
	}
}

func grpcWatch(c call, w http.ResponseWriter, r *http.Request) error {
	changed, err := c.watchers.add()
	if err != nil {
		return err
	}
	defer c.watchers.remove(changed)
	w.Header().Set("Content-Type", grpcContentType)
	c.stream(w, r, changed, func(view *sdkpb.GameServer) error { return writeFrame(w, view) })
	endGRPC(w, status.Error(codes.Unavailable, "the watch was interrupted"))
	return nil
}

// readFrame returns io.EOF at the clean end of a stream, and otherwise a status.
func readFrame(r io.Reader) ([]byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); errors.Is(err, io.EOF) {
		return nil, io.EOF
	} else if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "read a message: %v", err)
	}
	if head[0] != 0 {
		return nil, status.Error(codes.Unimplemented, "compressed messages are not supported")
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > maxRequestBytes {
		return nil, errTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "read a message: %v", err)
	}
	return data, nil
}

// writeFrame marshals deterministically, so that a relay can tell a resumed watch's first message from news.
func writeFrame(w http.ResponseWriter, m proto.Message) error {
	w.Header().Set("Content-Type", grpcContentType)
	frame, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(make([]byte, 5), m)
	if err != nil {
		return status.Errorf(codes.Internal, "encode the reply: %v", err)
	}
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-5))
	return writeNow(w, frame)
}

func writeNow(w http.ResponseWriter, data []byte) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

func endGRPC(w http.ResponseWriter, err error) {
	setStatus(w.Header(), http.TrailerPrefix, status.Convert(err))
}

func failGRPC(w http.ResponseWriter, st *status.Status) {
	w.Header().Set("Content-Type", grpcContentType)
	setStatus(w.Header(), "", st)
}

func setStatus(h http.Header, prefix string, st *status.Status) {
	h.Set(prefix+"Grpc-Status", strconv.Itoa(int(st.Code())))
	if st.Message() != "" {
		// Some SDKs show the message undecoded, so only what must be escaped is.
		var text strings.Builder
		for _, r := range st.Message() {
			if r < ' ' || r > '~' || r == '%' {
				text.WriteString(url.PathEscape(string(r)))
			} else {
				text.WriteRune(r)
			}
		}
		h.Set(prefix+"Grpc-Message", text.String())
	}
}
