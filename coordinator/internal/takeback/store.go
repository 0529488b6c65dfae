// Package takeback keeps, in a ConfigMap, the take-backs that a replica could not deliver at once, until the leader has.
//
// One may be delivered late or twice. It names an attempt, and an agent marks only the match which that attempt began, and
// only while neither the game nor another caller relies on it.
package takeback

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const (
	// ConfigMapName is in Berth's namespace. Each of its values is the JSON of one Entry.
	ConfigMapName = "berth-take-backs"
	// maxBytes is well under Kubernetes's limit of 1 MiB.
	maxBytes = 512 << 10
	// every is the rest between the leader's rounds, and timeout is the limit on each step of one, and on saving.
	every, timeout = 5 * time.Second, 5 * time.Second
)

// Entry is one take-back. It is stored, so fields are only added.
type Entry struct {
	Attempt string `json:"attempt"`
	// Node is set for an allocation in this cluster.
	Node string `json:"node,omitempty"`
	// Namespace, Cluster and Try, an encoded peerpb.Try, are set for one in another.
	Namespace string `json:"namespace,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	Try       []byte `json:"try,omitempty"`
	// Expires is when to give up.
	Expires time.Time `json:"expires"`
}

// key lets a save be repeated when its outcome is unknown.
func (e Entry) key() string {
	sum := sha256.Sum256([]byte(e.Node + "\x00" + e.Cluster + "\x00" + e.Attempt))
	return hex.EncodeToString(sum[:12])
}

// ConfigMaps is a client for Berth's namespace. It must be able to write outside a leader's term.
type ConfigMaps interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
}

// Store needs both its fields. Each write is conditional, so any number of replicas may use it at once.
type Store struct {
	Client ConfigMaps
	Log    *slog.Logger
}

// Save stores the entries that there is room for, and reports of each whether it is now kept.
func (s *Store) Save(ctx context.Context, entries []Entry) []bool {
	saved := make([]bool, len(entries))
	err := s.change(ctx, func(data map[string]string) (changed bool) {
		size := 0
		for key, value := range data {
			size += len(key) + len(value)
		}
		for i, e := range entries {
			key := e.key()
			value, _ := json.Marshal(e) // it has only strings, bytes and a time of this century
			if grown := size + len(key) + len(value); data[key] == "" && grown <= maxBytes {
				data[key], size, changed = string(value), grown, true
			}
			saved[i] = data[key] != ""
		}
		return changed
	})
	if err != nil {
		s.Log.Warn("cannot leave take-backs to the leader; retrying", "error", err)
		clear(saved)
	}
	return saved
}

// Deliver offers each entry to resume every few seconds until ctx ends, and removes those that it is done with.
func (s *Store) Deliver(ctx context.Context, resume func(context.Context, Entry) (done bool)) {
	for failing := false; ; {
		err := s.round(ctx, resume)
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("cannot deliver the stored take-backs; retrying", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}

func (s *Store) round(ctx context.Context, resume func(context.Context, Entry) bool) error {
	var stored map[string]string
	if err := s.change(ctx, func(data map[string]string) bool { stored = data; return false }); err != nil || len(stored) == 0 {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var group sync.WaitGroup
	done := make(chan string, len(stored))
	for key, value := range stored {
		group.Go(func() { // so that a dead node holds up no other
			var e Entry
			if err := json.Unmarshal([]byte(value), &e); err != nil {
				s.Log.Warn("dropping a take-back that cannot be read", "configMap", ConfigMapName, "key", key, "error", err)
			} else if !resume(asking, e) {
				return
			}
			done <- key
		})
	}
	group.Wait()
	close(done)
	var keys []string
	for key := range done {
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil
	}
	return s.change(ctx, func(data map[string]string) bool {
		before := len(data)
		for _, key := range keys {
			delete(data, key)
		}
		return len(data) < before
	})
}

// change reads the data and writes it if edit has changed it, anew each time that another writer was first.
func (s *Store) change(ctx context.Context, edit func(data map[string]string) (changed bool)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() error {
		cm, err := s.Client.Get(ctx, ConfigMapName, metav1.GetOptions{})
		absent := apierrors.IsNotFound(err)
		if absent {
			cm = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMapName, Labels: map[string]string{"app.kubernetes.io/part-of": "berth"}}}
		} else if err != nil {
			return err
		}
		if cm.Data == nil {
			cm.Data = map[string]string{}
		}
		switch {
		case !edit(cm.Data):
			return nil
		case absent:
			_, err = s.Client.Create(ctx, cm, metav1.CreateOptions{})
		default:
			_, err = s.Client.Update(ctx, cm, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the ConfigMap %s: %w", ConfigMapName, err)
	}
	return nil
}
