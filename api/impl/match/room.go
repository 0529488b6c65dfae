package match

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

// GamePrefix goes before every key that a game sets, so that it cannot pose as another set in a selector.
const GamePrefix = "agones.dev/sdk-"

// The limits on what a run gathers, in bytes as its GameServer stores them. Together they leave about 500 KiB of
// etcd's 1.5 MiB to the rest of the object. A change is refused only if it adds to what is then past a limit, so a
// record that is too large can always shrink.
const (
	// MaxListBytes is for the values of all lists.
	MaxListBytes = 768 << 10
	// MaxMetadataBytes is for all of a run's labels and annotations, when an allocation adds to them.
	MaxMetadataBytes = 160 << 10
	// MaxGameLabels and MaxGameAnnotationBytes count only what the game has set, so that a matchmaker cannot use up
	// its share.
	MaxGameLabels          = 64
	MaxGameAnnotationBytes = 64 << 10
	// MaxAnnotationBytes is for the run's annotations and the GameServer's own. The API server takes 256 KiB.
	MaxAnnotationBytes = 240 << 10
)

// CheckRoom names the limit that applying a request would take s past, if any.
func CheckRoom(s *agentpb.Server, req *agentpb.AllocateRequest) error {
	if len(req.GetLabels())+len(req.GetAnnotations())+len(req.GetLists()) == 0 {
		return nil
	}
	after := &agentpb.Server{Directives: s.GetDirectives(), Labels: maps.Clone(s.GetLabels()), Annotations: maps.Clone(s.GetAnnotations())}
	if len(req.GetLists()) > 0 {
		after.Lists = proto.CloneOf(&agentpb.Server{Lists: s.GetLists()}).GetLists()
	}
	Apply(after, req)
	size := func(s *agentpb.Server) int {
		return metadataBytes(s.GetLabels(), "") + metadataBytes(s.GetAnnotations(), "")
	}
	err := cmp.Or(check("its labels and annotations", size(s), size(after), MaxMetadataBytes), checkAnnotations(s, after))
	if err == nil && len(req.GetLists()) > 0 {
		return CheckLists(s.GetSpec(), s.GetLists(), after.GetLists())
	}
	return err
}

// CheckGameMetadata names the limit that a game's change of a label or annotation breaks, if any.
func CheckGameMetadata(before, after *agentpb.Server) error {
	labels := 0
	for key := range after.GetLabels() {
		if strings.HasPrefix(key, GamePrefix) {
			labels++
		}
	}
	if labels > MaxGameLabels && len(after.GetLabels()) > len(before.GetLabels()) {
		return fmt.Errorf("a game may set at most %d labels", MaxGameLabels)
	}
	was, is := metadataBytes(before.GetAnnotations(), GamePrefix), metadataBytes(after.GetAnnotations(), GamePrefix)
	return cmp.Or(check("the game's annotations", was, is, MaxGameAnnotationBytes), checkAnnotations(before, after))
}

// CheckLists names the limit if a change of a run's lists breaks it.
func CheckLists(spec *agentpb.RunSpec, before, after map[string]*agentpb.List) error {
	fixed := templateBytes(spec)
	if size := fixed + listBytes(after); size > MaxListBytes {
		return check("the server's lists", fixed+listBytes(before), size, MaxListBytes)
	}
	return nil
}

// Trim empties the lists of a record that is past their limit. The caller must own s.
func Trim(s *agentpb.Server) {
	if templateBytes(s.GetSpec())+listBytes(s.GetLists()) > MaxListBytes {
		for _, list := range s.GetLists() {
			list.Values = nil
		}
	}
}

func checkAnnotations(before, after *agentpb.Server) error {
	size := func(s *agentpb.Server) int {
		return metadataBytes(merge(maps.Clone(s.GetDirectives().GetAnnotations()), s.GetAnnotations()), "")
	}
	return check("all of the GameServer's annotations", size(before), size(after), MaxAnnotationBytes)
}

func check(what string, before, after, limit int) error {
	if after <= limit || after <= before {
		return nil
	}
	return fmt.Errorf("%s would take %d bytes as stored, and the limit is %d KiB", what, after, limit>>10)
}

// metadataBytes measures the entries whose keys have a prefix. A key, which needs no escapes, is stored three times:
// with its value, in status.runLabels or status.runAnnotations, and in managedFields.
func metadataBytes(m map[string]string, prefix string) (size int) {
	for key, value := range m {
		if strings.HasPrefix(key, prefix) {
			size += 3*len(key) + len(quote(value)) + len(`"":,`+`"",`+`"f:":{},`)
		}
	}
	return size
}

// templateBytes measures the first values of the lists of a server that stands alone, which its spec holds too.
func templateBytes(spec *agentpb.RunSpec) int {
	if spec.GetSet() != "" {
		return 0
	}
	return listBytes(spec.GetLists())
}

// listBytes counts each value twice. A list is a set, so managedFields has the value's JSON again, within a JSON key.
func listBytes(lists map[string]*agentpb.List) (size int) {
	for _, list := range lists {
		for _, value := range list.GetValues() {
			if strings.ContainsFunc(value, mayBeEscaped) {
				text := quote(value)
				size += len(text) + len(quote(text)) + len(`,`+`v::{},`)
			} else {
				size += 2*len(value) + len(`"",`+`"v:\"\"":{},`)
			}
		}
	}
	return size
}

func mayBeEscaped(r rune) bool {
	return r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029\ufffd", r)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
