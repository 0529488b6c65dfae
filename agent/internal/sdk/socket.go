package sdk

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// socket is a run's unix socket.
type socket struct {
	net.Listener
	path string
	file os.FileInfo
	// used is when a call first came through it.
	used atomic.Pointer[time.Time]
	// inherited says that its folder is one in which a relay has used an earlier socket.
	inherited bool
}

// unusedName is a file that marks a folder which no relay is known to have mounted.
const unusedName = "unused"

// socketKey finds in a request's context the *socket that it came through.
type socketKey struct{}

// newSocket keeps a folder that exists, because a relay's mount would go on showing the old one.
func newSocket(folder string) (*socket, error) {
	path := filepath.Join(folder, SocketName)
	_, noSocket := os.Lstat(path)
	_, noMark := os.Lstat(filepath.Join(folder, unusedName))
	inherited := noSocket == nil && noMark != nil
	err := errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o755), os.RemoveAll(path))
	if err == nil && !inherited {
		err = os.WriteFile(filepath.Join(folder, unusedName), nil, 0o644)
	}
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	// By the time this listener closes, the path may belong to its successor.
	listener.SetUnlinkOnClose(false)
	s := &socket{Listener: listener, path: path, inherited: inherited}
	if err = os.Chmod(path, 0o666); err == nil {
		s.file, err = os.Stat(path)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return s, nil
}

func (s *socket) use(now time.Time) {
	if s.used.CompareAndSwap(nil, &now) {
		_ = os.Remove(filepath.Join(filepath.Dir(s.path), unusedName)) // left there, it only makes the next agent wait for a call
	}
}

// inPlace reports whether the socket, which may be nil, is still the file at its path, and open to the relay.
func (s *socket) inPlace() bool {
	if s == nil {
		return false
	}
	found, err := os.Stat(s.path)
	return err == nil && os.SameFile(found, s.file) && found.Mode() == s.file.Mode()
}
