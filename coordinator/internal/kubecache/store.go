// Package kubecache is a coordinator replica's copy of the Kubernetes objects that it reads.
//
// An informer lags behind our own writes, and a controller that acted on it would create and delete twice. So a
// Store also takes in the replies to those writes, and keeps whichever version is the newer.
package kubecache

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/v1alpha1"
)

// patience is how long a write or a deletion is remembered without word from the informer.
const patience = 2 * time.Minute

// Object is a pointer to a Kubernetes object.
type Object interface {
	comparable
	metav1.Object
}

// Key names an object.
func Key(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// SetKey names the set that an object's label points to.
func SetKey(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetLabels()[v1alpha1.LabelSet]}
}

// Store holds the objects of one kind. They are shared: copy one before changing it.
type Store[T Object] struct {
	// setLabel is the label by which OfSet finds objects.
	setLabel string

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
	bySet   map[types.NamespacedName]map[string]T
	byNode  map[string]map[T]struct{}
	// unconfirmed has the time of each creation that the informer has yet to show.
	unconfirmed map[types.UID]time.Time
	// gone keeps a late event or reply from bringing a deleted object back.
	gone      map[types.UID]departure
	listeners []func(T)
}

// departure is when an object went, and in which version. One that has only lost its label can come back in a later one.
type departure struct {
	at      time.Time
	version uint64
}

// NewStore returns an empty Store.
func NewStore[T Object]() *Store[T] { return NewStoreBy[T](v1alpha1.LabelSet) }

// NewStoreBy returns an empty Store, in which another label names an object's set.
func NewStoreBy[T Object](setLabel string) *Store[T] {
	return &Store[T]{
		setLabel: setLabel, objects: map[types.NamespacedName]T{}, bySet: map[types.NamespacedName]map[string]T{}, byNode: map[string]map[T]struct{}{},
		unconfirmed: map[types.UID]time.Time{}, gone: map[types.UID]departure{},
	}
}

// OnChange registers, before any use, a function to hear of each object that comes, changes or goes.
func (s *Store[T]) OnChange(listener func(T)) { s.listeners = append(s.listeners, listener) }

// Get returns an object, or nil.
func (s *Store[T]) Get(key types.NamespacedName) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key]
}

// Gone reports whether an object has lately been seen to go.
func (s *Store[T]) Gone(uid types.UID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, gone := s.gone[uid]
	return gone
}

// Touch has the listeners hear of an object that has not changed.
func (s *Store[T]) Touch(o T) { s.notify(o) }

// List returns all objects, in no order.
func (s *Store[T]) List() []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return values(s.objects)
}

// OfSet returns the objects that are labelled for a set, in no order.
func (s *Store[T]) OfSet(set types.NamespacedName) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return values(s.bySet[set])
}

// CountOf is the length of OfSet.
func (s *Store[T]) CountOf(set types.NamespacedName) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.bySet[set])
}

// OnNode returns the pods that are bound to a node, in no order.
func (s *Store[T]) OnNode(node string) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.byNode[node]))
}

// Wrote takes in the reply to a write, and compacts it.
func (s *Store[T]) Wrote(o T) {
	_, _ = compact(o) // it has an error only to suit an informer
	s.put(o, false)
}

// Deleted takes in a deletion.
func (s *Store[T]) Deleted(o T) { s.drop(o, math.MaxUint64) }

func (s *Store[T]) drop(o T, version uint64) {
	s.mu.Lock()
	s.gone[o.GetUID()] = departure{time.Now(), version}
	if have, ok := s.objects[Key(o)]; ok && have.GetUID() == o.GetUID() && revision(have) <= version {
		s.remove(have)
	}
	s.mu.Unlock()
	s.notify(o)
}

// OnAdd implements cache.ResourceEventHandler.
func (s *Store[T]) OnAdd(o any, _ bool) { s.put(o.(T), true) }

// OnUpdate implements cache.ResourceEventHandler.
func (s *Store[T]) OnUpdate(_, o any) { s.put(o.(T), true) }

