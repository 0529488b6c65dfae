package rig

import (
	"context"
	"errors"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
)

// A Build is a version of Berth: its images and its chart.
type Build string

// The builds.
const (
	// Present is the checkout, as Start or Deploy found it.
	Present Build = "present"
	// Released is the last release, from the checkout's history.
	Released Build = "released"
)

// buildFile names the build that Upgrade installs.
func (r *Rig) buildFile() string { return r.stateDir() + "/build" }

func (r *Rig) chart(b Build) string { return r.stateDir() + "/" + string(b) + "-chart" }
func (b Build) imageValues() string { return string(b) + "-images.json" }

func (r *Rig) saveChart(b Build, from string) error {
	return errors.Join(os.RemoveAll(r.chart(b)), os.CopyFS(r.chart(b), os.DirFS(from)))
}

func wantedBuild() (Build, error) {
	switch b := Build(os.Getenv("BERTH_BUILD")); b {
	case "", Present:
		return Present, nil
	case Released:
		return Released, nil
	default:
		return "", fmt.Errorf("BERTH_BUILD is %q, and must be %s or %s", b, Present, Released)
	}
}

func (r *Rig) installedBuild() Build {
	if name, _ := os.ReadFile(r.buildFile()); Build(name) == Released {
		return Released
	}
	return Present
}

// choose makes a build the one that Upgrade installs, and gives the nodes its images.
func (r *Rig) choose(ctx context.Context, b Build) error {
	if b == Released {
		if err := r.loadRelease(ctx); err != nil {
			return err
		}
	}
	return os.WriteFile(r.buildFile(), []byte(b), 0o600)
}

func (r *Rig) loadRelease(ctx context.Context) error {
	release, err := images.BuildRelease(ctx)
	if err != nil {
		return err
	}
	root, err := images.Root(ctx)
	if err != nil {
		return err
	}
	if err := r.saveChart(Released, release.Chart); err != nil {
		return err
	}
	if _, err := r.load(ctx, root, release.Archives, Options{}); err != nil {
		return err
	}
	return r.writeValues(Released.imageValues(), Values{
		"agent.image.repository":       images.ReleasedAgent.Repository(),
		"coordinator.image.repository": images.ReleasedCoordinator.Repository(),
	})
}

// Switch moves the installation to a build by helm upgrade with that build's chart, and waits as Upgrade does.
// Games, Secrets and journals stay.
func (r *Rig) Switch(ctx context.Context, b Build) error {
	if err := r.choose(ctx, b); err != nil {
		return err
	}
	return r.Upgrade(ctx, nil)
}

// StartSwitch is Switch without the wait.
func (r *Rig) StartSwitch(ctx context.Context, b Build) error {
	if err := r.choose(ctx, b); err != nil {
		return err
	}
	return r.StartUpgrade(ctx, nil)
}

// Reinstall removes Berth with all that it stored, which ends every game, and installs a build as on a new
// cluster. Allocators made before it no longer work, because the certificates are new.
func (r *Rig) Reinstall(ctx context.Context, b Build) error {
	if err := r.choose(ctx, b); err != nil {
		return err
	}
	if err := r.purge(ctx); err != nil {
		return fmt.Errorf("remove Berth: %w", err)
	}
	return r.Upgrade(ctx, nil)
}

// purge empties Berth's namespace by hand, because Kubernetes takes several times as long to delete one.
func (r *Rig) purge(ctx context.Context) error {
	if err := r.removeSets(ctx, metav1.NamespaceAll); err != nil {
		return err
	}
	if _, err := r.Cluster.Kubectl(ctx, "delete", "crd", "gameserversets.berth.dev", "gameservers.berth.dev", "peers.berth.dev", "--ignore-not-found", "--timeout", Patience.String()); err != nil {
		return err
	}
	if _, err := r.Cluster.Helm(ctx, "uninstall", Release, "--namespace", SystemNamespace, "--ignore-not-found", "--no-hooks"); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"wait", "pods", "--all-namespaces", "--selector", v1alpha1.LabelRun, "--for=delete"},
		{"--namespace", SystemNamespace, "delete", "csidrivers,daemonsets,serviceaccounts", "--selector", "app.kubernetes.io/component=volumes", "--cascade=foreground"},
	} {
		if _, err := r.Cluster.Kubectl(ctx, append(args, "--timeout", Patience.String())...); err != nil {
			return err
		}
	}
	err := Poll(ctx, Patience, func(ctx context.Context) error {
		pods, err := r.Kube.CoreV1().Pods(SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: systemPods})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("pod %s is still there", pods.Items[0].Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if _, err := r.Cluster.Kubectl(ctx, "--namespace", SystemNamespace, "delete", "secrets,configmaps,leases", "--all", "--wait=false"); err != nil {
		return err
	}
	for _, node := range r.Cluster.Nodes() {
		if _, err := node.Run(ctx, "rm", "-rf", AgentStateDir); err != nil {
			return err
		}
	}
	return nil
}

// AgentStateDir is the folder on each node that holds the agent's journal and sockets.
const AgentStateDir = "/run/berth"

// RemoveSpares is a script that removes, on a node, the spare records of its agent's journal.
const RemoveSpares = `rm -f /var/lib/kubelet/pods/*/volumes/kubernetes.io~empty-dir/spares/*`

// UseRelease is Reinstall of the last release. When the test ends, however it ends, the cluster returns to
// the build that it had. Only an Exclusive test may call it, before it creates anything.
func (e *Env) UseRelease() {
	e.T.Helper()
	e.RequireNoServers()
	before := e.installedBuild()
	e.T.Cleanup(func() {
		if err := e.Switch(e.Ctx, before); err != nil {
			e.T.Errorf("return to the %s build: %v", before, errors.Join(err, e.Reinstall(e.Ctx, before)))
		}
	})
	e.Must(e.Reinstall(e.Ctx, Released))
	e.allocator = e.Allocator(AnyReplica)
}
