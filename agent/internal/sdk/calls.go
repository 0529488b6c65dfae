package sdk

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/util/validation"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// metadataPrefix goes before every key that a game sets, so that it cannot pose as another set in a selector.
const metadataPrefix = "agones.dev/sdk-"

var (
	errUnknownRun = status.Error(codes.Unavailable, "the node's agent does not know this server yet")
	// errUnchanged ends an edit that has nothing to journal.
	errUnchanged = errors.New("unchanged")
)

func (c call) ready(*sdkpb.Empty) (*sdkpb.Empty, error) {
	if c.firstTry != 0 {
		// The first try may have worked, and a matchmaker may have taken the server since, or be about to.
		// A second Ready would put that match back in the pool.
		s, _ := c.backend.Get(c.run)
		if s == nil {
			return nil, errUnknownRun
		}
		lostSince := s.GetReason() == v1alpha1.ReasonJournalLost && s.GetStateSince() > c.firstTry
		if s.GetSdkReadyAt() > c.firstTry || s.GetAllocation().GetAt() > c.firstTry || lostSince {
			return &sdkpb.Empty{}, nil
		}
	}
	return &sdkpb.Empty{}, c.backend.Ready(c.run)
}

func (c call) allocate(*sdkpb.Empty) (*sdkpb.Empty, error) {
	return &sdkpb.Empty{}, c.backend.Allocate(c.run)
}

func (c call) shutdown(*sdkpb.Empty) (*sdkpb.Empty, error) {
	return &sdkpb.Empty{}, c.backend.Shutdown(c.run)
}

// reserve cuts a very long time short, since it would overflow a time.Duration.
func (c call) reserve(d *sdkpb.Duration) (*sdkpb.Empty, error) {
	if d.GetSeconds() < 0 {
		return nil, status.Errorf(codes.InvalidArgument, "cannot reserve for %d seconds: use 0 for no expiry", d.GetSeconds())
	}
	length := time.Duration(min(d.GetSeconds(), maxReserveSeconds)) * time.Second
	c.reply.Set(headerCallIn, length.String())
	return &sdkpb.Empty{}, c.backend.Reserve(c.run, length)
}

func (c call) ping(*sdkpb.Empty) (*sdkpb.Empty, error) {
	c.reply.Set(headerCovers, c.backend.Ping(c.run).String())
	return &sdkpb.Empty{}, nil
}

// silence is the relay's own call. Its number is a count of periods.
func (c call) silence(periods *wrapperspb.UInt32Value) (*sdkpb.Empty, error) {
	c.backend.Silence(c.run, int(min(periods.GetValue(), maxSilentPeriods)))
	return &sdkpb.Empty{}, nil
}

func (c call) getGameServer(*sdkpb.Empty) (*sdkpb.GameServer, error) {
	if view := c.view(); view != nil {
		return view, nil
	}
	return nil, errUnknownRun
}

func (c call) setLabel(kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	key, err := metadataKey(kv.GetKey())
	if err != nil {
		return nil, err
	}
	if problems := validation.IsValidLabelValue(kv.GetValue()); len(problems) > 0 {
		return nil, status.Errorf(codes.InvalidArgument, "label value %.80q: %s", kv.GetValue(), problems[0])
	}
	_, err = c.edit(func(s *agentpb.Server) error {
		if !put(&s.Labels, key, kv.GetValue()) {
			return errUnchanged
		}
		if count, _ := gameShare(s.Labels); count > maxLabels {
			return status.Errorf(codes.ResourceExhausted, "a game may set at most %d labels", maxLabels)
		}
		return nil
	})
	return &sdkpb.Empty{}, err
}

func (c call) setAnnotation(kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	key, err := metadataKey(kv.GetKey())
	if err != nil {
		return nil, err
	}
	_, err = c.edit(func(s *agentpb.Server) error {
		if !put(&s.Annotations, key, kv.GetValue()) {
			return errUnchanged
		}
		if _, size := gameShare(s.Annotations); size > maxAnnotationBytes {
			return status.Errorf(codes.ResourceExhausted, "a game's annotations may take at most %d KiB in all", maxAnnotationBytes>>10)
		}
		return nil
	})
	return &sdkpb.Empty{}, err
}

func metadataKey(key string) (string, error) {
	key = metadataPrefix + key
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return "", status.Errorf(codes.InvalidArgument, "key %.100q: %s", key, problems[0])
	}
	return key, nil
}

// put sets a key in a map that may be nil, and reports whether that changed it.
func put(m *map[string]string, key, value string) bool {
	if old, ok := (*m)[key]; ok && old == value {
		return false
	}
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
	return true
}

// gameShare measures the entries that the game has set.
func gameShare(m map[string]string) (count, size int) {
	for key, value := range m {
		if strings.HasPrefix(key, metadataPrefix) {
			count++
			size += len(key) + len(value)
		}
	}
	return count, size
}

// edit applies change at most once for the call's id, and returns the record as it then stands.
func (c call) edit(change func(*agentpb.Server) error) (*agentpb.Server, error) {
	var unchanged *agentpb.Server
	edited, err := c.backend.Edit(c.run, func(s *agentpb.Server) error {
		err := errUnchanged
		if c.id == "" || c.id != s.GetSdkRequest() {
			err = change(s)
		}
		if errors.Is(err, errUnchanged) {
			unchanged = s
		} else if c.id != "" {
			s.SdkRequest = c.id
		}
		return err
	})
	if unchanged != nil {
		return unchanged, nil
	}
	return edited, err
}
