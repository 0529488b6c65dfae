package agentpb

import (
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// filled has a value in every field, and a field of a later version.
func filled(t *testing.T) *Server {
	s := &Server{}
	m := s.ProtoReflect()
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		switch {
		case field.IsMap():
			items := m.Mutable(field).Map()
			items.Set(protoreflect.ValueOfString("key").MapKey(), items.NewValue())
		case field.IsList():
			items := m.Mutable(field).List()
			items.Append(items.NewElement())
		case field.Message() != nil:
			m.Mutable(field)
		default:
			m.Set(field, protoreflect.ValueOf(map[protoreflect.Kind]any{
				protoreflect.StringKind: "text", protoreflect.BoolKind: true, protoreflect.Int32Kind: int32(1), protoreflect.Int64Kind: int64(1), protoreflect.Uint64Kind: uint64(1),
			}[field.Kind()]))
		}
		if !m.Has(field) {
			t.Fatalf("%s is not filled", field.Name())
		}
	}
	m.SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	return s
}

func TestACopyLosesNoField(t *testing.T) {
	s := filled(t)
	brief := s.Brief()
	if brief.GetSpec() != nil || brief.GetDirectives() != nil {
		t.Errorf("a brief record is %v", brief)
	}
	if brief.Complete(s); !proto.Equal(brief, s) {
		t.Errorf("add the missing field to Brief: got %v, want %v", brief, s)
	}
	next := s.Next()
	if !proto.Equal(next, s) {
		t.Errorf("got %v, want %v", next, s)
	}
	next.Labels["key"], next.Counters["key"].Count, next.Allocation.Id = "edited", 1, "edited"
	if !proto.Equal(s, filled(t)) {
		t.Errorf("editing the copy made the original %v", s)
	}
}

func TestAWholeRecordIsNotCompleted(t *testing.T) {
	s := &Server{Spec: &RunSpec{Run: "another"}}
	if s.Complete(filled(t)); s.GetSpec().GetRun() != "another" || s.GetDirectives() != nil {
		t.Errorf("got %v", s)
	}
}
