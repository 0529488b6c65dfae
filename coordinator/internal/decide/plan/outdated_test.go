package plan

import (
	"testing"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestWhatIsOutdated(t *testing.T) {
	for name, test := range map[string]struct {
		revision, update, working string
		rolling                   v1alpha1.RollingUpdate
		windDown                  reasons.Reason
		want                      bool
	}{
		"a later revision works":        {revision: "1", update: "2", working: "2", want: true},
		"the latest":                    {revision: "2", update: "2", working: "2"},
		"its successor is on trial":     {revision: "1", update: "2", working: "1", windDown: reasons.Update},
		"on trial":                      {revision: "2", update: "2", working: "1"},
		"older than the working one":    {revision: "1", update: "3", working: "2", want: true},
		"nothing has worked":            {revision: "1", update: "2"},
		"paused":                        {revision: "1", update: "2", working: "2", rolling: v1alpha1.RollingUpdate{Paused: true}},
		"kept by a partition":           {revision: "1", update: "2", working: "2", rolling: v1alpha1.RollingUpdate{Partition: 1}},
		"beyond what a partition keeps": {revision: "1", update: "2", working: "2", rolling: v1alpha1.RollingUpdate{Partition: 1}, windDown: reasons.Update, want: true},
	} {
		if got := isOutdated(test.revision, test.update, test.working, test.rolling, test.windDown); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
