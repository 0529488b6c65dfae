//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
	"berth.dev/berth/integration/nodegame"
)

const agonesFleet = `
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: arena}
spec:
  template:
    metadata:
      labels: {region: north}
    spec:
      ports: [{name: default, containerPort: 7654}]
      health: {initialDelaySeconds: 60}
      counters:
        rooms: {count: 3, capacity: 5}
      template:
        spec:
          containers: [{name: game, image: "` + nodegame.Image + `"}]
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: arena}
spec:
  fleetName: arena
  policy:
    type: Buffer
    buffer: {bufferSize: 1, maxReplicas: 4}
`

// importAndApply converts manifests with "berth import", and applies the result.
func (o operator) importAndApply(manifests string) {
	o.T.Helper()
	convert := exec.CommandContext(o.Ctx, o.binary, "import")
	convert.Stdin = strings.NewReader(manifests)
	converted, err := tools.Run(convert)
	o.Must(err)
	_, err = o.Cluster.KubectlInput(o.Ctx, strings.NewReader(converted), "--namespace", o.Namespace, "apply", "-f", "-")
	o.Must(err)
}

func TestAgonesImportedFleetRuns(t *testing.T) {
	o := newOperator(t, rig.Shared)
	e := o.Env
	agonesLoadImage(e)
	o.importAndApply(agonesFleet)
	if got := e.Set("arena").Spec.Identity; got != v1alpha1.Unique {
		t.Errorf("the Fleet was given the identity %q", got)
	}
	g := agonesGameOf(e, &e.WaitReady("arena", 1)[0])

	reply := e.AllocateWith(e.Allocator(rig.AnyReplica).REST,
		agonesRequest(e, `"gameServerSelectors":[{"matchLabels":{"agones.dev/fleet":"arena","region":"north"}}]`))
	if rig.ReplyAddress(reply) != g.Address || reply.Ports[0].Name != "default" {
		t.Errorf("the reply is %v, and the game is at %s", reply, g.Address)
	}
	g.reach(v1alpha1.Allocated)
	g.expect("3", "beta.getCounterCount", "rooms")
	e.WaitCounts("arena", 1, 1)
}
