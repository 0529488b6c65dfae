package journal

import (
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// Mend writes the journal again if its file has been removed or replaced, and reports whether it did. Until then,
// writes go to a file that the next agent would not find.
func (j *Journal) Mend() (bool, error) {
	if found, err := os.Stat(j.path); err == nil && os.SameFile(found, j.file) {
		return false, nil
	}
	var next *Journal
	err := j.db.View(func(tx *bolt.Tx) (err error) {
		next, err = rewrite(j.path, func(yield func(Entry) bool) {
			for _, kind := range kinds {
				cursor := tx.Bucket([]byte(kind)).Cursor()
				for key, record := cursor.First(); key != nil; key, record = cursor.Next() {
					if !yield(Entry{kind, string(key), record[4:]}) {
						return
					}
				}
			}
		})
		return err
	})
	if err != nil {
		return false, fmt.Errorf("journal %s is gone, and cannot be written again: %w", j.path, err)
	}
	old := j.db
	j.db, j.file = next.db, next.file
	return true, old.Close()
}

const (
	// copiedBytes covers the pages that a write copies beside its own records.
	copiedBytes = 64 << 10
	roomKey     = "room"
)

// CheckRoom fails unless a write of so many bytes would succeed now. It makes one, and takes it back.
func (j *Journal) CheckRoom(size int) error {
	if err := j.Write(Entry{Kind: Node, Key: roomKey, Value: make([]byte, size+copiedBytes)}); err != nil {
		return err
	}
	return j.Write(Entry{Kind: Node, Key: roomKey})
}
