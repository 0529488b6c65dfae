package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// statusLag is how long a GameServer is given to show an allocation that was made a moment ago.
const statusLag = 3 * time.Second

type object = map[string]any

func (a *app) release() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "release SERVER",
		Short: "Return a server that is in use to Ready",
		Long:  "Return a server that is in use to Ready. Its game keeps running and may be handed out again, or removed, so release only an empty one.",
		Args:  kindServer.one, ValidArgsFunction: a.complete(kindServer),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if timeout < 0 {
				return usage("--timeout is %s: give a time such as 30s", timeout)
			}
			namespace, name := a.split(args[0])
			asked, err := a.askRelease(ctx, namespace, name)
			if err != nil {
				return a.orMissing(ctx, err, kindServer, namespace, name)
			}
			state, overtaken := v1alpha1.State("gone"), false
			err = poll(ctx, 200*time.Millisecond, timeout, func() (bool, error) {
				gs, err := a.berth.Servers(namespace).Get(ctx, name, metav1.GetOptions{})
				if apierrors.IsNotFound(err) {
					state = "gone"
					return true, nil
				} else if err != nil {
					return false, err
				}
				st := gs.Status
				state = st.State
				// A new allocation may have followed the release at once.
				held := st.State.InUse() && st.AllocationID == asked.Status.AllocationID
				if overtaken = held && gs.Annotations[v1alpha1.AnnotationRelease] == ""; overtaken {
					return true, nil
				}
				return st.Run != asked.Status.Run || st.State.Ended() || !held && st.OpsState != v1alpha1.OpsAllocated, nil
			})
			if err != nil {
				return fmt.Errorf("the release is requested but not confirmed: %s; see berth why %s/%s", a.explain(err), namespace, name)
			}
			if overtaken {
				return fmt.Errorf("%s has just been allocated or reserved again, so it stays in use", name)
			}
			a.report(object{"server": namespace + "/" + name, "released": true, "state": state}, "%s is released, and is now %s.", name, state)
			return nil
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait for the agent to confirm; 0 waits for ever")
	return cmd
}

// askRelease writes the request, and returns the server as it was. It only ever releases the use that it saw first.
func (a *app) askRelease(ctx context.Context, namespace, name string) (first *v1alpha1.GameServer, err error) {
	servers, start := a.berth.Servers(namespace), time.Now()
	err = poll(ctx, 100*time.Millisecond, statusLag+a.timeout, func() (bool, error) {
		gs, err := servers.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		st, marked := gs.Status, gs.Spec.OpsState == v1alpha1.OpsAllocated
		switch probe, beneath := agentpb.Beneath(gs); {
		case beneath == v1alpha1.OpsAllocated && !agentpb.IsHold(gs.Spec.OpsState): // the leader is about to uncover it
			return false, nil
		case beneath == v1alpha1.OpsAllocated:
			return false, fmt.Errorf("probe %s has marked %s as Allocated beneath its opsState %s: set that to None, and then release it", probe, name, gs.Spec.OpsState)
		case first != nil && (st.Run != first.Status.Run || st.AllocationID != first.Status.AllocationID || agentpb.LastTaken(gs) != agentpb.LastTaken(first)):
			return false, fmt.Errorf("the allocation of %s changed meanwhile, so nothing was released", name)
		case st.AllocationID == "" && !marked && time.Since(start) < statusLag:
			return false, nil
		case st.AllocationID == "" && !marked:
			return false, fmt.Errorf("%s has no allocation to release: it is %s", name, st.State)
		}
		if err := a.checkEmpty(ctx, gs); err != nil {
			return false, err
		}
		first = gs
		metadata := object{"resourceVersion": gs.ResourceVersion}
		patch := object{"metadata": metadata}
		if st.AllocationID != "" {
			metadata["annotations"] = object{v1alpha1.AnnotationRelease: st.AllocationID}
		}
		if marked {
			patch["spec"] = object{"opsState": v1alpha1.OpsNone}
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return false, err
		}
		if _, err = servers.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{}); apierrors.IsConflict(err) {
			return false, nil
		}
		return true, err
	})
	return first, err
}

// checkEmpty refuses a server whose sessions would hold its release back. The agent has the last word, so a set that
// cannot be read stops nothing.
func (a *app) checkEmpty(ctx context.Context, gs *v1alpha1.GameServer) error {
	name := gs.Labels[v1alpha1.LabelSet]
	if name == "" || gs.Status.Reason == reasons.JournalLost || gs.Status.AllocationID == "" {
		return nil
	}
	if set, err := a.berth.Sets(gs.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil && set.Spec.InUseWhile != nil {
		w := set.Spec.InUseWhile
		if n := gs.Status.Counters[w.Counter].Count + int64(len(gs.Status.Lists[w.List].Values)); n > 0 {
			return fmt.Errorf("%s is in use while %q is not empty, and that holds %d: wait for it to empty, or end the server with opsState Kill", gs.Name, w.Counter+w.List, n)
		}
	}
	return nil
}

// poll calls check until it is done or fails. A limit of 0 is none.
func poll(ctx context.Context, period, limit time.Duration, check func() (done bool, err error)) error {
	for start := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		if limit > 0 && time.Since(start) >= limit {
			return fmt.Errorf("timed out after %s", limit)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(period):
		}
	}
}
