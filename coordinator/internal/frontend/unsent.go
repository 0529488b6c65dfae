package frontend

import (
	"context"

	"google.golang.org/grpc/status"

	"berth.dev/berth/coordinator/internal/allocator"
)

// TakeBackIfLeft is the last step before a reply is written. If it returns an error, it has taken the server back, and
// the reply must not be sent: a caller that has closed only its own half of the connection can still read.
//
// Nothing is taken back once the write has begun. net/http can fail a write of which all or part has arrived, and grpc-go
// only queues a message.
func TakeBackIfLeft(ctx context.Context, result *allocator.Result) error {
	if result.TakeBack == nil || ctx.Err() == nil {
		return nil
	}
	result.TakeBack()
	return status.FromContextError(ctx.Err()).Err()
}

// restReply encodes a result. After an error no reply may name its server.
func restReply(ctx context.Context, result *allocator.Result) ([]byte, error) {
	data, err := encoder.Marshal(Response(result))
	if err == nil {
		return data, TakeBackIfLeft(ctx, result)
	}
	if result.TakeBack != nil {
		result.TakeBack()
	}
	return nil, err
}
