// Package schema tests what a real API server makes of Berth's CRDs, with no controller and no node.
package schema

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/controlplane"
	"berth.dev/berth/integration/internal/tools"
)

const group = "/apis/berth.dev/v1alpha1/namespaces/default/"

type server struct {
	client     rest.Interface
	servers    *client.Servers
	kubeconfig string
}

func TestSchema(t *testing.T) {
	cp := controlplane.New(t, controlplane.Options{})
	kube, err := kubernetes.NewForConfig(cp.Config)
	if err != nil {
		t.Fatal(err)
	}
	berth, err := client.New(cp.Config)
	if err != nil {
		t.Fatal(err)
	}
	s := server{kube.Discovery().RESTClient(), berth.Servers("default"), cp.Kubeconfig}
	// A client-side apply keeps each CRD in an annotation, which holds 256 KiB.
	s.kubectl(t, "", "apply", "-f", "../../charts/berth/files/crds")
	s.kubectl(t, "", "wait", "--for=condition=Established", "--timeout=90s", "crd", "--all")
	t.Run("rules", s.testRules)
	t.Run("limits", s.testLimits)
	t.Run("names", s.testNames)
	t.Run("defaults and scale", s.testDefaultsAndScale)
	t.Run("opsState", s.testOpsState)
	t.Run("standalone", s.testStandalone)
	t.Run("examples", s.testExamples)
}

func (s server) kubectl(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tools.Require(t, "kubectl"), append(args, "--kubeconfig", s.kubeconfig, "--cache-dir", t.TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("kubectl %v: %v: %s", args, err, out)
	}
}

// set returns the smallest set, with the fields of spec, which is the inside of a YAML flow mapping.
func set(t *testing.T, name, spec string) []byte {
	t.Helper()
	if !strings.Contains(spec, "gameServerTemplate") {
		spec = template("") + ", " + spec
	}
	body, err := yaml.YAMLToJSON([]byte(`{apiVersion: berth.dev/v1alpha1, kind: GameServerSet, metadata: {name: ` + name + `}, spec: {` + spec + `}}`))
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	return body
}

// template has one container, named game, and then these fields of a pod's spec.
func template(pod string) string {
	return "gameServerTemplate: {spec: {containers: [{name: game, image: game}], " + pod + "}}"
}

// try validates an object as strictly as kubectl does, and stores nothing.
func (s server) try(ctx context.Context, resource string, body []byte) error {
	return s.client.Post().AbsPath(group+resource).Param("dryRun", "All").Param("fieldValidation", "Strict").Body(body).Do(ctx).Error()
}

// refused requires an error that blames the input, and has each of the words.
func refused(t *testing.T, input string, err error, words ...string) {
	t.Helper()
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		t.Errorf("%.200s: got %v, want a refusal", input, err)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%.200s: the refusal lacks %q: %.600v", input, word, err)
		}
	}
}

func (s server) testNames(t *testing.T) {
	if err := s.try(t.Context(), "gameserversets", set(t, strings.Repeat("a", 52), "")); err != nil {
		t.Error(err)
	}
	for _, name := range []string{strings.Repeat("a", 53), "a.b"} {
		refused(t, name, s.try(t.Context(), "gameserversets", set(t, name, "")), "metadata.name", "52 characters and no dot")
	}
}

func (s server) testDefaultsAndScale(t *testing.T) {
	spec := "ports: [{name: game, containerPort: 1}], autoscaling: {bufferSize: 1, maxReplicas: 1}, counters: {c: {}}, lists: {l: {}}"
	body, err := s.client.Post().AbsPath(group + "gameserversets").Body(set(t, "arena", spec)).DoRaw(t.Context())
	if err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	var made v1alpha1.GameServerSet
	if err := json.Unmarshal(body, &made); err != nil {
		t.Fatal(err)
	}
	port := v1alpha1.Port{Name: "game", ContainerPort: 1, PortPolicy: v1alpha1.Dynamic, Protocol: v1alpha1.UDP, Range: "default", Count: 1}
	if got := made.Spec; *got.Replicas != 1 || got.Scheduling != v1alpha1.Packed || got.SDK != v1alpha1.SDKNone || got.Ports[0] != port ||
		*got.Autoscaling.ScaleDownDelaySeconds != 30 || got.Counters["c"].Capacity != 1000 || got.Lists["l"].Capacity != 1000 {
		t.Errorf("the defaults are %s", body)
	}

	scale := func(replicas string) error {
		return s.client.Patch(types.MergePatchType).AbsPath(group + "gameserversets/arena/scale").
			Body([]byte(`{"spec":{"replicas":` + replicas + `}}`)).Do(t.Context()).Error()
	}
	if err := scale("10000"); err != nil {
		t.Error(err)
	}
	refused(t, "a scale to 10001", scale("10001"), "spec.replicas", "10000")
}

func (s server) testOpsState(t *testing.T) {
	try := func(ops string) error {
		return s.try(t.Context(), "gameservers",
			[]byte(`{"apiVersion":"berth.dev/v1alpha1","kind":"GameServer","metadata":{"name":"a-0"},"spec":{"opsState":"`+ops+`"}}`))
	}
	valid := []string{"None", "Allocated", "Maintaining", "WaitToBeDeleted", "Kill"}
	for _, ops := range valid {
		if err := try(ops); err != nil {
			t.Error(err)
		}
	}
	for _, ops := range []string{"kill", "Kill ", "Draining", ""} {
		refused(t, ops, try(ops), append(valid, "spec.opsState")...)
	}
}

// testExamples takes every whole object that is, or refers to, a resource of Berth from the manual.
func (s server) testExamples(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md") // the patterns are valid
	files, _ := filepath.Glob("../../docs/examples/*.yaml")
	var examples []string
	for _, path := range append(append(pages, files...), "../../README.md") {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		blocks := []string{string(data)}
		if filepath.Ext(path) == ".md" {
			blocks = strings.Split(string(data), "```yaml\n")[1:]
		}
		for _, rest := range blocks {
			if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, "apiVersion: berth.dev/") {
				examples = append(examples, block)
			}
		}
	}
	if len(examples) < 8 {
		t.Fatalf("found only %d examples", len(examples))
	}
	s.kubectl(t, "", "create", "namespace", "examples")
	s.kubectl(t, strings.Join(examples, "\n---\n"), "create", "--namespace=examples", "--dry-run=server", "--validate=strict", "-f", "-")
}
