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

func TestAgonesImportedFleetRuns(t *testing.T) {
	e := rig.Shared(t)
	convert := exec.CommandContext(e.Ctx, "go", "run", "berth.dev/berth/cmd/berth", "import")
	convert.Stdin = strings.NewReader(agonesFleet)
	manifest, err := tools.Run(convert)
	e.Must(err)
	agonesLoadImage(e)
	_, err = e.Cluster.KubectlInput(e.Ctx, strings.NewReader(manifest), "--namespace", e.Namespace, "apply", "-f", "-")
	e.Must(err)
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
