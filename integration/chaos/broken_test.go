//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"berth.dev/berth/integration/internal/chaos"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

// A trial is a short run on a broken build. It names the breach that each of its kinds must be seen to cause. Kinds
// share a trial only if a violation tells them apart.
type trial struct {
	want map[chaos.Kind]chaos.Breach
	chaos.Options
}

// soon spares a trial most of the wait for games that are known to be gone.
const soon = 6 * time.Second

// releaseTrials are for the kinds whose fixes the last release lacks.
var releaseTrials = map[string]trial{
	"races-and-strangers": {map[chaos.Kind]chaos.Breach{
		chaos.CrashBefore: chaos.DeadServer, chaos.CrashAfter: chaos.DoubleAllocation, chaos.SDKRace: chaos.MatchEnded,
		chaos.LateRepeat: chaos.DoubleAllocation, chaos.StrangerPod: chaos.ServerEnded, chaos.ForgedEviction: chaos.ServerEnded,
	}, chaos.Options{Faults: 22, Gap: 500 * time.Millisecond, Silence: soon}},
	"dead-node":        {map[chaos.Kind]chaos.Breach{chaos.DeadNode: chaos.StalledKey}, chaos.Options{Faults: 1}},
	"leader-and-relay": {map[chaos.Kind]chaos.Breach{chaos.FreezeLeader: chaos.FormerLeader, chaos.FreezeRelay: chaos.MatchEnded}, chaos.Options{Faults: 5, Silence: soon}},
	"lost-reply":       {map[chaos.Kind]chaos.Breach{chaos.LostReply: chaos.WrongActions}, chaos.Options{Faults: 5, Gap: 3 * time.Second}},
	"lose-state":       {map[chaos.Kind]chaos.Breach{chaos.LoseState: chaos.MatchEnded}, chaos.Options{Faults: 2, Linger: 4 * soon, Silence: soon}},
	"lose-sockets":     {map[chaos.Kind]chaos.Breach{chaos.LoseSockets: chaos.MatchEnded}, chaos.Options{Faults: 2, Linger: 4 * soon, Silence: soon}},
}

var defectTrials = map[string]trial{
	"freeze-agent": {map[chaos.Kind]chaos.Breach{chaos.FreezeAgent: chaos.WrongActions}, chaos.Options{Faults: 6, Gap: 4 * time.Second}},
	"flap-cordon":  {map[chaos.Kind]chaos.Breach{chaos.FlapCordon: chaos.MatchEnded}, chaos.Options{Faults: 2, Linger: soon, Silence: soon}},
	// A frozen kubelet stops no container, so the harm shows in the agent's record, and the match may outlast the fault.
	"freeze-kubelet": {map[chaos.Kind]chaos.Breach{chaos.FreezeKubelet: chaos.LostAllocation}, chaos.Options{Faults: 4, Linger: soon, Silence: soon}},
	"lose-journal":   {map[chaos.Kind]chaos.Breach{chaos.LoseJournal: chaos.LostAllocation}, chaos.Options{Faults: 2, Linger: soon, Silence: soon}},
	"full-disk":      {map[chaos.Kind]chaos.Breach{chaos.FullDisk: chaos.LostAllocation}, chaos.Options{Faults: 9, Gap: 4 * time.Second, Linger: soon, Silence: soon}},
}

var forgetfulTrials = map[string]trial{
	"kill-agent": {map[chaos.Kind]chaos.Breach{chaos.KillAgent: chaos.LostAllocation}, chaos.Options{Faults: 5, Gap: 2 * time.Second, Silence: soon}},
}

func TestBrokenRelease(t *testing.T) {
	plain, defective := chosen(t, releaseTrials), chosen(t, defectTrials)
	if len(plain)+len(defective) == 0 {
		t.Skip("KINDS has no kind that is tried on the last release")
	}
	e := rig.Exclusive(t)
	if rig.Build(os.Getenv("BERTH_BUILD")) != rig.Released {
		e.UseRelease()
	}
	try(e, plain)
	if len(defective) == 0 {
		return
	}
	release, err := images.BuildRelease(e.Ctx)
	e.Must(err)
	image := images.ReleasedAgent.Variant("berth-agent-defective", "-overlay", overlay(t, release.Source, releaseDefects...))
	archive := t.TempDir() + "/" + image.Name + ".tar"
	e.Must(release.BuildVariant(e.Ctx, image, archive))
	e.Must(e.Cluster.LoadImages(e.Ctx, archive))
	e.UseValues(rig.Values{"agent.image.repository": image.Repository()})
	try(e, defective)
}

func TestBrokenJournal(t *testing.T) {
	trials := chosen(t, forgetfulTrials)
	if len(trials) == 0 {
		t.Skip("KINDS lacks kill-agent")
	}
	image, archive := buildBroken(t, forgetful)
	e := rig.Exclusive(t)
	e.Must(e.Cluster.LoadImages(e.Ctx, archive))
	e.UseValues(rig.Values{"agent.image.repository": image.Repository()})
	try(e, trials)
}

// chosen returns the trials that have a kind which the command line asks for, by name.
func chosen(t *testing.T, trials map[string]trial) map[string]trial {
	kinds, picked := askedKinds(t), map[string]trial{}
	for name, trial := range trials {
		for _, kind := range kinds {
			if trial.want[kind] != "" {
				trial.Kinds = append(trial.Kinds, kind)
				picked[name] = trial
			}
		}
	}
	return picked
}

func try(e *rig.Env, trials map[string]trial) {
	for _, name := range slices.Sorted(maps.Keys(trials)) {
		e.T.(*testing.T).Run(name, func(t *testing.T) {
			e, trial := e.For(t), trials[name]
			e.Namespace, trial.Seed = e.NewNamespace(), 1
			report := chaos.Run(e, trial.Options)
			fmt.Print(report)
			for _, kind := range trial.Kinds {
				caught := slices.IndexFunc(report.Violations, func(v chaos.Violation) bool {
					return v.Breach == trial.want[kind] && slices.Contains(v.Faults, kind)
				})
				if caught < 0 {
					t.Errorf("MISSED %s: the checker found no %s", kind, trial.want[kind])
				} else {
					t.Logf("CAUGHT %s: %s", kind, report.Violations[caught])
				}
			}
		})
	}
}

// buildBroken leaves the checkout and the good image as they are: the broken one has a name of its own.
func buildBroken(t *testing.T, d defect) (images.Image, string) {
	root, err := images.Root(t.Context())
	must(t, err)
	image := images.Agent.Variant("berth-agent-broken", "-overlay", overlay(t, root, d))
	archives, err := images.Build(t.Context(), image)
	must(t, err)
	// In dist/, "lab load dist/*.tar" would pick it up.
	t.Cleanup(func() { must(t, os.Remove(archives[0])) })
	return image, archives[0]
}
