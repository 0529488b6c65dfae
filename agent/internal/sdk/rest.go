package sdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/agones/sdk/alpha"
	"berth.dev/berth/api/agones/sdk/beta"
)

// restMethods is keyed by verb and path, with * for the name of a counter, list or player.
var restMethods = map[string]method{
	"POST /ready":                       unary(call.ready),
	"POST /allocate":                    unary(call.allocate),
	"POST /shutdown":                    unary(call.shutdown),
	"POST /reserve":                     unary(call.reserve),
	"POST /health":                      unary(call.ping),
	"POST /silence":                     unary(silence(true)),
	"POST /unheard":                     unary(silence(false)),
	"POST /disconnected":                unary(call.disconnected),
	"GET /gameserver":                   unary(call.getGameServer),
	"PUT /metadata/label":               unary(call.setLabel),
	"PUT /metadata/annotation":          unary(call.setAnnotation),
	"GET /v1beta1/counters/*":           unary(call.getCounter),
	"PATCH /v1beta1/counters/*":         unary(call.updateCounter),
	"GET /v1beta1/lists/*":              unary(call.getList),
	"PATCH /v1beta1/lists/*":            unary(call.updateList),
	"POST /v1beta1/lists/*:addValue":    unary(call.addListValue),
	"POST /v1beta1/lists/*:removeValue": unary(call.removeListValue),

	"POST /alpha/player/connect":    unary(call.playerConnect),
	"POST /alpha/player/disconnect": unary(call.playerDisconnect),
	"PUT /alpha/player/capacity":    unary(call.setPlayerCapacity),
	"GET /alpha/player/capacity":    unary(call.getPlayerCapacity),
	"GET /alpha/player/count":       unary(call.getPlayerCount),
	"GET /alpha/player/connected/*": unary(call.isPlayerConnected),
	"GET /alpha/player/connected":   unary(call.getConnectedPlayers),
}

// serveREST returns an error only if it has written nothing.
func serveREST(c call, w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r.Body)
	if err != nil {
		return err
	}
	pattern, name := route(r.URL)
	m, ok := restMethods[r.Method+" "+pattern]
	switch {
	case r.Method == http.MethodGet && pattern == "/watch/gameserver":
		return restWatch(c, w, r)
	case !ok:
		for key := range restMethods {
			if _, path, _ := strings.Cut(key, " "); path == pattern {
				return status.Errorf(codes.Unimplemented, "%s does not take %.20s", pattern, r.Method)
			}
		}
		return status.Errorf(codes.NotFound, "the SDK has no %.20s %.100q", r.Method, r.URL.Path)
	}
	reply, err := m(c, func(into proto.Message) error { return decodeREST(into, name, body, r.URL.Query()) })
	if err != nil {
		return err
	}
	data, err := encodeJSON(reply)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data)
	return nil
}

// route takes the name of a counter, list or player out of a path.
func route(u *url.URL) (pattern, name string) {
	if id, ok := strings.CutPrefix(u.Path, "/alpha/player/connected/"); ok {
		return "/alpha/player/connected/*", strings.ToValidUTF8(id, "\uFFFD")
	}
	for _, prefix := range []string{"/v1beta1/counters/", "/v1beta1/lists/"} {
		if rest, ok := strings.CutPrefix(u.Path, prefix); ok {
			rest = strings.ToValidUTF8(rest, "\uFFFD")
			for _, action := range []string{":addValue", ":removeValue"} {
				if name, ok := strings.CutSuffix(rest, action); ok {
					return prefix + "*" + action, name
				}
			}
			return prefix + "*", rest
		}
	}
	return u.Path, ""
}

// decodeREST builds a request from the body, and then from the name in the path, which wins.
func decodeREST(into proto.Message, name string, body []byte, query url.Values) error {
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) == 0 {
		body = []byte("{}")
	}
	switch request := into.(type) {
	case *beta.UpdateCounterRequest:
		request.CounterUpdateRequest = &beta.CounterUpdateRequest{}
		into = request.CounterUpdateRequest
	case *beta.UpdateListRequest:
		request.List, request.UpdateMask = &beta.List{}, listMask(body, query)
		into = request.List
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, into); err != nil {
		return err
	}
	if field := into.ProtoReflect().Descriptor().Fields().ByName("name"); field != nil {
		into.ProtoReflect().Set(field, protoreflect.ValueOfString(name))
	}
	if player, ok := into.(*alpha.PlayerID); ok {
		player.PlayerID = cmp.Or(name, player.PlayerID)
	}
	return nil
}

// listMask is the mask in the query, or else the fields that the body has. It is nil if there are none.
func listMask(body []byte, query url.Values) *fieldmaskpb.FieldMask {
	if paths := cmp.Or(query.Get("updateMask"), query.Get("update_mask")); paths != "" {
		return &fieldmaskpb.FieldMask{Paths: strings.Split(paths, ",")}
	}
	var fields map[string]json.RawMessage
	// A body that is not an object is reported when it is decoded.
	_ = json.Unmarshal(body, &fields)
	var mask *fieldmaskpb.FieldMask
	for _, path := range []string{"capacity", "values"} {
		if _, ok := fields[path]; ok {
			mask = &fieldmaskpb.FieldMask{Paths: append(mask.GetPaths(), path)}
		}
	}
	return mask
}

// encodeJSON takes out the spaces that protojson varies from build to build.
func encodeJSON(m proto.Message) ([]byte, error) {
	var compact bytes.Buffer
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(m)
	if err == nil {
		err = json.Compact(&compact, data)
	}
	if err != nil {
		return nil, status.Errorf(codes.Internal, "encode the reply: %v", err)
	}
	return compact.Bytes(), nil
}

func restWatch(c call, w http.ResponseWriter, r *http.Request) error {
	changed, err := c.watchers.add()
	if err != nil {
		return err
	}
	defer c.watchers.remove(changed)
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		w.Header().Set("Content-Type", "application/json")
		c.stream(w, r, changed, func(view *sdkpb.GameServer) error {
			return sendResult(view, func(data []byte) error { return writeNow(w, append(data, '\n')) })
		})
		return nil
	}
	// Game engines send any origin, and no browser can reach this socket.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has replied.
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := conn.CloseRead(r.Context())
	c.follow(ctx, r.Header, changed, func(view *sdkpb.GameServer, _ cursor) error {
		return sendResult(view, func(data []byte) error { return conn.Write(ctx, websocket.MessageText, data) })
	})
	return nil
}

func sendResult(view *sdkpb.GameServer, send func([]byte) error) error {
	data, err := encodeJSON(view)
	if err != nil {
		return err
	}
	return send(slices.Concat([]byte(`{"result":`), data, []byte("}")))
}

var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.OutOfRange:         http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.AlreadyExists:      http.StatusConflict,
	codes.Aborted:            http.StatusConflict,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Unimplemented:      http.StatusNotImplemented,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func failREST(w http.ResponseWriter, st *status.Status) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(httpStatuses[st.Code()], http.StatusInternalServerError))
	_ = json.NewEncoder(w).Encode(map[string]any{"code": int(st.Code()), "message": st.Message(), "details": []any{}})
}
