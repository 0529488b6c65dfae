package agents

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"berth.dev/berth/api/impl/term"
	"berth.dev/berth/coordinator/internal/leader"
)

// freeLease is a Lease that nobody ever holds.
type freeLease struct {
	typedcoordinationv1.LeaseInterface
}

func (freeLease) Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error) {
	return &coordinationv1.Lease{}, nil
}

func (freeLease) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return lease, nil
}

func TestCallsCarryTheirTerm(t *testing.T) {
	call := func(ctx context.Context) (carried term.Number, err error) {
		err = sendTerm(ctx, "", nil, nil, nil, func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) (err error) {
			sent, _ := metadata.FromOutgoingContext(ctx)
			carried, err = term.Received(metadata.NewIncomingContext(ctx, sent))
			return err
		})
		return carried, err
	}
	running, stop := context.WithCancel(t.Context())
	defer stop()
	var leftOver context.Context
	err := leader.New(leader.Config{Leases: freeLease{}, Identity: "a", Log: slog.New(slog.DiscardHandler)}).Run(running, func(ctx context.Context) {
		if n, err := call(ctx); err != nil || n == term.None || n != leader.TermOf(ctx).Number {
			t.Errorf("the leader's call carried %s, %v", n, err)
		}
		if n, err := call(running); err != nil || n != term.None {
			t.Errorf("an allocation carried %s, %v", n, err)
		}
		leftOver = context.WithoutCancel(ctx)
		stop()
	})
	if err != nil {
		t.Fatal(err)
	}
	if n, err := call(leftOver); !errors.Is(err, leader.ErrNotLeading) || n != term.None {
		t.Errorf("a call after the term carried %s, %v", n, err)
	}
}
