package frontend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"berth.dev/berth/api/agones/allocation"
)

// decodeJSON reads a REST body. As in Agones, an empty one is an empty request and unknown fields are ignored.
func decodeJSON(data []byte) (*allocation.AllocationRequest, error) {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		var err error // Windows PowerShell saves files as UTF-16
		if data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return nil, invalid("body", "is not valid UTF-16: %v", err)
		}
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	in := &allocation.AllocationRequest{}
	if len(bytes.TrimSpace(data)) == 0 || protojson.Unmarshal(data, in) == nil {
		return in, nil
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, in); err != nil {
		return nil, invalid("body", "is not an allocation request in JSON: %.300s", err)
	}
	// DiscardUnknown also reads an unknown name in an enum as its default, which would turn "Allocated" into READY.
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, invalid("body", "is not valid JSON: %.300s", err)
	}
	if err := checkEnums(tree, in.ProtoReflect().Descriptor(), ""); err != nil {
		return nil, err
	}
	return in, nil
}

// checkEnums skips maps, since none of the request's holds an enum.
func checkEnums(tree any, message protoreflect.MessageDescriptor, prefix string) error {
	object, _ := tree.(map[string]any)
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		value := object[string(field.Name())]
		if value == nil || field.IsMap() {
			continue
		}
		path := prefix + string(field.Name())
		var err error
		switch {
		case field.Enum() != nil:
			err = checkEnum(value, field.Enum().Values(), path)
		case field.Message() == nil:
		case field.IsList():
			items, _ := value.([]any)
			for j := 0; j < len(items) && err == nil; j++ {
				err = checkEnums(items[j], field.Message(), fmt.Sprintf("%s[%d].", path, j))
			}
		default:
			err = checkEnums(value, field.Message(), path+".")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkEnum lets the default pass in any spelling, because Agones then does what was meant.
func checkEnum(value any, known protoreflect.EnumValueDescriptors, path string) error {
	name, _ := value.(string)
	if name == "" || known.ByName(protoreflect.Name(name)) != nil || strings.EqualFold(name, string(known.Get(0).Name())) {
		return nil
	}
	names := make([]string, known.Len())
	for i := range names {
		names[i] = string(known.Get(i).Name())
	}
	return invalid(path, "is %.64q, and must be one of %s", name, strings.Join(names, ", "))
}
