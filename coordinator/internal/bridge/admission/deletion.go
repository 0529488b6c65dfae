package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/bridge/mirror"
)

// GarbageCollectors are the names under which Kubernetes deletes an object whose owners have gone.
var GarbageCollectors = []string{"system:serviceaccount:kube-system:generic-garbage-collector", "system:kube-controller-manager"}

// deletion ends an idle server before its GameServer's deletion is stored, so that no caller gets it afterwards. A policy
// may yet refuse the deletion, so a match is left for the leader to end. A deletion that names a resourceVersion fails if
// that version is behind an allocation.
func (w *Webhook) deletion(ctx context.Context, req *admissionv1.AdmissionRequest) error {
	var shown agonesv1.GameServer
	var options metav1.DeleteOptions
	if err := json.Unmarshal(req.OldObject.Raw, &shown); err != nil {
		return err
	}
	_ = json.Unmarshal(req.Options.Raw, &options) // without any, the deletion has no precondition
	// A namespace is emptied by the collection, which has no name.
	if shown.Inherited() && shown.Status.State.InUse() && req.Name != "" && slices.Contains(GarbageCollectors, req.UserInfo.Username) {
		return apierrors.NewForbidden(agonesv1.GroupVersion.WithResource("gameservers").GroupResource(), shown.Name, errors.New("it stays until its match has ended"))
	}
	gs := w.Behind(&shown)
	if gs == nil || shown.Status.State.Ended() || req.DryRun != nil && *req.DryRun {
		return nil
	}
	source := w.Source(gs)
	if source.Record == nil || source.Record.Phase().Ended() {
		return nil
	}
	end := mirror.End(&shown, source.Record)
	if shown.Status.State.InUse() {
		end.To = &agentpb.Values{}
	}
	if only := options.Preconditions; only == nil || only.ResourceVersion == nil {
		// A silent node gives nothing out, and must not hold up the deletion of a namespace.
		if source.Live && !shown.Status.State.InUse() {
			_, _ = w.Edit(ctx, &source, end) // the leader deletes the server in any case
		}
		return nil
	}
	// The agent can compare only with an allocation that the GameServer shows.
	if mirror.AllocatedSince(&shown, source.Record) {
		return conflict(&shown, "the server has been allocated since")
	}
	refused, err := w.Edit(ctx, &source, end)
	if err != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("the server may be in use: %v", err))
	}
	if refused != nil {
		return conflict(&shown, refused.GetMessage())
	}
	return nil
}
