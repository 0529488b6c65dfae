package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// processAge returns how long ago the kernel created this process, to 10 ms. It works only on Linux.
func processAge() (time.Duration, error) {
	stat, statErr := os.ReadFile("/proc/self/stat")
	uptime, uptimeErr := os.ReadFile("/proc/uptime")
	if err := errors.Join(statErr, uptimeErr); err != nil {
		return 0, err
	}
	return parseAge(string(stat), string(uptime))
}

func parseAge(stat, uptime string) (time.Duration, error) {
	// The start is field 22, in hundredths of a second since boot. Field 2 is the name, which may hold anything.
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) < 20 {
		return 0, fmt.Errorf("%q has no start time", stat)
	}
	var started, now float64
	if _, err := fmt.Sscan(fields[19]+" "+uptime, &started, &now); err != nil {
		return 0, fmt.Errorf("read the start time and the uptime: %w", err)
	}
	return time.Duration((now - started/100) * float64(time.Second)).Round(time.Millisecond), nil
}
