package forward

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestLargeLabelsDoNotMakeASummaryTooLargeToSend(t *testing.T) {
	t.Parallel()
	labels := map[string]string{}
	for i := range 30 {
		labels[fmt.Sprintf("%s.example/%060d", strings.Repeat("a.", 120)+"a", i)] = strings.Repeat("v", 63)
	}
	namespaces, sets := []string{"a", "b", arena.Namespace}, []*v1alpha1.GameServerSet(nil)
	for i := range 512 {
		set := &v1alpha1.GameServerSet{}
		set.Namespace, set.Name, set.Spec.GameServerTemplate.Metadata.Labels = namespaces[i%2], fmt.Sprint("set", i), labels
		sets = append(sets, set)
	}
	us := newCluster(t, "us", 1)
	its := us.replicas[0].cfg.Host
	host := &Host{Allocator: its.Allocator, Tables: its.Tables, View: its.View, Install: its.Install, Sets: func() []*v1alpha1.GameServerSet {
		return append(sets, us.set.Load())
	}}
	summary, err := host.Summarize(namespaces)
	if size := proto.Size(summary); err != nil || size > 4<<20 { // which is the most that gRPC takes
		t.Fatalf("got %d bytes (%v)", size, err)
	}
	if large, small := summary.GetNamespaces()["a"], summary.GetNamespaces()[arena.Namespace]; !large.GetPartial() || small.GetPartial() || len(small.GetGroups()) != 1 {
		t.Errorf("the large namespace is partial: %t, and the small one is %v", large.GetPartial(), small)
	}
}

func TestAHugeSummaryCostsARequestLittle(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	us.freezeSummary()
	summary, keepers := proto.CloneOf(us.stale.Load()), &peerpb.KeeperSet{}
	stock := summary.GetNamespaces()[arena.Namespace]
	for i := range 20_000 {
		keepers.Unable, stock.Groups = append(keepers.Unable, fmt.Sprint(i)), append(stock.Groups, &peerpb.Group{})
	}
	stock.Outage = &peerpb.KeyOutage{Sets: []*peerpb.KeeperSet{keepers}}
	us.stale.Store(summary)
	eu.catchesUp(us)
	found, _ := eu.replicas[0].cfg.Directory.Find(arena.Namespace, "peer/us")
	kept, began := found.Heard(time.Now()).Summary.GetNamespaces()[arena.Namespace], time.Now()
	eu.gets(0, nearest("us", "eu"), "", "us1")
	if size := proto.Size(kept); size > 10_000 || !kept.GetPartial() {
		t.Errorf("each request reads %d bytes, and this one took %s", size, time.Since(began))
	}
}
