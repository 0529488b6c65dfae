package arbiters

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maintainEvery = 250 * time.Millisecond
	retryAfter    = 2 * time.Second
	writeTimeout  = 10 * time.Second
	// unknownFor covers a Node that was deleted before this replica started, without trusting a list that is still filling.
	unknownFor = 30 * time.Second
)

// Maintain keeps the table full of live agents until ctx ends. Only the Lease holder runs it, beside Run. It returns nil.
//
// An arbiter is dropped when its Node is deleted, or when it has been silent for so long that all its claims have expired.
func (a *Arbiters) Maintain(ctx context.Context) error {
	missing := absences{}
	for {
		wait := maintainEvery
		if err := a.maintain(ctx, missing, time.Now()); err != nil && ctx.Err() == nil {
			a.log.Warn("cannot update the arbiters; retrying", "configMap", ConfigMapName, "error", err)
			wait = retryAfter
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// absences holds, by node, when this leader first saw an arbiter not live.
type absences map[string]time.Time

func (a *Arbiters) maintain(ctx context.Context, missing absences, now time.Time) error {
	var live []string
	isLive := map[string]bool{} // has every known Node
	for _, n := range a.fleet.Nodes() {
		if isLive[n.Name] = n.Live; n.Live {
			live = append(live, n.Name)
			delete(missing, n.Name)
		}
	}
	if len(live) == 0 {
		clear(missing) // it is likelier that we are cut off than that every agent is
		return nil
	}
	gone := func(node string) bool {
		alive, known := isLive[node]
		if alive {
			return false
		}
		if _, ok := missing[node]; !ok {
			missing[node] = now
		}
		absent := now.Sub(missing[node])
		return absent > KeyLife || !known && (absent > unknownFor || a.fleet.Deleted(node))
	}
	text, err := a.Table().revise(gone, live, now).encode()
	if err != nil || text == *a.stored.Load() {
		return err
	}
	return a.write(ctx, func(t Table) Table { return t.revise(gone, live, now) })
}

// write revises the stored table, and not our copy, which may lag. A table that is lost or damaged comes back from our copy.
func (a *Arbiters) write(ctx context.Context, revise func(Table) Table) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	configMaps := a.client.CoreV1().ConfigMaps(a.namespace)
	cm, err := configMaps.Get(ctx, ConfigMapName, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		cm = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: ConfigMapName, Labels: map[string]string{"app.kubernetes.io/part-of": "berth"},
		}}
	} else if err != nil {
		return err
	}
	table, err := decode(cm.Data[dataKey])
	if errors.Is(err, errLaterFormat) {
		return err
	} else if err != nil {
		table = a.Table()
	}
	table = revise(table)
	text, err := table.encode()
	if err != nil || text == cm.Data[dataKey] {
		return err
	}
	cm.Data = map[string]string{dataKey: text}
	if absent {
		_, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	}
	if err == nil {
		a.log.Info("updated the arbiters of idempotency keys", "arbiters", len(table))
	}
	return err
}
