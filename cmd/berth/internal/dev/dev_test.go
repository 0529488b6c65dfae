//go:build unix

package dev

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/agones/allocation"
	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/agones/sdk/beta"
	"berth.dev/berth/api/v1alpha1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAGameFromADebuggerPlaysOverGRPC(t *testing.T) {
	t.Parallel()
	l := launch(t, "", func(c *Config) {
		c.Set = DefaultSet(v1alpha1.SDKAgones, 7654)
		c.Set.Namespace, c.Set.Spec.Health.PeriodSeconds = "games", 77
		c.Set.Spec.Counters = map[string]v1alpha1.Counter{"rooms": {Capacity: 4}}
		c.Set.Spec.GameServerTemplate.Metadata.Labels = map[string]string{"mode": "duel"}
	})
	l.expect("game-0 is Starting", "env BERTH_PORT_GAME=7654", "env AGONES_SDK_GRPC_PORT="+strings.Split(l.grpc, ":")[1], "Start the game yourself")
	ctx, none, conn := t.Context(), &sdkpb.Empty{}, dial(t, l.grpc)
	game := sdkpb.NewSDKClient(conn)
	watch := must(game.WatchGameServer(ctx, none))
	awaitState := func(state string) (seen *sdkpb.GameServer) {
		for seen.GetStatus().GetState() != state {
			seen = must(watch.Recv())
		}
		return seen
	}
	if health := awaitState("Scheduled").GetSpec().GetHealth(); health.GetDisabled() || health.GetPeriodSeconds() != 77 {
		t.Errorf("the game sees the health settings %v", health)
	}
	must(game.Ready(ctx, none))
	l.expect("sdk WatchGameServer", "sdk Ready", `state game-0 is Ready at 127.0.0.1:7654 \(game\)`)

	matchmaker := allocation.NewAllocationServiceClient(dial(t, l.allocator))
	request := &allocation.AllocationRequest{
		Namespace: "games", Metadata: &allocation.MetaPatch{Annotations: map[string]string{"map": "dust"}},
		GameServerSelectors: []*allocation.GameServerSelector{{MatchLabels: map[string]string{"mode": "duel", v1alpha1.LabelAgonesFleet: "game"}}},
	}
	for range 2 { // the key gets its server again
		got := must(matchmaker.Allocate(metadata.AppendToOutgoingContext(ctx, "idempotency-key", "k", "prefer", "wait=100"), request))
		if got.GetAddress() != "127.0.0.1" || got.GetPorts()[0].GetPort() != 7654 {
			t.Fatalf("got %v", got)
		}
	}
	if got, err := matchmaker.Allocate(ctx, request); err == nil {
		t.Errorf("a second caller got %v", got)
	}
	if got := awaitState("Allocated").GetObjectMeta().GetAnnotations(); got["map"] != "dust" {
		t.Errorf("the game sees the annotations %v", got)
	}
	counters := beta.NewSDKClient(conn)
	must(counters.UpdateCounter(ctx, &beta.UpdateCounterRequest{CounterUpdateRequest: &beta.CounterUpdateRequest{Name: "rooms", CountDiff: 3}}))
	if got, err := counters.GetCounter(ctx, &beta.GetCounterRequest{Name: "seats"}); err == nil {
		t.Errorf("an undeclared counter is %v", got)
	}
	l.expect("game-0 is Allocated", `annotation map is "dust"`, `sdk UpdateCounter .*"countDiff":"3"`, "counter rooms is 3 of 4", `GetCounter failed: counter "seats" not found`)
	l.eventually("the match on the dashboard", func() bool {
		return strings.Contains(l.call("GET", l.dashboard+"/api/sets/games/game", ""), `"class":"InUse"`)
	})

	must(game.Shutdown(ctx, none))
	// The next process calls at once, while the last run is still there.
	conn = dial(t, l.grpc)
	game = sdkpb.NewSDKClient(conn)
	must(game.Ready(ctx, none))
	l.expect(`game-0 is Shutdown \(SDKShutdown\)`, "game-0 is Starting", "sdk Ready", "game-0 is Ready")
	if got := must(game.GetGameServer(ctx, none)); got.GetStatus().GetCounters()["rooms"].GetCount() != 0 || got.GetObjectMeta().GetAnnotations()["map"] != "" {
		t.Errorf("the next run has the last one's match: %v", got)
	}
	if err := must(game.Health(ctx)).Send(none); err != nil {
		t.Fatal(err)
	}
	l.expect("sdk Health")
	conn.Close() // as when a debugger kills the game
	l.expect(`game-0 is Shutdown \(Exited\)`, "game-0 is Starting", "start it again")
}

