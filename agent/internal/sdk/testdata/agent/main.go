// Command agent serves the SDK for the run "0" in the folder that it is given, for tests that kill a real process.
// It keeps the record in that folder, and prints a line for each ping.
package main

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/agent/internal/sdk/sdktest"
	"berth.dev/berth/api/impl/agentpb"
)

type backend struct{ *sdktest.Backend }

func (backend) Ping(string) time.Duration {
	fmt.Println("ping")
	return 0
}

func main() {
	journal := filepath.Join(os.Args[1], "record")
	record := sdktest.Record("0")
	if data, err := os.ReadFile(journal); err == nil {
		must(proto.Unmarshal(data, record))
	}
	b := backend{sdktest.New(record)}
	server := sdk.New(os.Args[1], b, slog.Default())
	b.OnChange(func(s *agentpb.Server) {
		data, err := proto.Marshal(s)
		must(err)
		must(os.WriteFile(journal+".new", data, 0o600))
		must(os.Rename(journal+".new", journal))
		server.Record(s)
		server.Notify("0")
	})
	must(server.Open("0"))
	select {}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
