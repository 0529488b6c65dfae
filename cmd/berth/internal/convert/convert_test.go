package convert

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	kyaml "sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "rewrite the expected output")

var samples = []string{"fleet", "exported", "kruise", "policies"}

func berthImport(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, remarks strings.Builder
	cmd := Command()
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&remarks)
	err = cmd.Execute()
	return out.String(), remarks.String(), err
}

func read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// integration/imported gives the same .stdout files to a real API server.
func TestSamples(t *testing.T) {
	for _, name := range samples {
		stdout, stderr, err := berthImport("", "testdata/"+name+".yaml")
		if err != nil {
			t.Fatal(stderr)
		}
		for file, got := range map[string]string{name + ".stdout": stdout, name + ".stderr": stderr} {
			if *update {
				if err := os.WriteFile("testdata/"+file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(read(t, file), got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", file, diff)
			}
		}
	}
}

func TestSavedForms(t *testing.T) {
	clean := read(t, "exported.yaml")
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	data, err := kyaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF": crlf, "mark": "\uFEFF" + clean, "UTF-16LE": little, "UTF-16BE": big,
		"empty documents": "---\n# nothing\n---\n" + clean + "...\n---\n",
		"joined files":    "# first\n\uFEFF---\n" + clean,
		"JSON":            string(data),
		"JSON array":      "[\t" + string(data) + "]",
		"JSON stream":     `{"apiVersion":"v1","kind":"Secret","x":"\ud83c\udfae\/"}` + "\n" + string(data),
	} {
		if got, stderr, _ := berthImport(text); got != read(t, "exported.stdout") {
			t.Errorf("%s gives:\n%s%s", name, got, stderr)
		}
	}
}

// A field that nothing knows is added to each mapping in turn. It must come out, be named, or lie in something that is named.
func TestNothingIsDroppedSilently(t *testing.T) {
	for _, name := range []string{"fleet", "kruise", "policies"} {
		text := read(t, name+".yaml")
		documents, err := parseYAML([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		var visit func(n *yaml.Node, path string)
		visit = func(n *yaml.Node, path string) {
			for i, child := range n.Content {
				if n.Kind == yaml.SequenceNode {
					visit(child, fmt.Sprintf("%s[%d]", path, i))
				} else if i%2 == 1 {
					visit(child, path+"."+n.Content[i-1].Value)
				}
			}
			if n.Kind != yaml.MappingNode {
				return
			}
			n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "novelty"}, &yaml.Node{Kind: yaml.ScalarNode, Value: "1"})
			var in bytes.Buffer
			encoder := yaml.NewEncoder(&in)
			for _, document := range documents {
				if err := encoder.Encode(document); err != nil {
					t.Fatal(err)
				}
			}
			n.Content = n.Content[:len(n.Content)-2]
			stdout, stderr, _ := berthImport(in.String())
			accounted := strings.Contains(stdout+stderr, "novelty")
			for p := path; p != ""; p = p[:strings.LastIndexAny(p, ".[")] {
				accounted = accounted || strings.Contains(stderr, ": "+p[1:]+": not carried over")
			}
			if !accounted {
				t.Errorf("%s: a field under %s vanished", name, path)
			}
		}
		for _, document := range documents {
			// The ConfigMap is skipped whole.
			if document.Content[3].Value != "ConfigMap" {
				visit(document, "")
			}
		}
	}
}

func TestBadInput(t *testing.T) {
	fleet, kruise := read(t, "fleet.yaml"), read(t, "kruise.yaml")
	edit := func(text, old, with string) string { return strings.Replace(text, old, with, 1) }
	bomb := "a0: &a0 [x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for _, c := range [][2]string{
		{"", "found no Agones Fleet"},
		{"hello", "not a Kubernetes object"},
		{"a:\n\tb: 1", "line 2 is indented with a tab"},
		{"a:\u00A01\nb: 1", "line 1 has a no-break space"},
		{"```yaml\na: 1\n```", "line 1 is a Markdown fence"},
		{"a: [", "stdin: yaml: line 1"},
		{"a: 1\nb: \xe9\n", "line 2 is not UTF-8"},
		{"a: {{ .Values.a }}", "Helm template"},
		{"a: &a [*a]", "go too far"},
		{bomb, "go too far"},
		{kruise + kruise, `"apiVersion" is already set on line 1`},
		{kruise + "---\n" + kruise, "a set of the same name"},
		{edit(fleet, "replicas: 4", "replicas: 4.5"), `stdin:24: error: Fleet arena: spec.replicas: "4.5" must be a whole number`},
		{edit(fleet, "replicas: 4", "replicas: 99999999999"), "must be a whole number"},
		{edit(fleet, "replicas: 4", "replicas: [4]"), "must be a single value, not a list"},
		{edit(fleet, "replicas: 4", "replicas: -1"), "replicas is -1"},
		{edit(fleet, "disabled: no", "disabled: maybe"), "must be true or false"},
		{edit(fleet, "memory: 1Gi", "memory: 1 GB"), "limits.memory"},
		{edit(fleet, "capacity: 8", "capacity: 5000"), "lists.players.capacity is 5000"},
		{edit(fleet, "container: game", "container: gone"), `names "gone"`},
		{edit(fleet, "maxReplicas: 50", "maxReplicas: 1"), "cannot be met"},
		{"{apiVersion: agones.dev/v1, kind: GameServer, metadata: {name: Duel}}", "refuse the server: metadata.name"},
		{"{apiVersion: agones.dev/v1, kind: Fleet, spec: {strategy: {rollingUpdate: {maxSurge: 10001}}}}", "up to 10000"},
		{"{apiVersion: agones.dev/v1, kind: GameServer, spec: {template: {spec: {containers: [" + strings.Repeat("{name: a},", 33) + "]}}}}", "containers has 33 entries"},
		{edit(fleet, "20%", "100%"), "bufferSize"},
		{edit(kruise, "name: world", "name: "+strings.Repeat("w", 53)), "1 to 52"},
		{edit(kruise, "name: world", `name: "\e[2Jw"`), `GameServerSet \x1b[2Jw`},
		{edit(kruise, "10 - 19", "10-9"), "range low-high"},
		{edit(kruise, "/UDP", "/SCTP"), `"SCTP"`},
	} {
		if stdout, stderr, err := berthImport(c[0]); err == nil || stdout != "" || !strings.Contains(stderr, c[1]) {
			t.Errorf("want an error with %q and no output, got %v:\n%s%s", c[1], err, stderr, stdout)
		}
	}
	if stdout, _, err := berthImport(fleet, "--strict"); err == nil || stdout != "" {
		t.Errorf("--strict let warnings pass: %v", err)
	}
}

