package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// word is what a name or an id may hold. PostgreSQL refuses some other text.
var word = regexp.MustCompile(`^[\w.:-]*$`)

// settleTime keeps a record that has only just been stored from being judged by an older list of nodes.
const settleTime = 30 * time.Second

// maxPresumed keeps a transaction short, so that other writers get their turn and a caller who gives up undoes little.
const maxPresumed = 50

const nextOfPod = `SELECT started FROM berth_records WHERE pod = $1 AND started > $2 AND is_match = 1 ORDER BY started LIMIT 1`

type details struct {
	Steps []matches.Step `json:"steps,omitempty"`
	Log   *matches.Log   `json:"log,omitempty"`
}

var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

func pack(d details) ([]byte, error) {
	var packed bytes.Buffer
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(d), w.Close())
	return packed.Bytes(), err
}

func unpack(packed []byte, into *matches.Record) error {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(r).Decode(into)
}

// Put takes a batch if it follows the node's cursor, and returns the cursor that the store then has.
func (s *Store) Put(ctx context.Context, b search.Batch) (cursor string, err error) {
	now := s.now()
	err = s.write(ctx, func(t *tx) {
		var written int64
		if t.row(`SELECT position, written FROM berth_cursors WHERE node = $1`, []any{b.Node}, &cursor, &written); cursor != b.After {
			return
		}
		lost := int64(b.Lost)
		for _, raw := range b.Records {
			var r matches.Record
			// A node speaks only for itself.
			if json.Unmarshal(raw, &r) != nil || r.Node != b.Node || !storable(&r) {
				lost++
			} else if endOf(&r) > now.Add(-s.limits.MaxAge).UnixNano() {
				s.put(t, &r, now)
			}
		}
		t.dropped("records", lost, now)
		if b.Complete {
			playing := sets.New(b.Playing...)
			s.presume(t, now, reasons.Unreported, "its node no longer has the match, and has no record of how it ended",
				`SELECT id, pod FROM berth_records WHERE ended = $1 AND node = $2 ORDER BY started DESC`, b.Node, func(pod string) bool {
					defer playing.Delete(pod) // only its latest match can be the one
					return playing.Has(pod)
				})
		}
		if cursor != b.Cursor || cursor != "" && written < now.Add(-s.limits.MaxAge/2).UnixNano() { // or Trim would take the node to have left
			cursor = b.Cursor
			t.exec(`INSERT INTO berth_cursors VALUES ($1, $2, $3) ON CONFLICT (node) DO UPDATE SET position = $2, written = $3`, b.Node, cursor, now.UnixNano())
		}
	})
	return cursor, err
}

func storable(r *matches.Record) bool {
	return r.ID != "" && len(r.ID) <= 128 && word.MatchString(r.ID+r.Namespace+r.Set+r.Revision+r.Pod+reasonOf(r))
}

// PutMissing takes those records that the store has nothing of. They are a coordinator's, and their nodes' own replace them.
func (s *Store) PutMissing(ctx context.Context, records []matches.Record) error {
	now := s.now()
	return s.write(ctx, func(t *tx) {
		for _, r := range records {
			var n int64
			if storable(&r) && !t.row(`SELECT n FROM berth_records WHERE id = $1`, []any{r.ID}, &n) {
				s.put(t, &r, now)
			}
		}
	})
}

// KeepNodes ends the matches of every node but these.
func (s *Store) KeepNodes(ctx context.Context, nodes []string) (err error) {
	for more := true; more && err == nil; {
		now := s.now()
		err = s.write(ctx, func(t *tx) {
			more = s.presume(t, now, reasons.NodeDeleted, "its node has left the cluster; this is when that was noticed",
				`SELECT id, node FROM berth_records WHERE ended = $1 AND started < $2`, now.Add(-settleTime).UnixNano(), sets.New(nodes...).Has)
		})
	}
	return err
}

