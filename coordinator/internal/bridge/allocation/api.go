// Package allocation serves GameServerAllocations, as an API that Kubernetes's own server passes requests on to.
package allocation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocationv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/bridge/mirror"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/waiting"
)

// requestTimeout is the API server's default. It then fails a request, whatever has been done for it.
const requestTimeout = time.Minute

var (
	kind     = allocationv1.GroupVersion.WithKind("GameServerAllocation")
	resource = allocationv1.GroupVersion.WithResource(allocationv1.Resource).GroupResource()
)

// API needs all its fields but Tracer.
type API struct {
	// Admit refuses a request unless its user may allocate in the namespace.
	Admit func(r *http.Request, namespace string) error
	// Ready is false while a caller might be told in error that no server is free.
	Ready     func() bool
	Allocator frontend.Allocator
	// Publish writes an allocation to its GameServer.
	Publish func(context.Context, *agentpb.Server, *agentpb.NodeState) error
	// Stop sends the callers who wait to another replica.
	Stop   <-chan struct{}
	Log    *slog.Logger
	Tracer *tracing.Tracer
}

// Register adds the API's paths.
func (a *API) Register(mux *http.ServeMux) {
	registerDiscovery(mux)
	version := "/apis/" + allocationv1.GroupVersion.String()
	all := version + "/namespaces/{namespace}/" + resource.Resource
	mux.HandleFunc("POST "+all, func(w http.ResponseWriter, r *http.Request) {
		if reply, err := a.create(w, r); err != nil {
			writeError(w, r, err)
		} else {
			write(w, r, http.StatusCreated, reply)
		}
	})
	// "kubectl apply" creates an object once it has heard that there is none.
	mux.HandleFunc(all+"/{name}", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, apierrors.NewNotFound(resource, r.PathValue("name")))
	})
	for _, path := range []string{all, version + "/" + resource.Resource} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			writeError(w, r, failure(http.StatusMethodNotAllowed, "GameServerAllocations are not stored: they can only be created, in a namespace"))
		})
	}
}

func (a *API) create(w http.ResponseWriter, r *http.Request) (*allocationv1.GameServerAllocation, error) {
	arrived, namespace := time.Now(), r.PathValue("namespace")
	if err := a.Admit(r, namespace); err != nil {
		return nil, err
	}
	dryRun, limit, err := options(r.URL.Query())
	if err != nil {
		return nil, err
	}
	gsa, err := read(w, r)
	if err != nil {
		return nil, err
	}
	req, wait, err := convert(namespace, &gsa.Spec, r.Header)
	if err != nil {
		return nil, invalid(gsa.Name, err)
	}
	if req.Reach != nil {
		req.Reach.Admit = func(other string) error { return a.Admit(r, other) }
	}
	// Callers send a reply back as their next request, so nothing of an earlier outcome may stay.
	gsa.SetGroupVersionKind(kind)
	gsa.Namespace, gsa.CreationTimestamp, gsa.Status = namespace, metav1.NewTime(arrived), allocationv1.Status{State: allocationv1.UnAllocated}
	gsa.Spec.Scheduling = cmp.Or(gsa.Spec.Scheduling, "Packed")
	delete(gsa.Annotations, mirror.AnnotationReason)
	switch {
	case dryRun:
		w.Header().Set("Warning", `299 - "a dry run checks the request, and looks for no server"`)
		return gsa, nil
	case !a.Ready():
		return nil, unavailable("this replica does not serve Agones's resources yet")
	}

	// The end of the caller's time is kept for the write, and for the reply's way back.
	spare := min(limit/5, 5*time.Second)
	ctx, span := a.Tracer.JoinHTTP(r, frontend.SpanName)
	defer span.End(nil)
	allocating, cancel := context.WithDeadline(ctx, arrived.Add(limit-spare))
	defer cancel()
	result, err := a.Allocator.Allocate(allocating, req, waiting.Terms{Wait: wait, Stop: a.Stop})
	frontend.Describe(span, req, result)
	span.Fail(err)
	if seconds := frontend.RetryAfter(err); seconds != "" {
		w.Header().Set("Retry-After", seconds)
	}
	if refusal, ok := errors.AsType[*allocator.Refusal](err); ok {
		metav1.SetMetaDataAnnotation(&gsa.ObjectMeta, mirror.AnnotationReason, refusal.Error())
	}
	switch {
	case status.Code(err) == codes.ResourceExhausted:
		return gsa, nil
	case err != nil:
		return nil, invalid(gsa.Name, err)
	}
	gsa.Status = allocated(result)
	if gsa.Name = gsa.Status.GameServerName; result.Remote != nil {
		return gsa, frontend.TakeBackIfLeft(r.Context(), result)
	}

	publishing, cancel := context.WithDeadline(r.Context(), arrived.Add(limit-spare/2))
	defer cancel()
	if err := a.Publish(publishing, result.Server, result.Node); err != nil && r.Context().Err() == nil {
		a.Log.Warn("a GameServer will show its allocation late", "server", result.Server.Key(), "error", err)
	}
	return gsa, frontend.TakeBackIfLeft(r.Context(), result)
}

// options reads the query. limit is how long the caller and the API server will wait for the reply.
func options(query url.Values) (dryRun bool, limit time.Duration, err error) {
	for _, value := range query["dryRun"] {
		if dryRun = true; value != metav1.DryRunAll {
			return false, 0, apierrors.NewBadRequest(fmt.Sprintf("dryRun is %.64q, and must be All", value))
		}
	}
	if text := query.Get("timeout"); text != "" {
		if limit, err = time.ParseDuration(text); err != nil {
			return false, 0, apierrors.NewBadRequest(fmt.Sprintf("timeout is %.64q, and must be a duration such as 30s", text))
		}
	}
	if limit <= 0 || limit > requestTimeout {
		limit = requestTimeout
	}
	return dryRun, limit, nil
}
