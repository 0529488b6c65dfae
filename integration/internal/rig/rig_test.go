package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestWaitingExclusiveGoesBeforeLaterShared(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gate")
	var holders []func()
	for range 2 {
		leave, err := enter(t.Context(), path, syscall.LOCK_SH)
		if err != nil {
			t.Fatal(err)
		}
		holders = append(holders, leave)
	}
	order := make(chan int, 2)
	queue := func(how int) {
		leave, err := enter(t.Context(), path, how)
		order <- how
		if err != nil {
			t.Error(err)
			return
		}
		leave()
	}
	go queue(syscall.LOCK_EX)
	err := Poll(t.Context(), Patience, func(context.Context) error {
		f, err := os.Open(path + ".turnstile")
		if err != nil {
			return err
		}
		defer f.Close()
		if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			return errors.New("nobody is at the turnstile")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := enter(brief, path, syscall.LOCK_SH); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a shared latecomer got %v, want to wait", err)
	}
	go queue(syscall.LOCK_SH)
	if len(order) > 0 {
		t.Fatal("the gate let someone in while two shared holders had it and an exclusive one waited")
	}
	for _, leave := range holders {
		leave()
	}
	if first, second := <-order, <-order; first != syscall.LOCK_EX || second != syscall.LOCK_SH {
		t.Error("the shared latecomer went first")
	}
}

func TestMetricsSum(t *testing.T) {
	m, err := ParseMetrics([]byte("# HELP a\na{resource=\"x y\",verb=\"GET\"} 1\na{subresource=\"x y\",verb=\"PUT\"} 2\na_total 4\n"))
	if err != nil {
		t.Fatal(err)
	}
	if all, one := m.Sum("a"), m.Sum("a", `resource="x y"`); all != 3 || one != 1 {
		t.Errorf("got %v and %v, want 3 and 1", all, one)
	}
}
