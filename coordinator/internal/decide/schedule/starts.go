package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"berth.dev/berth/api/impl/zones"
)

// starts are the moments that a cron expression names in a zone. A time of day starts a period when the zone's clocks
// first reach or pass it: so once if they show it twice, and at their jump if they skip it.
//
// Given a zone, the library drops a skipped time and repeats a repeated one. So it sees only readings of the clock,
// written as times in UTC.
type starts struct {
	readings *cron.SpecSchedule
	zone     *time.Location
}

func parseStarts(expression, zone string) (*starts, error) {
	if strings.Contains(expression, "TZ=") { // on which the parser can panic
		return nil, fmt.Errorf("cron %q names a zone: use timeZone", expression)
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", expression, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("cron %q names no time of day", expression)
	}
	spec.Location = time.UTC
	// The library searches five years, which hold every date. It would go through them by the minute for an empty field.
	if spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("cron %q names a time that never comes", expression)
	}
	s := &starts{readings: spec}
	if s.zone, err = zones.Load(zone); err != nil {
		return nil, fmt.Errorf("timeZone %w", err)
	}
	return s, nil
}

// after returns the first start that is later than t.
func (s *starts) after(t time.Time) time.Time {
	for reading := t.UTC().Add(s.offset(t)); ; {
		next := s.readings.Next(reading)
		if next.IsZero() { // 29 February can be eight years away
			reading = reading.AddDate(4, 0, 0)
			continue
		}
		// After the clocks have gone back, the next readings may have been reached already.
		if start := s.reached(next); start.After(t) {
			return start
		}
		reading = next
	}
}

// reached returns the first moment at which the zone's clocks show a reading or a later one.
// No zone is a day away from UTC, or changes its clocks twice in two days.
func (s *starts) reached(reading time.Time) time.Time {
	before, after := s.offset(reading.Add(-24*time.Hour)), s.offset(reading.Add(24*time.Hour))
	for _, offset := range [...]time.Duration{before, after} {
		if t := reading.Add(-offset); s.offset(t) == offset {
			return t
		}
	}
	jump, _ := reading.Add(-before).In(s.zone).ZoneBounds()
	return jump.UTC()
}

func (s *starts) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
