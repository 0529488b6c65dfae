package chaos

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/integration/internal/rig"
)

// This file gathers what capacity.go judges.

const (
	// callerRests spares the machine, since each of the caller's matches costs a pod.
	callerRests = 5 * time.Second
	sampleEvery = time.Second
	// leaseFresh is three of the leader's renewals.
	leaseFresh = 3 * time.Second
)

// callPatiently is the buffer set's only caller. It waits, again and again, until it is served, and ends its game at once, so that each
// of its matches needs a new server.
func (r *run) callPatiently() {
	for !r.calmed() {
		wait := Wait{From: r.now()}
		m, err := r.take(r.Ctx, "", bufferSet, 0)
		wait.To, wait.Served = r.now(), err == nil
		r.note(func(report *Report) { report.Waits = append(report.Waits, wait) })
		if err != nil {
			r.trouble("the patient caller gave up: %v", err)
			continue
		}
		if m.play() {
			m.finish(true)
		}
		m.close()
		select {
		case <-r.calm:
		case <-time.After(callerRests):
		}
	}
}

// sample notes, until ctx ends, each moment at which the API server answers and a leader holds the Lease.
func (r *run) sample(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(sampleEvery) {
		call, cancel := context.WithTimeout(ctx, sampleEvery)
		lease, err := r.Kube.CoordinationV1().Leases(rig.SystemNamespace).Get(call, "berth-coordinator", metav1.GetOptions{})
		cancel()
		if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" ||
			lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > leaseFresh {
			continue
		}
		at := r.now()
		ready := slices.DeleteFunc(slices.Clone(r.nodes), func(node string) bool {
			call, cancel := context.WithTimeout(ctx, sampleEvery/2)
			defer cancel()
			return r.agentReady(call, node) != nil
		})
		r.note(func(report *Report) { report.Samples = append(report.Samples, Sample{at, ready}) })
	}
}
