package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/errgroup"

	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/mesh"
)

// standInForGossip gives each node a memberlist that only answers: it probes nobody, passes nothing on, publishes no
// counts and knows only itself. The first node's knows all the others, and introduces them to the coordinator in
// one exchange, as any real agent would. So the coordinator's own gossip is real and has every member.
func standInForGossip(ctx context.Context, group *errgroup.Group, nodes []*fakenode.Node, keys *identity.Credentials) error {
	if at, err := netip.ParseAddrPort(*replica); err != nil || !at.Addr().IsLoopback() {
		return fmt.Errorf("--coordinator %q must be a loopback address and port", *replica)
	}
	label, ring := keys.Gossip()
	var introducer *memberlist.Memberlist
	for _, n := range nodes {
		c := memberlist.DefaultLANConfig()
		c.Name, c.Label, c.SecretKey = n.Name+"@"+strconv.FormatInt(time.Now().UnixNano(), 36), label, ring[0]
		c.BindAddr, c.BindPort, c.AdvertiseAddr, c.AdvertisePort = n.IP.String(), gossipPort, n.IP.String(), gossipPort
		c.ProbeInterval, c.GossipInterval, c.PushPullInterval, c.EnableCompression = 0, 0, 0, false
		c.Delegate, c.LogOutput = passive{}, io.Discard
		if introducer != nil {
			c.Alive = passive{c.Name}
		}
		list, err := memberlist.Create(c)
		if err != nil {
			return err
		}
		if introducer == nil {
			introducer = list
		} else if _, err := list.Join([]string{introducer.LocalNode().Address()}); err != nil {
			return err
		}
	}
	group.Go(func() error {
		for ctx.Err() == nil {
			if _, err := introducer.Join([]string{*replica}); err == nil {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		return nil
	})
	return nil
}

// passive is the delegate of the member that it names.
type passive struct{ name string }

var errStranger = errors.New("a parked node keeps no other member")

func (p passive) NotifyAlive(peer *memberlist.Node) error {
	if peer.Name != p.name {
		return errStranger
	}
	return nil
}

// NodeMeta is the first version of the gossip payload, from an agent that has yet to publish its counts.
func (passive) NodeMeta(int) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{1, byte(mesh.RoleAgent)}, rpcPort), make([]byte, 24)...)
}

func (passive) NotifyMsg([]byte)                {}
func (passive) GetBroadcasts(_, _ int) [][]byte { return nil }
func (passive) LocalState(bool) []byte          { return nil }
func (passive) MergeRemoteState([]byte, bool)   {}
