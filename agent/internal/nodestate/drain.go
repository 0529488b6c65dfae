package nodestate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const (
	// spentKey holds, in the journal, the text of a deadline whose drain is over.
	spentKey = "spent-deadline"
	// closeWithin is how long after its deadline a node may be closed, by someone who sets the two one at a time.
	closeWithin = time.Minute
)

// observeDrain derives why the node is closed, and when its matches must end.
func (n *Node) observeDrain(now time.Time) {
	closed, wasClosed := closedBy(n.Object, n.cfg.DrainTaints), n.Closed != ""
	if closed != n.Closed {
		n.Closed = closed
		if closed == "" {
			n.history.Decide("", "Reopened", "", "the node takes servers and allocations again")
		} else {
			n.history.Drains.Inc()
			n.history.Decide("", "Closed", reasons.NodeDrain, closed)
		}
	}

	text := n.Object.Annotations[v1alpha1.AnnotationDrainDeadline]
	deadline, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	// Left on an open node, a deadline would end every match at the next cordon.
	spent := n.spentDeadline
	if text != spent {
		spent = ""
	}
	if err == nil && closed == "" && (wasClosed && text == n.lastDeadline || now.Sub(deadline) > closeWithin) {
		spent = text
	}
	if spent != n.spentDeadline {
		n.spentDeadline = spent
		_ = n.cfg.Write(journal.Entry{Kind: journal.Node, Key: spentKey, Value: []byte(spent)}) // the next process sees it again while the node is open
	}
	switch {
	case text == "":
		err = nil
	case err != nil:
		err = fmt.Errorf("annotation %s is ignored: %q is not a time such as 2030-01-02T15:04:05Z", v1alpha1.AnnotationDrainDeadline, text)
	case text == spent:
		if deadline = (time.Time{}); closed != "" {
			err = fmt.Errorf("annotation %s is ignored: %s belongs to an earlier drain", v1alpha1.AnnotationDrainDeadline, text)
		}
	}
	n.Deadline, n.lastDeadline = deadline, text
	n.history.Warn(reasons.BadDrainDeadline, err)
}

func closedBy(object *corev1.Node, drainTaints []string) string {
	if reason, ok := object.Annotations[v1alpha1.AnnotationDrain]; ok {
		return strings.TrimSuffix("drain requested: "+strings.ToValidUTF8(reason[:min(len(reason), 200)], ""), ": ")
	}
	for _, taint := range object.Spec.Taints {
		if slices.Contains(drainTaints, taint.Key) {
			return "tainted " + taint.Key
		}
	}
	switch {
	case object.Spec.Unschedulable:
		return "cordoned"
	case object.DeletionTimestamp != nil:
		return "the Node is being deleted"
	}
	return ""
}