// OnDelete implements cache.ResourceEventHandler.
func (s *Store[T]) OnDelete(o any) {
	if tombstone, ok := o.(cache.DeletedFinalStateUnknown); ok {
		if object, ok := tombstone.Obj.(T); ok {
			s.Deleted(object)
		}
	} else if object, ok := o.(T); ok {
		s.drop(object, revision(object))
	}
}

func (s *Store[T]) put(o T, seen bool) {
	s.mu.Lock()
	if seen {
		delete(s.unconfirmed, o.GetUID())
	}
	have, exists := s.objects[Key(o)]
	left, gone := s.gone[o.GetUID()]
	if gone && revision(o) <= left.version || exists && revision(o) <= revision(have) {
		s.mu.Unlock()
		return
	}
	if !seen && (!exists || have.GetUID() != o.GetUID()) {
		s.unconfirmed[o.GetUID()] = time.Now()
	}
	if exists {
		s.remove(have)
	}
	s.objects[Key(o)] = o
	if set := s.setOf(o); set.Name != "" {
		if s.bySet[set] == nil {
			s.bySet[set] = map[string]T{}
		}
		s.bySet[set][o.GetName()] = o
	}
	if node := nodeOf(o); node != "" {
		if s.byNode[node] == nil {
			s.byNode[node] = map[T]struct{}{}
		}
		s.byNode[node][o] = struct{}{}
	}
	s.mu.Unlock()
	if exists && have.GetUID() != o.GetUID() { // its deletion fell in a gap of the watch, or is still on its way
		s.notify(have)
	}
	s.notify(o)
}

func (s *Store[T]) remove(o T) {
	delete(s.objects, Key(o))
	set := s.setOf(o)
	if delete(s.bySet[set], o.GetName()); len(s.bySet[set]) == 0 {
		delete(s.bySet, set)
	}
	node := nodeOf(o)
	if delete(s.byNode[node], o); len(s.byNode[node]) == 0 {
		delete(s.byNode, node)
	}
}

func (s *Store[T]) setOf(o T) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetLabels()[s.setLabel]}
}

func nodeOf(o any) string {
	if pod, ok := o.(*corev1.Pod); ok {
		return pod.Spec.NodeName
	}
	return ""
}

// Expire brings the Store back to what the informer holds, wherever they have differed for too long: a creation
// whose deletion fell in a gap of the watch, or an object that came back after it had lost its label.
func (s *Store[T]) Expire(now time.Time, informer []any) {
	var dropped []T
	s.mu.Lock()
	for uid, left := range s.gone {
		if now.Sub(left.at) > patience {
			delete(s.gone, uid)
		}
	}
	if len(s.unconfirmed) > 0 {
		for _, o := range s.objects {
			if at, ok := s.unconfirmed[o.GetUID()]; ok && now.Sub(at) > patience {
				s.remove(o)
				dropped = append(dropped, o)
			}
		}
	}
	for uid, at := range s.unconfirmed {
		if now.Sub(at) > patience {
			delete(s.unconfirmed, uid)
		}
	}
	var missing []T
	for _, o := range informer {
		if _, ok := s.objects[Key(o.(T))]; !ok {
			missing = append(missing, o.(T))
		}
	}
	s.mu.Unlock()
	for _, o := range dropped {
		s.notify(o)
	}
	for _, o := range missing {
		s.put(o, true)
	}
}

func (s *Store[T]) notify(o T) {
	for _, listener := range s.listeners {
		listener(o)
	}
}

// revision relies on resource versions of one kind being rising integers, as every conformant API server makes them.
func revision(o metav1.Object) uint64 {
	n, _ := strconv.ParseUint(o.GetResourceVersion(), 10, 64)
	return n
}

func values[K comparable, T any](m map[K]T) []T {
	list := make([]T, 0, len(m))
	for _, o := range m {
		list = append(list, o)
	}
	return list
}
