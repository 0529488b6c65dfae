package journal

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"

	bolt "go.etcd.io/bbolt"
)

// The layout of a bbolt page.
const (
	pageHeader, branchElement = 16, 16
	flagsAt, countAt, childAt = 8, 10, 8
	branchPage, leafPage      = 1, 2
	// rootBytes is what the checksum of a root page covers, after the header.
	rootBytes = 56
)

var errShape = errors.New("its pages do not form a tree")

// checkRoots fails unless both root pages are whole. bbolt alternates between them, and if the newer is damaged it
// silently uses the older, which lacks the last write.
func checkRoots(file io.ReaderAt, pageSize int) error {
	for page := range 2 {
		root, sum := make([]byte, rootBytes+8), fnv.New64a()
		_, err := file.ReadAt(root, int64(page*pageSize+pageHeader))
		if sum.Write(root[:rootBytes]); err != nil || sum.Sum64() != binary.NativeEndian.Uint64(root[rootBytes:]) {
			return errors.New("a root page is damaged")
		}
	}
	return nil
}

// checkShape fails unless a bucket's pages form a tree. bbolt's cursor would follow a cycle until memory ran out,
// which no recover can catch.
func checkShape(file io.ReaderAt, bucket *bolt.Bucket) error {
	if bucket.Root() == 0 { // it lies within its parent's page, and must be a leaf
		if bucket.Stats().InlineBucketInuse == 0 {
			return errShape
		}
		return nil
	}
	pageSize := int64(bucket.Tx().DB().Info().PageSize)
	seen := map[uint64]bool{}
	for queue := []uint64{uint64(bucket.Root())}; len(queue) > 0; queue = queue[1:] {
		at, header := int64(queue[0])*pageSize, make([]byte, pageHeader)
		if _, err := file.ReadAt(header, at); err != nil || seen[queue[0]] {
			return errShape
		}
		seen[queue[0]] = true
		flags, count := binary.NativeEndian.Uint16(header[flagsAt:]), int(binary.NativeEndian.Uint16(header[countAt:]))
		if flags == leafPage {
			continue
		}
		elements := make([]byte, count*branchElement)
		if _, err := file.ReadAt(elements, at+pageHeader); err != nil || flags != branchPage || count == 0 {
			return errShape
		}
		for i := range count {
			queue = append(queue, binary.NativeEndian.Uint64(elements[i*branchElement+childAt:]))
		}
	}
	return nil
}
