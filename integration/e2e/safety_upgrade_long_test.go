//go:build e2e && long

package e2e

import "testing"

func TestSafetyUpgradeAgentsFirst(t *testing.T) {
	u := startUpgrade(t)
	u.replaceAgents(len(u.Cluster.Nodes()))
	u.stay("old coordinators, with new agents")
	u.rollout.StartCoordinators()
	u.stay("an old leader and new replicas, with new agents")
	u.finish()
}

func TestSafetyUpgradeCoordinatorsFirst(t *testing.T) {
	u := startUpgrade(t)
	u.rollout.StartCoordinators()
	u.stay("an old leader and new replicas, with old agents")
	u.replaceCoordinators()
	u.stay("new coordinators, with old agents")
	u.finish()
}
