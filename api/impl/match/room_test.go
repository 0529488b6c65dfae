package match

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

func TestListsAreMeasuredAsStored(t *testing.T) {
	for _, value := range []string{"", "plain", "玩家", `a"b\c`, "<&>", "\x00\n", "\u2028", "\x7f"} {
		stored, _ := json.Marshal([]string{value})
		managed, _ := json.Marshal(map[string]struct{}{"v:" + string(stored[1:len(stored)-1]): {}})
		// Each has two brackets, where an entry among others has one comma.
		if got, want := listBytes(map[string]*agentpb.List{"l": {Values: []string{value}}}), len(stored)+len(managed)-2; got != want {
			t.Errorf("%q counts as %d bytes, and takes %d", value, got, want)
		}
	}
}

func filled(n int, text string) *agentpb.List {
	list := &agentpb.List{Capacity: MaxListCapacity}
	for i := range n {
		list.Values = append(list.Values, fmt.Sprint(i, strings.Repeat(text, 125)))
	}
	return list
}

func TestCheckRoom(t *testing.T) {
	type lists = map[string]*agentpb.List
	type actions = map[string]*agentpb.ListAction
	text := func(key, char string, n int) map[string]string {
		return map[string]string{key: strings.Repeat(char, n<<10)}
	}
	inSet, tooLarge := &agentpb.RunSpec{Set: "arena"}, lists{"a": filled(1000, "玩"), "b": filled(900, "玩")}
	for name, test := range map[string]struct {
		server *agentpb.Server
		req    *agentpb.AllocateRequest
		limit  string
	}{
		"plain text":              {&agentpb.Server{}, &agentpb.AllocateRequest{Annotations: text("a", "x", 60)}, ""},
		"escapes":                 {&agentpb.Server{}, &agentpb.AllocateRequest{Annotations: text("a", "<", 60)}, "160 KiB"},
		"gathered":                {&agentpb.Server{Annotations: text("a", "x", 159)}, &agentpb.AllocateRequest{Annotations: text("b", "x", 1)}, "160 KiB"},
		"shrinking metadata":      {&agentpb.Server{Annotations: text("a", "x", 200)}, &agentpb.AllocateRequest{Annotations: text("a", "x", 190)}, ""},
		"the GameServer's own":    {&agentpb.Server{Directives: &agentpb.Directives{Annotations: text("a", "x", 200)}}, &agentpb.AllocateRequest{Annotations: text("b", "x", 50)}, "240 KiB"},
		"one full list":           {&agentpb.Server{Spec: inSet, Lists: lists{"a": filled(0, "")}}, &agentpb.AllocateRequest{Lists: actions{"a": {Add: filled(1000, "玩").Values}}}, ""},
		"a growing list":          {&agentpb.Server{Spec: inSet, Lists: tooLarge}, &agentpb.AllocateRequest{Lists: actions{"b": {Add: []string{"x"}}}}, "768 KiB"},
		"a shrinking list":        {&agentpb.Server{Spec: inSet, Lists: tooLarge}, &agentpb.AllocateRequest{Lists: actions{"b": {Delete: filled(1, "玩").Values}}}, ""},
		"a server's own template": {&agentpb.Server{Spec: &agentpb.RunSpec{Lists: lists{"a": filled(600, "玩")}}, Lists: lists{"a": filled(600, "玩")}}, &agentpb.AllocateRequest{Lists: actions{"a": {Add: []string{"x"}}}}, "768 KiB"},
	} {
		before := proto.CloneOf(test.server)
		err := CheckRoom(test.server, test.req)
		if (err == nil) != (test.limit == "") || err != nil && !strings.HasSuffix(err.Error(), test.limit) || !proto.Equal(before, test.server) {
			t.Errorf("%s: got %v, want limit %q and an unchanged server", name, err, test.limit)
		}
	}
}
