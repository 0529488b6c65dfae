package main

import (
	"encoding/json"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/api/v1alpha1"
)

// kinds has each resource that a coordinator asks for.
var kinds = map[string]schema.GroupVersionKind{
	"gameserversets":       v1alpha1.GroupVersion.WithKind("GameServerSet"),
	"gameservers":          v1alpha1.GroupVersion.WithKind("GameServer"),
	"pods":                 {Version: "v1", Kind: "Pod"},
	"nodes":                {Version: "v1", Kind: "Node"},
	"secrets":              {Version: "v1", Kind: "Secret"},
	"configmaps":           {Version: "v1", Kind: "ConfigMap"},
	"namespaces":           {Version: "v1", Kind: "Namespace"},
	"events":               {Version: "v1", Kind: "Event"},
	"daemonsets":           {Group: "apps", Version: "v1", Kind: "DaemonSet"},
	"controllerrevisions":  {Group: "apps", Version: "v1", Kind: "ControllerRevision"},
	"leases":               {Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"},
	"poddisruptionbudgets": {Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
}

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// inJSON is true of the custom resources. A real API server sends the rest as protobuf.
func inJSON(resource string) bool { return kinds[resource].Group == v1alpha1.GroupVersion.Group }

type object interface {
	runtime.Object
	metav1.Object
}

// record is an object as it is sent. Bytes cost this process's garbage collector nothing, which leaves the
// processor to the coordinator.
type record struct {
	name, version string
	data          []byte
}

type change struct {
	kind string
	record
}

// api keeps objects by resource and name: a coordinator uses no name in two namespaces here. It validates,
// defaults and deletes nothing, but refuses a write from an old version.
type api struct {
	mu      sync.Mutex
	version int
	objects map[string]map[string]record
	watches map[*watch]struct{}
}

// watch holds the changes that a client has yet to be sent.
type watch struct {
	resource string
	name     string // empty for all
	pending  []change
	wake     chan struct{}
}

func (w *watch) offer(resource string, c change) {
	if w.resource == resource && (w.name == "" || w.name == c.name) {
		w.pending = append(w.pending, c)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func newAPI() *api {
	_ = v1alpha1.AddToScheme(scheme.Scheme) // it only registers types
	a := &api{objects: map[string]map[string]record{}, watches: map[*watch]struct{}{}}
	for resource := range kinds {
		a.objects[resource] = map[string]record{}
	}
	return a
}

func (a *api) add(resource string, o object) error {
	if o.GetUID() == "" {
		o.SetUID(uuid.NewUUID())
	}
	o.SetCreationTimestamp(metav1.Now())
	o.SetGeneration(1)
	o.SetResourceVersion("")
	return a.put(resource, o)
}

// put creates an object that has no version, and replaces one that has.
func (a *api) put(resource string, o object) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	kind := "ADDED"
	switch have, exists := a.objects[resource][o.GetName()]; {
	case exists && o.GetResourceVersion() == "":
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: resource}, o.GetName())
	case have.version != o.GetResourceVersion():
		return apierrors.NewConflict(schema.GroupResource{Resource: resource}, o.GetName(), nil)
	case exists:
		kind = "MODIFIED"
	}
	a.version++
	o.SetResourceVersion(strconv.Itoa(a.version))
	data, err := encode(resource, o)
	if err != nil {
		return err
	}
	r := record{o.GetName(), o.GetResourceVersion(), data}
	a.objects[resource][r.name] = r
	for w := range a.watches {
		w.offer(resource, change{kind, r})
	}
	return nil
}

func (a *api) get(resource, name string) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r, ok := a.objects[resource][name]; ok {
		return r.data, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name)
}

// open starts a watch with every present object, and then the bookmark that says so.
func (a *api) open(resource, name string) (*watch, error) {
	blank, err := scheme.Scheme.New(kinds[resource])
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	w := &watch{resource: resource, name: name, wake: make(chan struct{}, 1)}
	for _, r := range a.objects[resource] {
		w.offer(resource, change{"ADDED", r})
	}
	bookmark := blank.(object)
	bookmark.SetResourceVersion(strconv.Itoa(a.version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	data, err := encode(resource, bookmark)
	if err != nil {
		return nil, err
	}
	w.offer(resource, change{"BOOKMARK", record{name: name, data: data}})
	a.watches[w] = struct{}{}
	return w, nil
}

func (a *api) take(w *watch) (changes []change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	changes, w.pending = w.pending, nil
	return changes
}

func (a *api) close(w *watch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.watches, w)
}

func encode(resource string, o object) ([]byte, error) {
	o.GetObjectKind().SetGroupVersionKind(kinds[resource])
	if inJSON(resource) {
		return json.Marshal(o)
	}
	return runtime.Encode(protobufCodec, o)
}

func decode(resource string, data []byte) (object, error) {
	o, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, new(kinds[resource]), nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return o.(object), nil
}
