package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
)

const (
	bufferPolicy  = "type: Buffer, buffer: {bufferSize: 3, maxReplicas: 30}"
	listPolicy    = "type: List, list: {key: players, bufferSize: 10, minCapacity: 10, maxCapacity: 80}"
	webhookPolicy = `type: Webhook, webhook: {url: "http://a/b"}`
)

func importPolicy(policy string) (stdout, stderr string, err error) {
	return berthImport(`apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: a}
spec: {replicas: 2, template: {spec: {lists: {players: {capacity: 8}}, template: {spec: {containers: [{name: a, image: a}]}}}}}
---
{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: a}, spec: {fleetName: a, policy: {` + policy + `}}}`)
}

func chainOf(policies ...string) string {
	return "type: Chain, chain: [{" + strings.Join(policies, "}, {") + "}]"
}

func scheduleOf(times, policy string) string {
	return fmt.Sprintf("type: Schedule, schedule: {policy: {%s}, %s}", policy, times)
}

// during is a Chain of a schedule and a buffer.
func during(period string) string {
	return chainOf(scheduleOf("activePeriod: {"+period+"}", bufferPolicy), bufferPolicy)
}

func TestPolicies(t *testing.T) {
	const (
		base   = "bufferSize: 3, maxReplicas: 30"
		sizes  = base + ", minReplicas: 0"
		hooked = `maxReplicas: 10000, webhook: {url: "http://a/b"}`
	)
	always := scheduleOf("", bufferPolicy)
	scheduled := func(times string) string {
		return base + ", schedules: [{name: schedule, " + sizes + ", " + times + "}]"
	}
	for _, c := range []struct {
		policy, want string
		// remarks has a part of each line that is printed about the autoscaler.
		remarks []string
	}{
		{webhookPolicy, hooked, []string{"note: FleetAutoscaler a: spec.policy: Agones does not limit a webhook"}},
		{`type: Webhook, webhook: {url: "HTTP://a/b", caBundle: YQ==}`, hooked, []string{"does not limit", "caBundle: left out"}},
		{"type: Webhook, webhook: {service: {name: s}}", "maxReplicas: 10000, webhook: {service: {name: s, namespace: default}}", []string{"does not limit"}},
		{chainOf(webhookPolicy, bufferPolicy), base + `, webhook: {url: "http://a/b"}`, []string{"chain[1]: its limits of 0 to 30 servers now bind the webhook"}},
		{chainOf(webhookPolicy, webhookPolicy, always), hooked, []string{"does not limit", "chain[1]: not carried over: a set has one webhook", "chain[2]: not carried over: it applies only while"}},
		{chainOf(bufferPolicy, always), base, []string{"chain[1]: not carried over: it follows a Buffer policy"}},
		{chainOf("type: Wasm, wasm: {}", scheduleOf("", webhookPolicy), bufferPolicy), base, []string{`but not "Wasm"`, `but not "Webhook"`}},
		{chainOf(scheduleOf("", listPolicy), bufferPolicy), base, []string{"chain[0]: not carried over: all of a set's buffers count the same thing"}},
		{scheduleOf("", listPolicy), "list: players, minReplicas: 2, maxReplicas: 10, schedules: [{name: schedule, bufferSize: 10, minReplicas: 2, maxReplicas: 10}]",
			[]string{"warning: FleetAutoscaler a: spec.policy: while no schedule applies", "become 2 to 10 servers"}},
		{chainOf("id: a b, "+always, "id: x, "+chainOf("id: a/b, "+always), bufferPolicy), base + ", schedules: [{name: a-b, " + sizes + "}, {name: a-b-2, " + sizes + "}]", []string{"named a-b", "named a-b-2"}},
		{chainOf(scheduleOf(`between: {start: "", end: null}, activePeriod: {timezone: UTC, startCron: "", duration: ""}`, bufferPolicy), bufferPolicy), scheduled(""), nil},
		{during(`startCron: "0  1 * * *", duration: 90m`), scheduled(`cron: "0 1 * * *", duration: 90m`), nil},
		{during(`startCron: "CRON_TZ=Asia/Tokyo @daily", timezone: UTC, duration: 1500ms`), scheduled(`cron: "@daily", timeZone: Asia/Tokyo, duration: 1.5s`), nil},
		{during(`startCron: "0 1 * * *"`), scheduled(""), []string{"needs both startCron and duration"}},
		{during(`duration: 1h`), scheduled(""), []string{"needs both startCron and duration"}},
		{during(`startCron: "@every 1h", duration: 1m`), base, []string{"not carried over: its startCron names no time of day"}},
		{during(`startCron: "0 0 31 4 *", duration: 1m`), base, []string{"not carried over: its startCron names a time that never comes"}},
	} {
		stdout, stderr, err := importPolicy(c.policy)
		if err != nil {
			t.Errorf("%s: %v\n%s", c.policy, err, stderr)
			continue
		}
		var got v1alpha1.GameServerSet
		var want v1alpha1.Autoscaling
		for text, into := range map[string]any{stdout: &got, "{" + c.want + "}": &want} {
			if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(&want, got.Spec.Autoscaling); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.policy, diff)
		}
		complete := strings.Count(stderr, "FleetAutoscaler a") == len(c.remarks)
		for _, remark := range c.remarks {
			complete = complete && strings.Contains(stderr, remark)
		}
		if !complete {
			t.Errorf("%s: want %q, got:\n%s", c.policy, c.remarks, stderr)
		}
	}
}

func TestBadPolicies(t *testing.T) {
	var many []string
	for range v1alpha1.MaxSchedules + 1 {
		many = append(many, scheduleOf("", bufferPolicy))
	}
	for policy, want := range map[string]string{
		"type: Webhook":                    "exactly one of url and service",
		"type: Webhook, webhook: {url: x}": "webhook.url: must start with http://",
		`type: Webhook, webhook: {url: "http://a", service: {name: a}}`:                               "exactly one of url and service",
		"type: Webhook, webhook: {service: {name: a.b}}":                                              "must be DNS labels",
		"type: Webhook, webhook: {service: {name: a}, caBundle: YQ==}":                                "caBundle: must be PEM",
		during(`startCron: "0 25 * * *", duration: 1h`):                                               `startCron: "0 25 * * *": end of range`,
		during(`startCron: "TZ=UTC TZ=UTC", duration: 1h`):                                            "named once",
		during(`startCron: "TZ=UTC", duration: 1h`):                                                   "empty spec",
		during(`startCron: "@daily", duration: 1d`):                                                   `duration: "1d" must be`,
		during(`startCron: "@daily", duration: 1h, timezone: Mars/Base`):                              `timezone: "Mars/Base" is not in`,
		scheduleOf("between: {start: 2030-01-01}", bufferPolicy):                                      "with its offset from UTC",
		scheduleOf("between: {start: 2030-01-02T00:00:00Z, end: 2030-01-01T00:00:00Z}", bufferPolicy): "end must be after start",
		scheduleOf("", "type: Buffer, buffer: {bufferSize: 1}"):                                       "spec.policy.schedule.policy: its limits",
		chainOf(many...): "autoscaling.schedules has 33 entries",
	} {
		if stdout, stderr, err := importPolicy(policy); err == nil || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("want an error with %q and no output, got %v:\n%s%s", want, err, stderr, stdout)
		}
	}
}