func TestOnlyStrictEndsAPausedGame(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit         func(*v1alpha1.GameServerSetSpec)
		note, ending string
	}{
		"pings": {func(s *v1alpha1.GameServerSetSpec) {
			s.Health = v1alpha1.Health{PeriodSeconds: 2, FailureThreshold: 1, InitialDelaySeconds: 1}
		}, "sends no health pings", `Unhealthy \(HealthFailed\)`},
		"claim": {func(s *v1alpha1.GameServerSetSpec) {
			s.Health.Disabled, s.ClaimTimeoutSeconds = true, 1
		}, "has not called Allocate", `Shutdown \(ClaimTimeout\)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pause := func(strict bool) *laptop {
				l := launch(t, "", func(cfg *Config) { cfg.Strict = strict; c.edit(&cfg.Set.Spec) })
				l.call("POST", l.rest+"/ready", "{}")
				if name == "claim" || !strict { // a strict one may miss its pings before that
					l.allocate("{}")
				}
				return l
			}
			// The strict one starts later, so its end shows that the other has been paused for long enough.
			lenient, strict := pause(false), pause(true)
			strict.expect(c.ending)
			lenient.expect(c.note)
			if got := lenient.call("GET", lenient.rest+"/gameserver", ""); !strings.Contains(got, `"state":"Allocated"`) {
				t.Errorf("the paused game is now %s", got)
			}
		})
	}
}

func TestStrictEndsASilentMatch(t *testing.T) {
	t.Parallel()
	l := launch(t, "", func(cfg *Config) {
		cfg.Strict, cfg.Set.Spec.Health = true, v1alpha1.Health{PeriodSeconds: 1, FailureThreshold: 2, InitialDelaySeconds: 5}
	})
	l.call("POST", l.rest+"/ready", "{}")
	l.allocate("{}")
	l.expect(`Unhealthy \(HealthFailed\)`)
}

func TestAGameWithoutPingsServesAfterAReservation(t *testing.T) {
	t.Parallel()
	l := launch(t, "", func(*Config) {})
	l.call("POST", l.rest+"/ready", "{}")
	l.call("POST", l.rest+"/reserve", `{"seconds":1}`)
	l.eventually("the reservation to end", func() bool { return strings.Contains(l.call("GET", l.rest+"/gameserver", ""), `"state":"Ready"`) })
	l.allocate("{}")
}

func TestALobbyIsReadyAgainOnceItIsEmpty(t *testing.T) {
	t.Parallel()
	l := launch(t, "", func(c *Config) {
		c.Set.Spec.Lists = map[string]v1alpha1.List{"players": {Capacity: 2}}
		c.Set.Spec.InUseWhile = &v1alpha1.InUseWhile{List: "players", ArrivalSeconds: 1}
	})
	l.call("POST", l.rest+"/ready", "")
	l.allocate(`{"lists": {"players": {"addValues": ["ann"]}}}`)
	for range 2 {
		l.call("POST", l.rest+"/v1beta1/lists/players:removeValue", `{"value": "ann"}`)
	}
	l.expect("game-0 is Allocated", `list players is 1 of 2: \["ann"\]`, `sdk POST /v1beta1/lists/players:removeValue {"value":"ann"}`, "game-0 is Ready")
	if !strings.Contains(l.printed(), "removeValue failed: ") {
		t.Errorf("the second removal's refusal is missing:\n%s", l.printed())
	}
}

func TestAGameIsStartedAgainAfterItsMatch(t *testing.T) {
	t.Parallel()
	l := launch(t, `echo "game $$ $GREETING $BERTH_STATUS_FILE;"; exec sleep 1000`, func(c *Config) {
		c.Set.Spec.SDK = v1alpha1.SDKFile
		c.Set.Spec.GameServerTemplate.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "GREETING", Value: "I am $(BERTH_GAMESERVER_NAME)"}}
	})
	pid, file := must(strconv.Atoi(l.expect(`game (\d+) I am game-0`))), l.expect(` (.*);`)
	l.allocate(`{"metadata": {"labels": {"map": "dust"}}}`)
	if got := string(must(os.ReadFile(file))); !strings.Contains(got, "dust") {
		t.Errorf("the status file has %s", got)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	l.expect(`Unhealthy \(Crashed\): the game exited with code 137 \(killed\)`, "game-0 is Starting", "game-0 is Ready")
	l.allocate("{}")
	l.interrupt()
	if err := l.wait(); err != nil || strings.Contains(l.printed(), "was killed") {
		t.Errorf("got %v after:\n%s", err, l.printed())
	}
	if _, err := os.Stat(filepath.Join(file, "../../..")); err == nil {
		t.Errorf("the folder of %s is left", file)
	}
}

func TestTheDashboardGivesNoAdviceForACluster(t *testing.T) {
	t.Parallel()
	l := launch(t, `echo "game $$;"; exec sleep 1000`, func(c *Config) { c.Set.Spec.SDK = v1alpha1.SDKNone })
	pid := must(strconv.Atoi(l.expect(`game (\d+);`)))
	shows := func(page, sign string) {
		t.Helper()
		var text string
		l.eventually(sign+" in "+page, func() bool {
			text = l.call("GET", l.dashboard+"/api/"+page, "")
			return strings.Contains(text, sign)
		})
		if strings.Contains(text, "kubectl") || strings.Contains(text, "`berth") || strings.Contains(text, `"severity"`) != (sign == "MatchLost") {
			t.Errorf("%s has %s", page, text)
		}
	}
	shows("matches", "no match records are kept by berth dev")
	shows("overview", `"ready":1`)
	l.allocate("{}")
	shows("sets/default/game", `"class":"InUse"`)
	shows("overview", `"inUse":1`)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for _, page := range []string{"overview", "sets/default/game", "servers/default/game-0"} {
		shows(page, "MatchLost")
	}
}

