package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/zones"
	"berth.dev/berth/api/v1alpha1"
)

var (
	cronZone      = regexp.MustCompile(`^(?:CRON_)?TZ=(\S*) ?`)
	plainDuration = regexp.MustCompile(`^(\d+(\.\d+)?[hms])+$`)
	notInAName    = regexp.MustCompile(`[^-\w.]+`)
)

// takeTimes reads when a Schedule policy is active. It reports false if it has dropped the policy.
func takeTimes(policy *node) (s v1alpha1.Schedule, ok bool) {
	policy.at("type").use()
	between, period := policy.at("schedule", "between"), policy.at("schedule", "activePeriod")
	if s.Start, s.End = takeTime(between.at("start")), takeTime(between.at("end")); s.Start != nil && s.End != nil && !s.Start.Before(s.End) {
		between.remark(failure, "end must be after start")
	}
	expression, zone, duration := period.at("startCron"), period.at("timezone"), period.at("duration")
	s.Cron, s.TimeZone, s.Duration = strings.Join(strings.Fields(expression.text()), " "), zone.text(), duration.text()
	if s.Cron == "" || s.Duration == "" {
		if s.Cron+s.Duration != "" {
			period.remark(info, "it needs both startCron and duration to have an effect, so the schedule applies from start to end, as in Agones")
		}
		return v1alpha1.Schedule{Start: s.Start, End: s.End}, true
	}

	if m := cronZone.FindStringSubmatch(s.Cron); m != nil { // it wins over timezone
		s.Cron, s.TimeZone, zone = s.Cron[len(m[0]):], m[1], expression
	}
	if _, err := zones.Load(s.TimeZone); err != nil {
		zone.fail("%.200v", err)
	}
	if length, err := time.ParseDuration(s.Duration); err != nil || length < time.Second {
		duration.fail("%.80q must be at least 1s, in hours, minutes and seconds such as 2h30m", s.Duration)
	} else if !plainDuration.MatchString(s.Duration) {
		s.Duration = length.String()
	}
	if strings.Contains(s.Cron, "TZ=") { // on which the parser can panic
		expression.fail("a zone may be named once, at the start")
		return s, true
	}
	starts, err := cron.ParseStandard(s.Cron)
	switch {
	case err != nil:
		expression.fail("%.80q: %.200v", s.Cron, err)
	case strings.HasPrefix(s.Cron, "@every"):
		policy.drop("its startCron names no time of day")
		return s, false
	case starts.Next(time.Unix(0, 0).UTC()).IsZero():
		policy.drop("its startCron names a time that never comes")
		return s, false
	}
	return s, true
}

func takeTime(n *node) *metav1.Time {
	text := n.text()
	if text == "" {
		return nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		n.fail("%.80q must be a date and time with its offset from UTC, such as 2030-01-31T18:00:00Z", text)
	}
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

// scheduleName makes a name from a Chain entry's id, which is optional and free text.
func scheduleName(id *node, taken []v1alpha1.Schedule) string {
	written := id.text()
	base := cmp.Or(strings.Trim(fmt.Sprintf("%.59s", notInAName.ReplaceAllString(written, "-")), "-_."), "schedule")
	name := base
	for n := 2; slices.ContainsFunc(taken, func(s v1alpha1.Schedule) bool { return s.Name == name }); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	if written != "" && name != written {
		id.remark(info, "the schedule is named %s", name)
	}
	return name
}
