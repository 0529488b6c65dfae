// Package term is what coordinators and agents agree on about a term, which is one replica's spell as leader:
// where the Lease records its number, and how a command carries it.
package term

import (
	"context"
	"fmt"
	"strconv"

	"google.golang.org/grpc/metadata"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// LeaseName is the coordinators' Lease, in Berth's namespace.
	LeaseName = "berth-coordinator"
	// Annotation on the Lease is the number of the latest term.
	Annotation = "berth.dev/term"
	// holderAnnotation says whose term that is. A coordinator that numbers no terms keeps both annotations when it
	// takes the Lease.
	holderAnnotation = "berth.dev/term-holder"

	metadataKey = "berth-term"
)

// Number names a term. A later term has a higher one.
type Number uint64

// None is the number of a leader that numbers no terms.
const None Number = 0

func (n Number) String() string { return strconv.FormatUint(uint64(n), 10) }

// Latest returns the number on a Lease, whoever holds it now. It is None if that is missing or is no number.
func Latest(lease *coordinationv1.Lease) Number {
	n, err := strconv.ParseUint(lease.Annotations[Annotation], 10, 63)
	if err != nil {
		return None
	}
	return Number(n)
}

// Holder returns who holds a Lease, and in which term. The name is empty if nobody does.
func Holder(lease *coordinationv1.Lease) (name string, n Number) {
	if lease.Spec.HolderIdentity != nil {
		name = *lease.Spec.HolderIdentity
	}
	if name == "" || name != lease.Annotations[holderAnnotation] {
		return name, None
	}
	return name, Latest(lease)
}

// Record writes a holder's term on a Lease.
func Record(lease *coordinationv1.Lease, holder string, n Number) {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, Annotation, n.String())
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, holderAnnotation, holder)
}

// Send returns a context whose gRPC calls carry n.
func Send(ctx context.Context, n Number) context.Context {
	return metadata.AppendToOutgoingContext(ctx, metadataKey, n.String())
}

// Received returns the number that a gRPC call carries, or None.
func Received(ctx context.Context) (Number, error) {
	values := metadata.ValueFromIncomingContext(ctx, metadataKey)
	if len(values) == 0 {
		return None, nil
	}
	n, err := strconv.ParseUint(values[0], 10, 63)
	if err != nil || len(values) > 1 {
		return None, fmt.Errorf("the metadata %s must be one whole number, and is %q", metadataKey, values)
	}
	return Number(n), nil
}
