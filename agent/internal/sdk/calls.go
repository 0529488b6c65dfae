package sdk

import (
	"errors"
	"maps"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/util/validation"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/reasons"
)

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
		lostSince := s.Cause().Reason == reasons.JournalLost && s.GetStateSince() > c.firstTry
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

// silence is the relay's own call. Its number is a count of periods, and heard says whether the relay has ever had a ping.
func silence(heard bool) func(call, *wrapperspb.UInt32Value) (*sdkpb.Empty, error) {
	return func(c call, periods *wrapperspb.UInt32Value) (*sdkpb.Empty, error) {
		c.backend.Silence(c.run, int(min(periods.GetValue(), maxSilentPeriods)), heard)
		return &sdkpb.Empty{}, nil
	}
}

// disconnected is the relay's own call.
func (c call) disconnected(*sdkpb.Empty) (*sdkpb.Empty, error) {
	c.backend.Disconnected(c.run)
	return &sdkpb.Empty{}, nil
}

func (c call) getGameServer(*sdkpb.Empty) (*sdkpb.GameServer, error) {
	if view := c.view(); view != nil {
		return view, nil
	}
	return nil, errUnknownRun
}

func (c call) setLabel(kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	if problems := validation.IsValidLabelValue(kv.GetValue()); len(problems) > 0 {
		return nil, status.Errorf(codes.InvalidArgument, "label value %.80q: %s", kv.GetValue(), problems[0])
	}
	return c.setMetadata(kv, func(s *agentpb.Server) *map[string]string { return &s.Labels })
}

func (c call) setAnnotation(kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	return c.setMetadata(kv, func(s *agentpb.Server) *map[string]string { return &s.Annotations })
}

// setMetadata sets a key, or removes one that is written as for kubectl, with a "-" after it. Agones cannot store such
// a key, whereas it does store an empty value, so no game that works there loses anything.
func (c call) setMetadata(kv *sdkpb.KeyValue, field func(*agentpb.Server) *map[string]string) (*sdkpb.Empty, error) {
	name, remove := strings.CutSuffix(kv.GetKey(), "-")
	key := match.GamePrefix + name
	if remove && kv.GetValue() != "" {
		return nil, status.Errorf(codes.InvalidArgument, `key %.100q ends in "-", which removes it, so its value must be empty`, kv.GetKey())
	}
	if problems := validation.IsQualifiedName(key); len(problems) > 0 && (!remove || len(validation.IsQualifiedName(name)) > 0) {
		return nil, status.Errorf(codes.InvalidArgument, "key %.100q: %s", key, problems[0])
	}
	_, err := c.edit(func(s *agentpb.Server) error {
		m, next := field(s), map[string]string{}
		maps.Copy(next, *m)
		if remove { // the bare name is how a game knows a matchmaker's key
			delete(next, key)
			delete(next, name)
		} else {
			next[key] = kv.GetValue()
		}
		if maps.Equal(next, *m) {
			return errUnchanged
		}
		before := &agentpb.Server{Directives: s.Directives, Labels: s.Labels, Annotations: s.Annotations}
		*m = next
		return noRoom(match.CheckGameMetadata(before, s))
	})
	return &sdkpb.Empty{}, err
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.ResourceExhausted, err.Error())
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
