package chaos

import (
	"strings"
	"testing"
	"time"

	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

func TestRecordsAreJudged(t *testing.T) {
	seat := Seat{"s", "192.0.2.1:7000"}
	for want, edit := range map[string]func(h *History){
		"":                   func(*History) {},
		"no record":          func(h *History) { h.Records[0].ID = "B" },
		"the record of t":    func(h *History) { h.Records[0].Server = "t" },
		"has not ended":      func(h *History) { h.Records[0].Ending = nil },
		"the ending Crashed": func(h *History) { h.Records[0].Ending.Reason = reasons.Crashed },
		"at once":            func(h *History) { h.Records = append(h.Records, h.Records[0]); h.Records[1].ID = "B" },
	} {
		h := History{
			Ops: []Op{{Verb: Allocate, Ticket: "t", ID: "A", Seat: seat}, {Verb: Exit, Ticket: "t", Seat: seat, Ending: reasons.Exited}},
			Records: []matches.Record{{
				ID: "A", Kind: matches.KindMatch, Server: "s", Address: "192.0.2.1", Ports: []matches.Port{{Port: 7000}}, Ending: &matches.Ending{Time: time.Unix(9, 0), Reason: reasons.Exited},
			}},
		}
		edit(&h)
		if found := checkRecords(h); len(found) != min(len(want), 1) || want != "" && !strings.Contains(found[0].Detail, want) {
			t.Errorf("got %v, want %q", found, want)
		}
	}
}

func TestOnlyTheLossOfEveryRecordExcusesAnUnknownEnding(t *testing.T) {
	for name, edit := range map[string]func(h *History){
		"":                  func(*History) {},
		"the spares stayed": func(h *History) { h.Strikes[0].Spares = false },
		"another node":      func(h *History) { h.Strikes[0].Node = "b" },
		"an earlier loss":   func(h *History) { h.Strikes[0].Began, h.Strikes[0].Ended = 0, time.Second },
		"a later loss":      func(h *History) { h.Strikes[0].Began, h.Strikes[0].Ended = time.Minute, time.Minute },
		"an exit":           func(h *History) { h.Ops[1].Ending = reasons.Exited },
		"a false ending":    func(h *History) { h.Records[0].Ending.Reason = reasons.Crashed },
	} {
		seat := Seat{"s", "192.0.2.1:7000"}
		h := History{
			Ops:     []Op{{Verb: Allocate, Ticket: "t", ID: "A", Seat: seat}, {Verb: Finish, Ticket: "t", Call: 5 * time.Second, Return: 5 * time.Second, Ending: reasons.Released}},
			Strikes: []Strike{{Fault{Kind: LoseJournal, Node: "a", Spares: true}, 6 * time.Second, 7 * time.Second}},
			Records: []matches.Record{{ID: "A", Server: "s", Node: "a", Address: "192.0.2.1", Ports: []matches.Port{{Port: 7000}}, Ending: &matches.Ending{Reason: reasons.Unreported}}},
		}
		edit(&h)
		if found := checkRecords(h); len(found) != min(len(name), 1) {
			t.Errorf("%q gave %v", name, found)
		}
	}
}