// presume ends those open matches of a query whose second column does not live, and reports whether more may be left.
func (s *Store) presume(t *tx, now time.Time, reason reasons.Reason, message, query string, arg any, lives func(string) bool) (more bool) {
	var id, owner string
	var over []string
	if t.err == nil {
		t.err = each(t.ctx, t.Tx, query, []any{never, arg}, []any{&id, &owner}, func() bool {
			if !lives(owner) {
				over = append(over, id)
			}
			return len(over) < maxPresumed
		})
	}
	for _, id := range over {
		var r matches.Record
		if t.err == nil {
			r, t.err = get(t.ctx, t.Tx, id)
		}
		var next int64 // an exit after that is not this match's
		at := now.UTC()
		if t.row(nextOfPod, []any{r.Pod, r.Started.UnixNano()}, &next) {
			at = time.Unix(0, next).UTC()
		}
		r.Ending = &matches.Ending{Time: at, Reason: reason, Message: message, By: matches.ByNode, Lost: reason == reasons.NodeDeleted, Presumed: true}
		r.Steps, r.Log = append(r.Steps, matches.Step{Time: at, What: "Ended", Detail: string(reason)}), &matches.Log{Missing: "the node never sent it"}
		s.put(t, &r, now)
	}
	return len(over) == maxPresumed
}

func endOf(r *matches.Record) int64 {
	if r.Ending == nil {
		return never
	}
	return r.Ending.Time.UnixNano()
}

func reasonOf(r *matches.Record) string {
	if r.Ending == nil {
		return ""
	}
	return string(r.Ending.Reason)
}

// replaces says that a reported ending stands, though its log may grow, until its node learns of an earlier one. No node
// rewrites another's record.
func replaces(next, old *matches.Record, reported bool) bool {
	return next.Node == old.Node && (old.Ending == nil || old.Ending.Presumed || endOf(next) == endOf(old) || endOf(next) < endOf(old) && reported)
}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *Store) put(t *tx, r *matches.Record, now time.Time) {
	var n, oldSize int64
	var oldBody []byte
	var old *matches.Record
	reported := r.Ending != nil && !r.Ending.Presumed // by the node, which an exit that explains it does not change
	t.explain(r)
	if t.row(`SELECT n, size, body FROM berth_records WHERE id = $1`, []any{r.ID}, &n, &oldSize, &oldBody) {
		if t.err = json.Unmarshal(oldBody, &old); t.err != nil || !replaces(r, old, reported) {
			return
		}
		r.Started = old.Started // one that is recalled after a lost journal is only to the second
	}
	brief := *r
	brief.Steps, brief.Log = nil, nil
	body, err := json.Marshal(brief)
	packed, packing := pack(details{r.Steps, r.Log})
	if t.err = errors.Join(t.err, err, packing); t.err != nil {
		return
	}
	terms, started, ended := termsOf(r), r.Started.UnixNano(), endOf(r)
	size := int64(len(body)+len(packed))*5/4 + 40*int64(len(terms)) + 400 // with the indexes, and pages that are not full
	changing := []any{r.Revision, r.Pod, ended, int64(number(r.Ending != nil)) * max(ended-started, 0), reasonOf(r), number(r.Ending != nil && r.Ending.Lost), size, body}
	var had []int64
	if old == nil {
		t.row(`INSERT INTO berth_records (revision, pod, ended, lasted, reason, lost, size, body, id, namespace, set_name, node, is_match, started)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING n`,
			append(changing, r.ID, r.Namespace, r.Set, r.Node, number(r.Kind == matches.KindMatch), started), &n)
		t.add("records", 1)
	} else {
		t.exec(`UPDATE berth_records SET revision = $1, pod = $2, ended = $3, lasted = $4, reason = $5, lost = $6, size = $7, body = $8 WHERE n = $9`, append(changing, n)...)
		had = termsOf(old)
	}
	t.exec(`INSERT INTO berth_details VALUES ($1, $2) ON CONFLICT (n) DO UPDATE SET packed = $2`, n, packed)
	t.index(n, started, had, terms)
	t.add("bytes", size-oldSize)
	s.announce(t, old, &brief, now)
}

func (t *tx) index(n, started int64, had, has []int64) {
	for _, term := range had {
		if !slices.Contains(has, term) {
			t.exec(`DELETE FROM berth_terms WHERE term = $1 AND started = $2 AND n = $3`, term, started, n)
		}
	}
	for _, term := range has {
		if !slices.Contains(had, term) {
			t.exec(`INSERT INTO berth_terms VALUES ($1, $2, $3)`, term, started, n)
		}
	}
}
