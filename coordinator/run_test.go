package coordinator

import (
	"flag"
	"os"
	"regexp"
	"testing"
	"time"
)

func TestTakingBackEndsWithinThePodsGracePeriod(t *testing.T) {
	chart, err := os.ReadFile("../charts/berth/templates/coordinator.yaml")
	found := regexp.MustCompile(`terminationGracePeriodSeconds: (\d+)`).FindSubmatch(chart)
	if found == nil {
		t.Fatal("the chart gives no grace period: ", err)
	}
	grace, err := time.ParseDuration(string(found[1]) + "s")
	if err != nil {
		t.Fatal(err)
	}
	var c Config
	c.AddFlags(flag.NewFlagSet("", flag.ContinueOnError))
	const last = 3 * time.Second // for leaving the mesh and sending the last spans
	if stop := c.ShutdownDelay + finishWithin + last; stop > grace {
		t.Errorf("a replica may take %s to stop, and is killed after %s", stop, grace)
	}
}
