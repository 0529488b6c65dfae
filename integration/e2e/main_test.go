//go:build e2e

// Package e2e tests Berth as its users meet it, on the local cluster. Each test begins with rig.Shared
// or rig.Exclusive.
package e2e

import (
	"os"
	"testing"

	"berth.dev/berth/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
