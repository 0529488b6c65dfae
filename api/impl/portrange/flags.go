package portrange

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// FromFlags checks the flags --port-ranges and --node-port-range against each other and against the host ports
// that the process itself uses, given by flag name. It returns the game ranges and those that they must avoid.
func FromFlags(ranges, nodePorts string, own map[string]int) (games, forbidden []Range, err error) {
	if forbidden, err = Parse(nodePorts); err != nil {
		return nil, nil, fmt.Errorf("--node-port-range: %w", err)
	}
	for i := range forbidden {
		forbidden[i].Name = "the NodePort range"
	}
	for _, flag := range slices.Sorted(maps.Keys(own)) {
		port := own[flag]
		if port < 1 || port > 65535 {
			return nil, nil, fmt.Errorf("%s %d must be from 1 to 65535", flag, port)
		}
		forbidden = append(forbidden, Range{Name: "Berth's own " + flag, First: port, Last: port})
	}
	if games, err = Parse(ranges); err == nil && len(games) == 0 {
		err = errors.New("give at least one range, such as default=7000-8000")
	}
	if err == nil {
		err = Validate(games, forbidden...)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--port-ranges: %w", err)
	}
	return games, forbidden, nil
}
