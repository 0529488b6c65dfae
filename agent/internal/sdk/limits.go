package sdk

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// The limits of one run. docs/sdk.md states them.
const (
	maxConnections = 32
	// maxCalls counts streams too. It leaves room for other calls when every watch is taken.
	maxCalls   = 24
	maxWatches = 16

	// Calls past this rate are delayed, since few games retry a call that fails.
	callsPerSecond = 200
	callBurst      = 1000

	maxRequestBytes = 256 << 10
	maxHeaderBytes  = 8 << 10
	maxRequestID    = 64

	// A run's backlog holds up to maxBacklogBytes, or minBacklogBytes while the node's together are past their limit.
	maxBacklogBytes     = 4 << 20
	minBacklogBytes     = 256 << 10
	maxNodeBacklogBytes = 64 << 20
	// resumeWithin is how long a new agent waits for the watches that its predecessor served.
	resumeWithin = 10 * time.Second
	// sendWithin is how long games that do not read can hold up the agent's stop.
	sendWithin = time.Second

	maxListValueLength = v1alpha1.MaxListValueLength
	maxSilentPeriods   = 1 << 20
	maxReserveSeconds  = 10 * 365 * 24 * 3600

	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute
)
