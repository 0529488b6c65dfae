package journal

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Many entries are written in the order of their keys, and in batches. One transaction would hold every page that it
// touches in memory, and would split none until its end, which takes minutes for a node's most keys.
const (
	batchEntries = 1000
	// packed is how full a new file's pages are, since a journal in /run takes memory.
	packed = 0.9
)

// InBatches writes any number of entries that need not change together, and reorders them.
func InBatches(entries []Entry, write func(...Entry) error) error {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Key, b.Key)) })
	for batch := range slices.Chunk(entries, batchEntries) {
		if err := write(batch...); err != nil {
			return err
		}
	}
	return nil
}

// entries yields each table in order.
func (c Contents) entries(yield func(Entry) bool) {
	for kind, table := range c.Tables {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if !yield(Entry{kind, key, table[key]}) {
				return
			}
		}
	}
}

// rewrite copies the entries to a new file, so that damage which reading did not reach cannot strike later.
func rewrite(path string, entries iter.Seq[Entry]) (*Journal, error) {
	next := path + ".new"
	if err := os.RemoveAll(next); err != nil {
		return nil, err
	}
	db, err := bolt.Open(next, 0o600, &bolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, NoStatistics: true, FreelistType: bolt.FreelistMapType, Timeout: time.Second,
	})
	if err != nil {
		return nil, err
	}
	db.AllocSize = 1 << 20
	j := &Journal{db: db, path: path, spares: newSpares("")}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, kind := range kinds {
			bucket, err := tx.CreateBucket([]byte(kind))
			if err == nil {
				err = bucket.SetSequence(1)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = j.load(entries)
	}
	if err == nil {
		j.file, err = os.Stat(next)
	}
	if err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return j, nil
}

func (j *Journal) load(entries iter.Seq[Entry]) error {
	var batch []Entry
	for e := range entries {
		if batch = append(batch, e); len(batch) < batchEntries {
			continue
		}
		if _, err := j.commit(batch, packed); err != nil {
			return err
		}
		batch = batch[:0]
	}
	_, err := j.commit(batch, packed)
	return err
}
