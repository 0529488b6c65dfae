// Package journal keeps an agent's tables in a bbolt file, so that they outlive its process.
//
// Nothing is synced to disk: a crash of the machine also ends the games. Format 1 has one bucket for each Kind, and
// each value is a CRC-32 followed by a protocol buffer from agentpb. A bucket's sequence, unless it is 0, is 1 plus
// the weights of its records, so that a record that is missing or out of date is noticed as well as a changed one.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/proto"
)

const format = "1"

// maxRecord is far above any real record. A garbled length must not send the checksum through gigabytes.
const maxRecord = 64 << 20

// Kind is a table of the journal.
type Kind string

// The tables.
const (
	Servers  Kind = "servers"
	Outcomes Kind = "outcomes"
	Claims   Kind = "claims"
	Releases Kind = "releases"
	Node     Kind = "node"
	meta     Kind = "meta"
)

var kinds = []Kind{Servers, Outcomes, Claims, Releases, Node, meta}

// Entry is one write. A nil Value deletes the key.
type Entry struct {
	Kind  Kind
	Key   string
	Value []byte
}

// Encode makes the entry that writes a message.
func Encode(kind Kind, key string, m proto.Message) Entry {
	// Marshalling fails only on invalid UTF-8, and every string here has come through a decoder that checks it.
	value, _ := proto.MarshalOptions{}.MarshalAppend([]byte{}, m)
	return Entry{Kind: kind, Key: key, Value: value}
}

// Contents is what a journal held when it was opened.
type Contents struct {
	Tables map[Kind]map[string][]byte
	// Created is when the journal began. It knows nothing of what happened earlier.
	Created time.Time
	// Fresh is set if it began just now, with only the spares, and Damage says why if there was an unreadable one.
	Fresh  bool
	Damage error
}

// Journal is an open journal.
type Journal struct {
	db     *bolt.DB
	path   string
	file   os.FileInfo
	spares *spares
	closed atomic.Bool
}

// Open reads the journal at path, or starts one. An unreadable file is kept beside it as <path>.damaged.
func Open(path string, now time.Time) (*Journal, Contents, error) {
	return OpenWithSpares(path, "", now)
}

// OpenWithSpares is Open for a journal that keeps spares in a folder, which must last no longer than the agent's pod.
func OpenWithSpares(path, dir string, now time.Time) (*Journal, Contents, error) {
	contents, old, err := read(path)
	if old != nil {
		defer func() { _ = old.Close() }() // holds the lock until the new file is in place
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, Contents{}, fmt.Errorf("journal %s is locked: another agent is running on this node", path)
	}
	if err != nil {
		contents = Contents{Created: now, Fresh: true, Tables: map[Kind]map[string][]byte{meta: {
			"format": []byte(format), "created": []byte(strconv.FormatInt(now.UnixNano(), 10)),
		}}}
		newSpares(dir).read(contents.Tables)
		if !errors.Is(err, fs.ErrNotExist) {
			contents.Damage = err
			if err := os.Rename(path, path+".damaged"); err != nil {
				return nil, Contents{}, fmt.Errorf("setting the damaged journal aside: %w", err)
			}
		}
	}
	j, err := rewrite(path, contents.entries)
	if err != nil {
		return nil, Contents{}, fmt.Errorf("writing journal %s: %w", path, err)
	}
	j.spares = newSpares(dir)
	if err := j.spares.reset(contents.Tables); err != nil {
		return nil, Contents{}, errors.Join(fmt.Errorf("writing the journal's spares: %w", err), j.release())
	}
	return j, contents, nil
}