func TestShutdownStopsTheGame(t *testing.T) {
	t.Parallel()
	l := launch(t, `trap 'echo asked; exit' TERM; echo waiting; while :; do sleep 0.05; done`, nil)
	l.expect("waiting")
	l.call("POST", l.rest+"/ready", "")
	l.eventually("Ready", func() bool { return strings.Contains(l.printed(), "is Ready") })
	l.call("POST", l.rest+"/shutdown", "")
	l.expect("sdk POST /shutdown", "is Shutdown", "asked", "is Starting", "waiting")
}

func TestAGameThatWillNotStopIsKilledWithItsChildren(t *testing.T) {
	t.Parallel()
	for _, grace := range []int64{0, 1000} {
		l := launch(t, `trap '' TERM; sleep 1000 & echo "child $!;"; wait`, func(c *Config) {
			c.Set.Spec.GameServerTemplate.Spec.TerminationGracePeriodSeconds = &grace
		})
		child := must(strconv.Atoi(l.expect(`child (\d+);`)))
		if l.interrupt(); grace > 0 {
			// The SDK outlasts the interrupt.
			l.expect("Press Ctrl-C again")
			if got := l.call("GET", l.rest+"/gameserver", ""); !strings.Contains(got, "game-0") {
				t.Errorf("a game that is stopping gets %s", got)
			}
			close(l.hurry)
		}
		if err := l.wait(); err != nil {
			t.Error(err)
		}
		l.expect("was killed")
		l.eventually("the child's end", func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child)) // not every container's init reaps an orphan
			return syscall.Kill(child, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestWhatCannotRunIsExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("my-game", []byte("#!/bin/sh\r\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	port := addressOf(taken).Port()
	for want, edit := range map[string]func(*Config){
		"before any match: the game exited with code 3": func(c *Config) { c.Command = []string{"sh", "-c", "exit 3"} },
		"write ./my-game":               func(c *Config) { c.Command = []string{"my-game"} },
		"Windows's line ends":           func(c *Config) { c.Command = []string{"./my-game"} },
		"no such file":                  func(c *Config) { c.Command = []string{"./absent"} },
		"give another --sdk-http-port":  func(c *Config) { c.Ports.HTTP = port },
		"give another --allocator-port": func(c *Config) { c.Ports.Allocator = port },
		"cannot have TCP port": func(c *Config) {
			c.Command, c.Set.Spec.Ports = []string{"sh"}, []v1alpha1.Port{{Name: "game", Protocol: v1alpha1.TCP, ContainerPort: int32(port)}}
		},
		"both use host port 7654": func(c *Config) {
			c.Set.Spec.Ports = []v1alpha1.Port{{Name: "a", ContainerPort: 7654}, {Name: "b", ContainerPort: 7654}}
		},
		"does not lie within": func(c *Config) { c.Set.Spec.Ports = []v1alpha1.Port{{Name: "a", ContainerPort: 65535, Count: 2}} },
	} {
		cfg := Config{Set: DefaultSet(v1alpha1.SDKAgones, 0), Say: func(string, string) {}}
		cfg.Set.Spec.Ports = nil
		edit(&cfg)
		if err := Run(t.Context(), cfg); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
