package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// gatePath is outside the cluster's folder, because Deploy holds the gate while it makes that folder.
const gatePath = "/run/berth-rig.lock"

// Lock waits until no test or deployment in any process uses the cluster, and keeps them out until unlock.
func Lock(ctx context.Context) (unlock func(), err error) {
	return enter(ctx, gatePath, syscall.LOCK_EX)
}

// enter takes the gate, shared or exclusive. Everyone waits for it while holding a turnstile, so a
// stream of shared holders cannot starve an exclusive one.
func enter(ctx context.Context, path string, how int) (leave func(), err error) {
	turnstile, err := flock(ctx, path+".turnstile", syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turnstile.Close()
	gate, err := flock(ctx, path, how)
	if err != nil {
		return nil, err
	}
	return func() { gate.Close() }, nil
}

// flock waits in the kernel and does not poll, which would let latecomers overtake.
func flock(ctx context.Context, path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	locked := make(chan error, 1)
	go func() {
		for {
			if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
				locked <- err
				return
			}
		}
	}()
	select {
	case err = <-locked:
		if err == nil {
			return f, nil
		}
		f.Close()
	case <-ctx.Done():
		err = ctx.Err()
		go func() { <-locked; f.Close() }()
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}
