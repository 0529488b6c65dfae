// Package zones finds time zones by name. It carries the zone database, since Berth's images have none.
package zones

import (
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // for machines without zone files
)

// loaded holds each zone that has been found, by name. So a name means the same for as long as the program runs.
var loaded sync.Map

// Load returns the zone with an IANA name, and UTC for "".
func Load(name string) (*time.Location, error) {
	if zone, ok := loaded.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // Local would differ between machines
		return nil, fmt.Errorf("%q is not in the IANA time zone database", name)
	}
	loaded.Store(name, zone)
	return zone, nil
}
