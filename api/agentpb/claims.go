package agentpb

import (
	"iter"
	"slices"
	"time"
)

// MaxShares bounds Allocation.Shares, since the record is journalled and sent whole on each change.
const MaxShares = 16

// Share records that a request has allocated the server again. Its claim is kept if a second commit would count twice.
func (a *Allocation) Share(req *AllocateRequest, now time.Time) {
	a.Shared = true
	if claim := req.GetClaim(); claim != nil && len(req.GetCounters())+len(req.GetLists()) > 0 {
		a.Shares = append(a.Shares, &Share{Key: claim.GetKey(), Fingerprint: claim.GetFingerprint(), At: now.UnixNano()})
		a.Shares = slices.Delete(a.Shares, 0, max(0, len(a.Shares)-MaxShares))
	}
}

// Keys yields each idempotency key that the allocation remembers.
func (a *Allocation) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		if key := a.GetClaim().GetKey(); key != "" && !yield(key) {
			return
		}
		for _, share := range a.GetShares() {
			if !yield(share.GetKey()) {
				return
			}
		}
	}
}

// Under returns the fingerprint and time of the latest request that was given the server under a key, or zeros.
func (a *Allocation) Under(key string) (fingerprint string, at int64) {
	for _, share := range slices.Backward(a.GetShares()) {
		if share.GetKey() == key {
			return share.GetFingerprint(), share.GetAt()
		}
	}
	if a.GetClaim().GetKey() == key {
		return a.GetClaim().GetFingerprint(), a.GetAt()
	}
	return "", 0
}