func read(path string) (contents Contents, db *bolt.DB, err error) {
	// bbolt trusts its file: damage shows as a panic or a memory fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the file is corrupt: %v", r)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return contents, nil, err
	}
	defer file.Close()
	if db, err = bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: 2 * time.Second}); err != nil {
		return contents, nil, err
	}
	if err := checkRoots(file, db.Info().PageSize); err != nil {
		return contents, db, err
	}
	contents.Tables = map[Kind]map[string][]byte{}
	err = db.View(func(tx *bolt.Tx) error {
		if err := checkShape(file, tx.Cursor().Bucket()); err != nil {
			return err
		}
		for _, kind := range kinds {
			table, err := readTable(file, tx.Bucket([]byte(kind)))
			if err != nil {
				return fmt.Errorf("table %s: %w", kind, err)
			}
			contents.Tables[kind] = table
		}
		return nil
	})
	if err != nil {
		return contents, db, err
	}
	if found := string(contents.Tables[meta]["format"]); found != format {
		return contents, db, fmt.Errorf("it has format %q, and this agent reads format %s", found, format)
	}
	created, err := strconv.ParseInt(string(contents.Tables[meta]["created"]), 10, 64)
	contents.Created = time.Unix(0, created)
	return contents, db, err
}

func readTable(file io.ReaderAt, bucket *bolt.Bucket) (map[string][]byte, error) {
	if bucket == nil {
		return nil, errors.New("it is missing")
	}
	if err := checkShape(file, bucket); err != nil {
		return nil, err
	}
	table, total := map[string][]byte{}, uint64(1)
	err := bucket.ForEach(func(key, record []byte) error {
		if len(key)+len(record) > maxRecord || !sealed(key, record) {
			return errors.New("a record fails its checksum")
		}
		table[string(key)] = append([]byte{}, record[4:]...)
		total += weight(record)
		return nil
	})
	if want := bucket.Sequence(); err == nil && want != 0 && want != total {
		err = errors.New("a record is missing or out of date")
	}
	return table, err
}

// Write makes all the changes or none.
func (j *Journal) Write(entries ...Entry) error {
	undo, err := j.commit(entries, bolt.DefaultFillPercent)
	if err != nil {
		return err
	}
	if err = j.spares.write(entries); err == nil {
		return nil
	}
	// The caller goes on as if nothing had changed, so the next process must find the same.
	_, undoErr := j.commit(undo, bolt.DefaultFillPercent)
	_ = j.spares.write(undo) // one that cannot be put back is removed, or has not changed
	return errors.Join(err, undoErr)
}

// commit changes the file alone, and returns the entries that would change it back.
func (j *Journal) commit(entries []Entry, fill float64) (undo []Entry, err error) {
	undo = make([]Entry, len(entries))
	err = j.db.Update(func(tx *bolt.Tx) error {
		for i, e := range entries {
			bucket, key := tx.Bucket([]byte(e.Kind)), []byte(e.Key)
			bucket.FillPercent = fill
			old, back := bucket.Get(key), Entry{Kind: e.Kind, Key: e.Key}
			if len(old) >= 4 {
				back.Value = append([]byte{}, old[4:]...)
			}
			undo[len(entries)-1-i] = back
			total := bucket.Sequence() - weight(old)
			var err error
			if e.Value == nil {
				err = bucket.Delete(key)
			} else {
				record := seal(key, e.Value)
				total += weight(record)
				err = bucket.Put(key, record)
			}
			if err == nil {
				err = bucket.SetSequence(total)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return undo, err
}

// Close releases the file. The spares may not outlast this process, so one that cannot be read is begun again from them.
func (j *Journal) Close() error {
	if err := j.release(); err != nil || j.spares.dir == "" || j.closed.Swap(true) {
		return err
	}
	if _, db, err := read(j.path); db != nil && db.Close() == nil && err == nil {
		return nil
	}
	next, _, err := OpenWithSpares(j.path, j.spares.dir, time.Now())
	if err != nil {
		return err
	}
	return next.release()
}

func (j *Journal) release() error {
	defer j.spares.close()
	return j.db.Close()
}

// weight is a stored record's part of its bucket's sequence: one in the count, and its checksum.
func weight(record []byte) uint64 {
	if len(record) < 4 {
		return 0
	}
	return 1<<32 + uint64(binary.BigEndian.Uint32(record))
}

// seal makes the stored record of a value.
func seal(key, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(value)), checksum(key, value)), value...)
}

func sealed(key, record []byte) bool {
	return len(record) >= 4 && binary.BigEndian.Uint32(record) == checksum(key, record[4:])
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
