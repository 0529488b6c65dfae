// Package reasons holds the words by which Berth says why something ended, waits or was refused. They appear in
// statuses, conditions, Events and metrics, and are stable. docs/reasons.md explains each.
package reasons

// Reason is one word for a cause. A server that cannot start may also carry the kubelet's word, such as ImagePullBackOff.
type Reason string

// Cause is a reason, and a sentence about it for people. Nothing reads the sentence.
type Cause struct {
	Reason  Reason
	Message string
}