func TestAnAutoscalerFindsItsFleetInAnotherFile(t *testing.T) {
	const autoscaler = "{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: a, namespace: %s}, spec: {fleetName: lobby, policy: %s}}"
	for _, c := range [][3]string{
		{"default", "{type: Buffer, buffer: {bufferSize: 3, maxReplicas: 77}}", "maxReplicas: 77"},
		{"other", "{type: Buffer, buffer: {bufferSize: 3, maxReplicas: 77}}", "no single Fleet lobby"},
		{"default", "{type: Wasm, wasm: {function: x}}", "so the set stays at 3 replicas"},
	} {
		stdout, stderr, err := berthImport(fmt.Sprintf(autoscaler, c[0], c[1]), "-", "testdata/exported.yaml")
		if err != nil || !strings.Contains(stdout+stderr, c[2]) {
			t.Errorf("want %q, got %v:\n%s%s", c[2], err, stderr, stdout)
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range samples {
		f.Add(read(f, name+".yaml"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if stdout, stderr, err := berthImport(text); (err == nil) == (stdout == "") {
			t.Errorf("error %v with output %q\n%s", err, stdout, stderr)
		}
	})
}

func TestALoneContainerIsTheGame(t *testing.T) {
	const server = "{apiVersion: agones.dev/v1, kind: GameServer, metadata: {name: a}, spec: {container: %s, template: {spec: {containers: [%s]}}}}"
	const game, logs = "{name: game, image: i}", "{name: logs, image: i}"
	if stdout, stderr, err := berthImport(fmt.Sprintf(server, "stale", game)); err != nil || strings.Contains(stdout, "stale") || !strings.Contains(stderr, "spec.container: not carried over") {
		t.Errorf("a stale name beside one container gives %v:\n%s%s", err, stdout, stderr)
	}
	if stdout, stderr, err := berthImport(fmt.Sprintf(server, "game", game)); err != nil || !strings.Contains(stdout, "container: game") {
		t.Errorf("the right name gives %v:\n%s%s", err, stdout, stderr)
	}
	if stdout, _, err := berthImport(fmt.Sprintf(server, "stale", game+","+logs)); err == nil {
		t.Errorf("a stale name beside two containers gives:\n%s", stdout)
	}
}
