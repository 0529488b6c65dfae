package overview

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/api/reasons"
)

func TestPeerProblems(t *testing.T) {
	at, day := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 24*time.Hour
	for _, c := range []struct {
		peer Peer
		want string
	}{
		{Peer{Answers: true, Reason: reasons.ThisCluster}, ""},
		{Peer{Answers: true, Reason: reasons.AnswersPlainly, CertificateExpires: at.Add(31 * day)}, ""},
		{Peer{Answers: true, CertificateExpires: at.Add(29 * day)}, "PeerCertificate warning The certificate for calling the cluster expires in 29d. Repeat"},
		{Peer{Answers: true, CertificateExpires: at.Add(-3 * day)}, "expired 3d ago"},
		{Peer{Weight: 1, Reason: reasons.NoAnswer, Message: "refused"}, "PeerSilent warning No request goes to the cluster, with NoAnswer: refused."},
		{Peer{Weight: 1, Reason: reasons.Connecting}, "PeerSilent note"},
		{Peer{Reason: reasons.NoAnswer}, "PeerSilent note"},
		{Peer{Name: "games/east", Weight: 1, Reason: reasons.BadCredentials}, "the Secret that the policy names"},
		{Peer{Answers: true, Reason: reasons.NotShared}, "PeerNotShared warning"},
		{Peer{Answers: true, Reason: reasons.ThisCluster, KeyOutages: map[string]string{"a": "why", "b": "why"}}, "keys of a, b cannot be recorded (why)"},
	} {
		got := ""
		for _, p := range peerProblems([]Peer{c.peer}, at) {
			got += fmt.Sprintln(p.Code, p.Severity, p.Cause, p.Next)
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" || strings.Count(got, "\n") > 1 {
			t.Errorf("%+v: got %q, want %q", c.peer, got, c.want)
		}
	}
}

func TestAViewerSeesOnlyThePeersOfItsNamespaces(t *testing.T) {
	c := Build(Facts{Peers: []Peer{
		{Name: "ohio", Namespaces: []string{"blue", "green", "grey", "red"}, Answers: true, Reason: reasons.NotShared, Message: "blue is refused", Free: map[string]int{"red": 2, "grey": 777}, Unshared: []string{"blue"}},
		{Name: "tokyo", Namespaces: []string{"green"}, Reason: reasons.NoAnswer},
	}})
	text := func(s Snapshot) string {
		out, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	before := text(c.Snapshot)
	for namespace, want := range map[string]struct{ has, lacks string }{
		"red":   {`"free":{"red":2}`, "blue green 777 tokyo NotShared"},
		"blue":  {"PeerNotShared", `"red" green 777 tokyo`},
		"green": {"PeerSilent", `"red" blue NotShared`},
		"other": {"", "peers Peer"},
	} {
		got := text(c.Only([]string{namespace}).Snapshot)
		for _, word := range strings.Fields(want.lacks) {
			if strings.Contains(got, word) || !strings.Contains(got, want.has) {
				t.Errorf("%s must see %s and not %s: %s", namespace, want.has, word, got)
			}
		}
	}
	if after := text(c.Snapshot); after != before {
		t.Errorf("the whole picture changed to %s", after)
	}
}

func TestAViewerSeesOnlyTheKeyOutagesOfItsNamespaces(t *testing.T) {
	peer := Peer{Name: "ohio", Namespaces: []string{"blue", "red"}, Answers: true, Reason: reasons.Answers, KeyOutages: map[string]string{"blue": "why"}}
	peer.ExplainOutages()
	c := Build(Facts{Peers: []Peer{peer}})
	for namespace, want := range map[string]bool{"blue": true, "red": false} {
		out, err := json.Marshal(c.Only([]string{namespace}).Snapshot)
		if err != nil {
			t.Fatal(err)
		}
		for _, word := range []string{"blue", `"KeysUnavailable"`, `"PeerKeysUnavailable"`} {
			if strings.Contains(string(out), word) != want {
				t.Errorf("%s must see %s: %t, and sees %s", namespace, word, want, out)
			}
		}
	}
}
