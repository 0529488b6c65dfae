package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
)

// The model steps through this many minutes around a change of the clocks. No period is longer than the history,
// which is the part that it does not check.
const (
	modelMinutes = 5 * 24 * 60
	history      = 30 * 60
)

// field is a cron field's values. None stands for "*".
type field []int

func (f field) has(n int) bool { return len(f) == 0 || slices.Contains(f, n) }

func (f field) String() string {
	if len(f) == 0 {
		return "*"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(f)), "[]"), " ", ",")
}

func drawField(r *rand.Rand, starOneIn int, from ...int) (f field) {
	if r.IntN(starOneIn) > 0 {
		for range 1 + r.IntN(3) {
			f = append(f, from[r.IntN(len(from))])
		}
	}
	return f
}

// drawSchedule returns a schedule, and whether it is active in each minute from first, found by watching the clock.
func drawSchedule(r *rand.Rand, first time.Time, zone *time.Location) (v1alpha1.Schedule, []bool) {
	minutes, hours, weekdays := drawField(r, 8, 0, 1, 15, 30, 45, 59), drawField(r, 6, 0, 1, 2, 2, 3, 4, 12, 23), drawField(r, 2, 0, 0, 1, 4, 5, 6)
	duration := []int{1, 10, 30, 60, 61, 150, 24 * 60, history}[r.IntN(8)]
	s := v1alpha1.Schedule{Cron: fmt.Sprintf("%v %v * * %v", minutes, hours, weekdays), TimeZone: zone.String(), Duration: fmt.Sprint(duration, "m")}
	minute := func(i int) time.Time { return first.Add(time.Duration(i) * time.Minute) }
	start, end := 0, modelMinutes
	if r.IntN(4) == 0 {
		start = r.IntN(modelMinutes / 2)
		s.Start = &metav1.Time{Time: minute(start)}
	}
	if r.IntN(4) == 0 {
		end = modelMinutes/2 + r.IntN(modelMinutes/2)
		s.End = &metav1.Time{Time: minute(end)}
	}
	over := 0 // the minute at which the latest period ends
	switch r.IntN(10) {
	case 0:
		s.Cron, s.Duration, over = "", "", modelMinutes
	case 1:
		start = 1 + r.IntN(modelMinutes/2-1)
		s.Duration, s.Start, duration = "", &metav1.Time{Time: minute(start)}, modelMinutes
	}

	reading := func(i int) time.Time {
		l := minute(i).In(zone)
		return time.Date(l.Year(), l.Month(), l.Day(), l.Hour(), l.Minute(), 0, 0, time.UTC)
	}
	active, highest := make([]bool, modelMinutes), reading(-1)
	for i := range active {
		for now := reading(i); highest.Before(now); {
			highest = highest.Add(time.Minute)
			if minutes.has(highest.Minute()) && hours.has(highest.Hour()) && weekdays.has(int(highest.Weekday())) && (s.Duration != "" || i >= start) {
				over = max(over, i+duration)
			}
		}
		active[i] = i < over && i >= start && i < end
	}
	return s, active
}

func TestApplyAgreesWithAModel(t *testing.T) {
	for seed, c := range []struct{ zone, day string }{
		{"UTC", "2027-01-01"},
		{"Europe/Berlin", "2027-03-28"}, {"Europe/Berlin", "2027-10-31"},
		{"America/New_York", "2027-03-14"}, {"America/New_York", "2027-11-07"},
		{"America/New_York", "2028-12-31"},                                     // the last day of a leap year
		{"America/Santiago", "2024-04-07"}, {"America/Santiago", "2024-09-08"}, // at midnight
		{"Australia/Lord_Howe", "2027-04-04"}, {"Australia/Lord_Howe", "2027-10-03"}, // by half an hour
		{"Antarctica/Troll", "2027-03-28"}, {"Antarctica/Troll", "2027-10-31"}, // by two hours
		{"Pacific/Apia", "2011-12-30"}, // by a whole day
		{"Asia/Kathmandu", "2027-06-01"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		r, first := rand.New(rand.NewPCG(uint64(seed), 1)), utc(t, c.day).Add(-60*time.Hour)
		for range 10 {
			// A buffer is its schedule's number, and the set's own is -1.
			a, winners := &v1alpha1.Autoscaling{BufferSize: intstr.FromInt(-1)}, slices.Repeat([]int{-1}, modelMinutes)
			for n := range 1 + r.IntN(3) {
				s, active := drawSchedule(r, first, zone)
				s.Name, s.BufferSize = strconv.Itoa(n), new(intstr.FromInt(n))
				a.Schedules = append(a.Schedules, s)
				for i := range winners {
					if winners[i] < 0 && active[i] {
						winners[i] = n
					}
				}
			}
			compare(t, r, a, first, winners)
		}
	}
}

// compare holds each result against every minute until its ChangesAt, and also asks at random times in between.
func compare(t *testing.T, r *rand.Rand, a *v1alpha1.Autoscaling, first time.Time, winners []int) {
	t.Helper()
	lead := []int{0, 1, 2, 20}[r.IntN(4)]
	var result Result
	var got []int
	for i := history; i+lead < modelMinutes; i++ {
		now := first.Add(time.Duration(i) * time.Minute)
		if i == history || r.IntN(60) == 0 || !result.ChangesAt.IsZero() && !now.Before(result.ChangesAt) {
			now = now.Add(time.Duration(r.IntN(2) * r.IntN(int(time.Minute))))
			result, got = Apply(a, time.Duration(lead)*time.Minute, now), nil
			for _, spec := range result.Specs {
				got = append(got, spec.BufferSize.IntValue())
			}
			if result.Problem.Reason != "" || !result.ChangesAt.IsZero() && !result.ChangesAt.After(now) {
				t.Fatalf("at %v, %+v gives %+v", now, a.Schedules, result)
			}
		}
		var want []int
		for _, n := range winners[i : i+lead+1] {
			if !slices.Contains(want, n) {
				want = append(want, n)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("at %v with a lead of %d minutes, got %v until %v, want %v: %+v", now, lead, got, result.ChangesAt, want, a.Schedules)
		}
	}
}
