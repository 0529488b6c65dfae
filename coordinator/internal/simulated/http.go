package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

var pathForm = regexp.MustCompile(`^/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?/([^/]+)(?:/([^/]+))?(?:/status)?$`)

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/readyz" {
		return
	}
	err := a.serve(w, r)
	if err == nil {
		return
	}
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		fmt.Fprintln(os.Stderr, r.Method, r.URL, err)
		failure = apierrors.NewInternalError(err)
	}
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

var errNotSimulated = errors.New("this request is not simulated")

func (a *api) serve(w http.ResponseWriter, r *http.Request) error {
	parts := pathForm.FindStringSubmatch(r.URL.Path)
	if parts == nil || kinds[parts[1]].Empty() {
		return errNotSimulated
	}
	resource, name := parts[1], parts[2]
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if inJSON(resource) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	}
	switch {
	case r.Method != http.MethodGet:
		var err error
		if name, err = a.write(r, resource, name); err != nil {
			return err
		}
	case resource == "events" && r.FormValue("watch") != "": // no kubelet stops a game here
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return nil
	case r.FormValue("watch") != "":
		return a.stream(w, r, resource)
	case name == "" && (resource == "events" || resource == "controllerrevisions"): // revisions are listed only to be pruned, and no set is updated here
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, err := io.WriteString(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
		return err
	case name == "":
		return errNotSimulated
	}
	data, err := a.get(resource, name)
	if err == nil {
		_, _ = w.Write(data)
	}
	return err
}

func (a *api) write(r *http.Request, resource, name string) (string, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return "", err
	}
	switch r.Method {
	case http.MethodPost, http.MethodPut:
	case http.MethodPatch:
		return name, a.patch(resource, name, types.PatchType(r.Header.Get("Content-Type")), body)
	default:
		return "", errNotSimulated
	}
	o, err := decode(resource, body)
	if err != nil {
		return "", err
	}
	if r.Method == http.MethodPost {
		return o.GetName(), a.add(resource, o)
	}
	return o.GetName(), a.put(resource, o)
}

// stream serves only watches that begin with the whole list, and never ends one. A client that asks to resume is
// told that its version has expired.
func (a *api) stream(w http.ResponseWriter, r *http.Request, resource string) error {
	if r.FormValue("sendInitialEvents") != "true" {
		return apierrors.NewResourceExpired("no history is kept")
	}
	watch, err := a.open(resource, strings.TrimPrefix(r.FormValue("fieldSelector"), "metadata.name="))
	if err != nil {
		return err
	}
	defer a.close(watch)
	for {
		select {
		case <-r.Context().Done():
			return nil
		case <-watch.wake:
		}
		// A failed write ends the request's context.
		for _, c := range a.take(watch) {
			if inJSON(resource) {
				_, _ = fmt.Fprintf(w, `{"type":%q,"object":%s}`+"\n", c.kind, c.data)
				continue
			}
			frame, err := (&metav1.WatchEvent{Type: c.kind, Object: runtime.RawExtension{Raw: c.data}}).Marshal()
			if err != nil {
				return err
			}
			_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		}
		_ = http.NewResponseController(w).Flush()
	}
}
