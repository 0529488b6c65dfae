package nodegame

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Client gives the game commands.
type Client struct {
	// Dial is usually a cluster's Hub().Dial. The default dials from this process's own network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Address is IP:port.
	Address string
}

// Watched is the result of the command "watched".
type Watched struct {
	Updates int
	// Errors are those of the watch and health streams.
	Errors []string
	Last   GameServer
}

// GameServer is part of a server as the Node SDK presents it, with maps as lists of pairs.
type GameServer struct {
	ObjectMeta struct {
		Name, Namespace           string
		LabelsMap, AnnotationsMap [][2]string
	}
	Status struct {
		State, Address string
		PortsList      []struct {
			Name string
			Port int
		}
	}
}

// Call runs a command once, such as "beta.incrementCounter", and decodes its result into result unless that is nil.
// An SDK's error comes back as a gRPC status. Call waits for a minute at most.
func (c Client) Call(ctx context.Context, result any, call string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := json.Marshal(map[string]any{"id": rand.Text(), "call": call, "args": args})
	if err != nil {
		return err
	}
	var data []byte
	for {
		pause := time.After(250 * time.Millisecond)
		if data, err = c.exchange(ctx, request); err == nil {
			break
		}
		select {
		case <-pause:
		case <-ctx.Done():
			return fmt.Errorf("%s: no answer from %s: %w", call, c.Address, err)
		}
	}
	reply := struct {
		Result any
		Error  *struct {
			Code    codes.Code
			Message string
		}
	}{Result: result}
	if err := json.Unmarshal(data, &reply); err != nil {
		return fmt.Errorf("%s: %w in %s", call, err, data)
	}
	if reply.Error != nil {
		return status.Error(reply.Error.Code, reply.Error.Message)
	}
	return nil
}

// exchange uses a new socket, so that no answer to another command can arrive on it.
func (c Client) exchange(ctx context.Context, request []byte) ([]byte, error) {
	dial := c.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, "udp", c.Address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	data := make([]byte, 64<<10)
	n, err := conn.Read(data)
	return data[:n], err
}
