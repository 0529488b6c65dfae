package mesh

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Role says what a member is.
type Role uint8

// The values are part of the wire format.
const (
	RoleAgent       Role = 1
	RoleCoordinator Role = 2
)

func (r Role) String() string {
	switch r {
	case RoleAgent:
		return "agent"
	case RoleCoordinator:
		return "coordinator"
	}
	return fmt.Sprintf("role-%d", uint8(r))
}

// MarshalText makes a role read as its name in JSON.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reverses MarshalText.
func (r *Role) UnmarshalText(text []byte) error {
	for i := range 256 {
		if Role(i).String() == string(text) {
			*r = Role(i)
			return nil
		}
	}
	return fmt.Errorf("unknown role %q", text)
}

// Counts is a node's whole report. Seq is the publisher's own number and starts again with its
// process. Publishers count from 1, so that 0 means "not reported yet" and not "empty".
type Counts struct {
	Seq       uint64 `json:"seq"`
	Servers   uint32 `json:"servers"`
	Ready     uint32 `json:"ready"`
	Allocated uint32 `json:"allocated"`
	FreePorts uint32 `json:"freePorts"`
}

// A later format may only append fields, so that any version can read any other's prefix.
const (
	metaVersion = 1
	metaSize    = 28
)

type meta struct {
	role    Role
	rpcPort uint16
	counts  Counts
}

func (m meta) encode() []byte {
	b := append(make([]byte, 0, metaSize), metaVersion, byte(m.role))
	b = binary.BigEndian.AppendUint16(b, m.rpcPort)
	b = binary.BigEndian.AppendUint64(b, m.counts.Seq)
	for _, n := range [...]uint32{m.counts.Servers, m.counts.Ready, m.counts.Allocated, m.counts.FreePorts} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return b
}

func decodeMeta(b []byte) (meta, error) {
	if len(b) < metaSize {
		return meta{}, fmt.Errorf("metadata has %d bytes, want at least %d", len(b), metaSize)
	}
	if b[0] == 0 {
		return meta{}, errors.New("metadata has no format version")
	}
	be := binary.BigEndian
	return meta{role: Role(b[1]), rpcPort: be.Uint16(b[2:]), counts: Counts{
		Seq:       be.Uint64(b[4:]),
		Servers:   be.Uint32(b[12:]),
		Ready:     be.Uint32(b[16:]),
		Allocated: be.Uint32(b[20:]),
		FreePorts: be.Uint32(b[24:]),
	}}, nil
}
