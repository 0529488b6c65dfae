package allocator

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"berth.dev/berth/api/impl/agentpb"
)

// digest is an encoding that must never change, since replicas of different versions compare hashes of it. Protobuf
// promises no such thing. Each item is a tag and its values, and what is unset is left out, so a new field can join
// without changing the hash of a request that does not use it.
type digest []byte

func (d *digest) add(tag string, values ...string) {
	*d = binary.AppendUvarint(*d, uint64(len(values)))
	*d = append(binary.AppendUvarint(*d, uint64(len(tag))), tag...)
	for _, v := range values {
		*d = append(binary.AppendUvarint(*d, uint64(len(v))), v...)
	}
}

func (d *digest) flag(tag string, set bool) {
	if set {
		d.add(tag)
	}
}

func (d *digest) number(tag string, n int64, set bool) {
	if set {
		d.add(tag, strconv.FormatInt(n, 10))
	}
}

func (d *digest) pairs(tag string, m map[string]string) {
	each(m, func(key, value string) { d.add(tag, key, value) })
}

func (d *digest) bounds(tag string, m map[string]*agentpb.Bounds) {
	each(m, func(key string, b *agentpb.Bounds) {
		d.add(tag, key)
		d.number("minCount", b.GetMinCount(), b.GetMinCount() != 0)
		d.number("maxCount", b.GetMaxCount(), b.GetMaxCount() != 0)
		d.number("minAvailable", b.GetMinAvailable(), b.GetMinAvailable() != 0)
		d.number("maxAvailable", b.GetMaxAvailable(), b.GetMaxAvailable() != 0)
		if b.GetContains() != "" {
			d.add("contains", b.GetContains())
		}
	})
}

func (d digest) sum() string {
	sum := sha256.Sum256(d)
	return hex.EncodeToString(sum[:16])
}

func each[V any](m map[string]V, fn func(string, V)) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		fn(key, m[key])
	}
}

// hashKey names a key to its keepers. Each try of one that may go to any cluster is a key of its own.
func hashKey(namespace, key string, try uint32) string {
	var d digest
	d.add("key", namespace, key)
	d.number("try", int64(try), try != 0)
	return d.sum()
}

// KeyNumber is the same on every replica for the requests with one namespace and key.
func (r *Request) KeyNumber() uint64 {
	sum := sha256.Sum256([]byte(r.Namespace + "/" + r.Key))
	return binary.BigEndian.Uint64(sum[:])
}

// SelectorsHash is the same for the requests that the same servers fit.
func (r *Request) SelectorsHash() string {
	return hashKey(r.Namespace, fingerprint(&Request{Selectors: r.Selectors}), 0)
}

// fingerprint hashes what a request asks for, and not how it was written.
func fingerprint(r *Request) string {
	d := make(digest, 0, 256)
	d.flag("distributed", r.Distributed)
	d.flag("anyCluster", r.Reach != nil) // without the latencies, which a retry may have measured again
	for _, sel := range r.AllSelectors() {
		d.add("selector")
		d.flag("allocated", sel.GetAllocated())
		d.pairs("matchLabel", sel.GetLabels())
		for _, e := range sel.GetExpressions() {
			d.add("expression", e.GetKey(), strconv.Itoa(int(e.GetOperator())))
			d.add("values", slices.Sorted(slices.Values(e.GetValues()))...)
		}
		d.bounds("matchCounter", sel.GetCounters())
		d.bounds("matchList", sel.GetLists())
	}
	for _, p := range r.Priorities {
		d.add("priority", p.GetKey())
		d.flag("ofList", p.GetList())
		d.flag("descending", p.GetDescending())
	}
	d.pairs("label", r.Labels)
	d.pairs("annotation", r.Annotations)
	each(r.Counters, func(key string, a *agentpb.CounterAction) {
		d.add("counter", key)
		d.number("add", a.GetAdd(), a.GetAdd() != 0)
		d.number("capacity", a.GetCapacity(), a != nil && a.Capacity != nil)
	})
	each(r.Lists, func(key string, a *agentpb.ListAction) {
		d.add("list", key)
		d.add("add", a.GetAdd()...)
		d.add("delete", a.GetDelete()...)
		d.number("capacity", a.GetCapacity(), a != nil && a.Capacity != nil)
	})
	return d.sum()
}
