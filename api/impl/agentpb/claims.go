package agentpb

import (
	"iter"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
)

const (
	// KeyLife is how long keepers hold an idempotency key's claim.
	KeyLife = 10 * time.Minute
	// ActionMemory is how long an agent's process remembers that an attempt without a key applied actions or metadata.
	ActionMemory = 30 * time.Second
)

// Claims lists the claim and its rivals.
func (k *KeptClaim) Claims() []*Claim {
	if k.GetClaim() == nil {
		return nil
	}
	return append([]*Claim{k.GetClaim()}, k.GetRivals()...)
}

// IsFor reports whether the keeper holds this claim and no other.
func (k *KeptClaim) IsFor(claim *Claim) bool {
	return k.GetClaim() != nil && k.GetClaim().GetAttempt() == claim.GetAttempt() && len(k.GetRivals()) == 0
}

func (k *KeptClaim) setClaims(claims []*Claim) {
	if len(claims) == 0 {
		k.Claim, k.Rivals = nil, nil
		return
	}
	k.Claim, k.Rivals = claims[0], claims[1:]
}

// Vote is the keeper's rule: a claim stays until its attempt is known to be barred, and only a key without claims
// takes a new one. It reports whether k has changed.
func (k *KeptClaim) Vote(req *KeepRequest, now time.Time) bool {
	claims := k.Claims()
	before := len(claims)
	claims = slices.DeleteFunc(claims, func(c *Claim) bool { return slices.Contains(req.GetBarred(), c.GetAttempt()) })
	if len(claims) == 0 && req.GetClaim() != nil {
		k.setClaims([]*Claim{req.GetClaim()})
		k.Expires = now.Add(KeyLife).UnixNano()
		return true
	}
	k.setClaims(claims)
	return len(claims) != before
}

// Merge adds the claims of another keeper, whose clock is behind by skew. It reports whether k has changed.
func (k *KeptClaim) Merge(other *KeptClaim, skew time.Duration) bool {
	claims := k.Claims()
	before := len(claims)
	for _, c := range other.Claims() {
		if !slices.ContainsFunc(claims, func(held *Claim) bool { return held.GetAttempt() == c.GetAttempt() }) {
			claims = append(claims, c)
		}
	}
	if len(claims) == before {
		return false
	}
	k.setClaims(claims)
	k.Expires = max(k.GetExpires(), other.GetExpires()+int64(skew))
	return true
}

// Closure is the attempt of a claim which promises that its key gets no server.
const Closure = "closed"

// IsFull reports whether the agent refuses a namespace's new keys.
func (k *KeyState) IsFull(namespace string) bool {
	return k.GetAllFull() || slices.Contains(k.GetFull(), namespace)
}

// Acts reports whether committing the request twice would leave its mark twice.
func (r *AllocateRequest) Acts() bool {
	return len(r.GetCounters())+len(r.GetLists())+len(r.GetLabels())+len(r.GetAnnotations()) > 0
}

// Predates reports whether the server may be in a match that began before its agent's journal did.
func (s *Server) Predates(journal int64) bool {
	return s.Cause().Reason == reasons.JournalLost || s.Phase().InUse() && s.GetAllocation().GetAt() < journal
}

// ArbitratedClaim returns the request's claim if arbiters decided it. One arbiter can be lost, so the server has to
// remember such a claim too.
func (r *AllocateRequest) ArbitratedClaim() *Claim {
	if r.GetEpoch() != 0 {
		return nil
	}
	return r.GetClaim()
}

// MaxShares bounds Allocation.Shares, since the record is journalled and sent whole on each change.
const MaxShares = 16

// Share records that a request has allocated the server again. Its claim is kept if a second commit would count twice.
func (a *Allocation) Share(req *AllocateRequest, now time.Time) {
	a.Shared = true
	if claim := req.ArbitratedClaim(); claim != nil && len(req.GetCounters())+len(req.GetLists()) > 0 {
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
