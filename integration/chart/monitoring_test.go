package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/integration/internal/tools"
)

type monitoringObject struct {
	Kind     string
	Metadata struct{ Labels map[string]string }
	Spec     json.RawMessage
	Data     map[string]string
}

// monitoring renders the optional objects, by kind.
func monitoring(t *testing.T) map[string]monitoringObject {
	t.Helper()
	out, err := helm(t, "template", "b", chart, "--show-only", "templates/monitoring.yaml", "--set",
		"monitoring.podMonitor.create=true,monitoring.rules.create=true,monitoring.grafana.create=true,monitoring.rules.labels.release=mine")
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	objects := map[string]monitoringObject{}
	for doc := range strings.SplitSeq(out, "---\n") {
		var o monitoringObject
		if err := yaml.Unmarshal([]byte(doc), &o); err != nil {
			t.Fatal(err)
		}
		objects[o.Kind] = o
	}
	return objects
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// promtool runs in a folder that has only the given files.
func promtool(t *testing.T, files map[string][]byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tools.Require(t, "promtool"), args...)
	cmd.Dir = t.TempDir()
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestAlertRules(t *testing.T) {
	objects := monitoring(t)
	rules, monitor := objects["PrometheusRule"], objects["PodMonitor"]
	if rules.Metadata.Labels["release"] != "mine" || monitor.Kind == "" || monitor.Metadata.Labels["release"] != "" {
		t.Errorf("the rules have labels %v, and the PodMonitor %v", rules.Metadata.Labels, monitor.Metadata.Labels)
	}
	cases, manual := read(t, "testdata/alerts_test.yaml"), read(t, "../../docs/metrics.md")
	files := map[string][]byte{"alerts.yaml": rules.Spec, "cases.yaml": cases}
	promtool(t, files, "check", "rules", "--lint-fatal", "alerts.yaml")
	promtool(t, files, "test", "rules", "cases.yaml")
	for _, name := range regexp.MustCompile(`Berth[A-Z]\w+`).FindAllString(string(rules.Spec), -1) {
		if !strings.Contains(string(cases), `"`+name+`"`) || !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("%s needs a case in which it fires, and a row in docs/metrics.md", name)
		}
	}
}

func TestGrafanaQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(monitoring(t)["ConfigMap"].Data["berth.json"]), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the ConfigMap holds no dashboard: %v", err)
	}
	rules := "groups:\n- name: grafana\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	promtool(t, map[string][]byte{"queries.yaml": []byte(rules)}, "check", "rules", "queries.yaml")
}
