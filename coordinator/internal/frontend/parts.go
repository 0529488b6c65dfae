package frontend

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/peerpb"
)

// Two bytes of a request can decode to an object of over a hundred, so a request's parts are counted first.
const (
	countAboveBytes = 4 << 10
	// maxObjects is more than the limits on selectors and their conditions allow.
	maxObjects = 1 << 15
	maxFields  = 1 << 17
	// These two are roughly what a decoded part takes.
	objectBytes, fieldBytes = 128, 16
)

// parts counts the objects in a request, and its fields and items at every depth.
type parts struct {
	objects, fields int
	// odd is set by a field that the decoder may not understand.
	odd bool
}

func (p *parts) check() error {
	if p.objects > maxObjects || p.fields > maxFields {
		return invalid("request", "has %d objects and %d values, and the limits are %d and %d", p.objects, p.fields, maxObjects, maxFields)
	}
	return nil
}

// CheckParts refuses a request in JSON that would take too much memory to decode.
func CheckParts(data []byte) error {
	var p parts
	if len(data) > countAboveBytes {
		p.addJSON(data)
	}
	return p.check()
}

// addProto stops at a fault, as the decoder will. No message of ours contains itself, which bounds the depth.
func (p *parts) addProto(data []byte, m protoreflect.MessageDescriptor) {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeField(data)
		if n < 0 {
			return
		}
		p.fields++
		if field := m.Fields().ByNumber(number); field == nil || !usualWire(field.Kind(), kind) {
			p.odd = true
		} else if field.Message() != nil {
			_, _, tag := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tag:])
			p.objects++
			p.addProto(inner, field.Message())
		}
		data = data[n:]
	}
}

func usualWire(kind protoreflect.Kind, wire protowire.Type) bool {
	switch kind {
	case protoreflect.MessageKind, protoreflect.StringKind, protoreflect.BytesKind:
		return wire == protowire.BytesType
	case protoreflect.BoolKind, protoreflect.EnumKind, protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return wire == protowire.VarintType
	default:
		return false
	}
}

func (p *parts) addJSON(data []byte) {
	for i, quoted := 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && c == '{':
			p.objects++
		case !quoted && c == ',':
			p.fields++
		}
	}
}

// received is what checkingCodec decodes into. It carries the refusal, since grpc-go makes a codec's error Internal.
type received struct {
	message proto.Message
	bytes   int64 // of memory, roughly
	refusal error
}

// checkingCodec decodes only a message that is within the limits, and refuses a request that was not understood.
type checkingCodec struct{ encoding.CodecV2 }

func (checkingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	got := into.(*received)
	if data.Len() > MaxRequestBytes {
		got.refusal = errTooLarge
		return nil
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	var p parts
	p.addProto(buffer.ReadOnlyData(), got.message.ProtoReflect().Descriptor())
	if got.refusal = p.check(); got.refusal != nil {
		return nil //nolint:nilerr // the handler returns the refusal
	}
	got.bytes = int64(buffer.Len() + p.objects*objectBytes + p.fields*fieldBytes)
	if err := proto.Unmarshal(buffer.ReadOnlyData(), got.message); err != nil || !p.odd {
		return err
	}
	switch m := got.message.(type) {
	case *allocation.AllocationRequest:
		got.refusal = checkKnown(m.ProtoReflect())
	case *peerpb.Try: // which a later version may add to
		got.refusal = checkKnown(m.GetRequest().ProtoReflect())
	}
	return nil
}
