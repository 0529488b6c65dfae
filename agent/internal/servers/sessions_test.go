package servers

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

func inUseWhile(w *agentpb.InUseWhile) step {
	return func(s *scene) {
		d := proto.CloneOf(s.Directives)
		d.InUseWhile = w
		Direct(s.Server, d, time.Now())
	}
}

func rooms(n int64) step { return func(s *scene) { s.Counters["rooms"].Count = n } }

func TestSessions(t *testing.T) {
	byRooms := inUseWhile(&agentpb.InUseWhile{Counter: "rooms", ArrivalSeconds: 30})
	uncounted := func(s *scene) { Allocate(s.Server, &agentpb.AllocateRequest{Attempt: "try"}, s.f.Now) }
	overwrite := func(s *scene) { s.Counters["rooms"].Count = 0; s.Recounted() }
	keep := func(s *scene) { SDKTake(s.Server, "Reserved", "own", time.Time{}, s.f.Now) }
	later := wait(time.Minute)
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"a late Ready frees nothing":             {[]step{allocate, rooms(0), allocate, sdkReady, later}, "Allocated"},
		"without the field it does":              {[]step{inUseWhile(nil), allocate, sdkReady}, "Ready"},
		"the last session frees it":              {[]step{allocate, allocate, rooms(1), rooms(0)}, "Ready"},
		"an uncounted session is awaited":        {[]step{allocate, uncounted, rooms(0), sdkReady, wait(20 * time.Second)}, "Allocated"},
		"but not for ever":                       {[]step{allocate, uncounted, rooms(0), later}, "Ready"},
		"a late Ready waits for it too":          {[]step{allocate, rooms(0), uncounted, sdkReady}, "Allocated"},
		"and then applies":                       {[]step{uncounted, sdkReady, later}, "Ready"},
		"a first player may take any time":       {[]step{uncounted, wait(time.Hour)}, "Allocated"},
		"a count that was overwritten":           {[]step{allocate, overwrite, sdkReady}, "Allocated"},
		"is believed in the end":                 {[]step{allocate, overwrite, later}, "Ready"},
		"a game that is unheard":                 {[]step{allocate, overwrite, cutOff, later}, "Allocated"},
		"has its time again after a gap":         {[]step{allocate, overwrite, func(s *scene) { later(s); s.f.HeardSince = s.f.Now }}, "Allocated"},
		"the game raises the count":              {[]step{rooms(1)}, "Allocated"},
		"and lowers it":                          {[]step{rooms(1), rooms(0)}, "Ready"},
		"no retirement":                          {[]step{rooms(1), sdkReady, retire(reasons.ScaleDown)}, "Allocated"},
		"a retirement that came first":           {[]step{inUseWhile(nil), rooms(1), retire(reasons.ScaleDown), byRooms}, "Ready//Retired"},
		"is undone":                              {[]step{inUseWhile(nil), rooms(1), retire(reasons.ScaleDown), byRooms, reinstate}, "Allocated"},
		"a reservation ends under sessions":      {[]step{reserve, rooms(1), later}, "Allocated"},
		"a game keeps its empty server":          {[]step{allocate, keep, rooms(0), wait(time.Hour)}, "Allocated"},
		"until it calls Ready":                   {[]step{allocate, keep, rooms(0), sdkReady}, "Ready"},
		"a release waits for sessions":           {[]step{allocate, release("try"), later}, "Allocated"},
		"and undoes a reservation before it":     {[]step{allocate, keep, writeRelease, release("try"), rooms(0)}, "Ready"},
		"but none after it":                      {[]step{allocate, release("try"), later, keep, rooms(0)}, "Allocated"},
		"a release waits for one on its way":     {[]step{uncounted, release("try")}, "Allocated"},
		"and no longer":                          {[]step{uncounted, release("try"), later}, "Ready"},
		"a restored count frees nothing":         {[]step{lost, rooms(1), sdkReady, rooms(0), later}, "Allocated/JournalLost/JournalLost"},
		"the game's word on an empty one does":   {[]step{lost, later, sdkReady}, "Ready"},
		"and so does a release":                  {[]step{lost, rooms(1), release("lost")}, "Ready"},
		"the field is set during a match":        {[]step{inUseWhile(nil), allocate, byRooms, sdkReady}, "Allocated"},
		"the field is removed during a match":    {[]step{allocate, inUseWhile(nil), rooms(0), later}, "Allocated"},
		"a revision without that counter":        {[]step{inUseWhile(&agentpb.InUseWhile{Counter: "other"}), allocate, sdkReady}, "Ready"},
		"a revision whose counter starts higher": {[]step{func(s *scene) { s.Spec.Counters["rooms"].Count = 1 }, rooms(1)}, "Ready"},
		"a restart forgets the sessions":         {[]step{always, allocate, later, gone, exitThenRestart(0), func(s *scene) { s.f.Process = Present }, sdkReady}, "Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			s, got := play(t, true, append([]step{sdkReady, byRooms}, test.steps...)...)
			if got != test.want || s.Phase().InUse() != (s.AllocationID() != "") {
				t.Errorf("got %s with the allocation %v, want %s", got, s.Allocation, test.want)
			}
		})
	}
}

func TestAnEmptiedServerKeepsItsLabelsOnlyForAGameThatCanRemoveThem(t *testing.T) {
	for _, sdk := range []bool{false, true} {
		s, got := play(t, sdk, sdkReady, inUseWhile(&agentpb.InUseWhile{Counter: "rooms"}), allocate, rooms(0))
		if got != "Ready" || (s.Labels["map"] != "") != sdk {
			t.Errorf("with an SDK %v: %s, with the labels %v", sdk, got, s.Labels)
		}
	}
}
