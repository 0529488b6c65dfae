package waiting

// Places counts the places that waiting callers take up. The zero value has none taken. It is not safe for concurrent use.
type Places struct {
	taken map[string]int // by namespace
	all   int
}

// Take reports whether a caller got its n places. limit is a namespace's, which its first caller may pass. The
// replica's is above that, so that a busy namespace leaves room for the others.
func (p *Places) Take(namespace string, n, limit int) bool {
	if taken := p.taken[namespace]; taken > 0 && taken+n > limit || p.all+n > limit+limit/4 {
		return false
	}
	if p.taken == nil {
		p.taken = map[string]int{}
	}
	p.taken[namespace] += n
	p.all += n
	return true
}

// Free undoes Take.
func (p *Places) Free(namespace string, n int) {
	p.all -= n
	if p.taken[namespace] -= n; p.taken[namespace] == 0 {
		delete(p.taken, namespace)
	}
}

// Empty reports whether nothing is counted.
func (p *Places) Empty() bool { return p.all == 0 && len(p.taken) == 0 }
