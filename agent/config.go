package agent

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"berth.dev/berth/agent/internal/kubelet"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/nodestate"
	"berth.dev/berth/agent/internal/recorder"
	"berth.dev/berth/api/impl/portrange"
)

// Config is an agent's settings. AddFlags gives each its default and says what it means.
type Config struct {
	NodeName, NodeIP                                     string
	KeysDir, StateDir, SpareDir, BootIDFile, CgroupDir   string
	PodResourcesSocket, RuntimeSocket                    string
	PortRanges, NodePortRange                            string
	Quarantine, ConfirmAfter                             time.Duration
	AddressTypes, AddressFamily                          string
	DrainTaints, PatientTaints                           string
	Handover, DeadlineMargin                             time.Duration
	GossipPort, RPCPort, MetricsPort, DebugPort          int
	RecordsDir, PodLogsDir, RecordsSize, OmitAnnotations string
	RecordsAge                                           time.Duration
	TracingEndpoint                                      string

	Kubernetes *rest.Config
	Log        *slog.Logger
}

// AddFlags sets the defaults and registers a flag for each setting.
func (c *Config) AddFlags(fs *flag.FlagSet) {
	fs.StringVar(&c.NodeName, "node-name", "", "name of this Kubernetes Node")
	fs.StringVar(&c.NodeIP, "node-ip", "", "the node's internal address, to listen on")
	fs.StringVar(&c.KeysDir, "keys-dir", "", "folder with the files of the Secret berth-agent-keys")
	fs.StringVar(&c.StateDir, "state-dir", "/run/berth", "host folder for the journal, the SDK sockets and the status files")
	fs.StringVar(&c.SpareDir, "spare-dir", "", "an emptyDir for a second record of each server; without it, a lost journal makes every running server count as in use")
	fs.StringVar(&c.BootIDFile, "boot-id-file", "/proc/sys/kernel/random/boot_id", "the file from which the kubelet reads the node's boot id")
	fs.StringVar(&c.CgroupDir, "cgroup-dir", "/host/cgroup", "where the node's /sys/fs/cgroup is mounted, to see games exit")
	fs.StringVar(&c.PodResourcesSocket, "pod-resources-socket", kubelet.DefaultSocket, "the kubelet's pod-resources socket")
	fs.StringVar(&c.RuntimeSocket, "runtime-socket", "", "the container runtime's socket, for exec probes")
	fs.StringVar(&c.TracingEndpoint, "tracing-endpoint", "", "URL of an OpenTelemetry collector's OTLP/gRPC port; without it nothing is traced")
	fs.StringVar(&c.PortRanges, "port-ranges", "default=7000-8000", "named ranges of game ports")
	fs.StringVar(&c.NodePortRange, "node-port-range", "30000-32767", "the cluster's NodePort range, which game ports must avoid")
	fs.DurationVar(&c.Quarantine, "quarantine", 30*time.Second, "how long a released port rests")
	fs.DurationVar(&c.ConfirmAfter, "migration-confirm-after", 30*time.Second, "how long a changed address must last to count as a migration")
	fs.StringVar(&c.AddressTypes, "address-types", "ExternalDNS,ExternalIP,InternalDNS,InternalIP", "types of node address to advertise, best first")
	fs.StringVar(&c.AddressFamily, "address-family", "", "family to prefer within a type: IPv4 or IPv6")
	fs.StringVar(&c.DrainTaints, "drain-taints", "", "keys of the taints that close the node")
	fs.StringVar(&c.PatientTaints, "drain-patient-taints", "", "keys of those taints whose author waits for a match")
	fs.DurationVar(&c.Handover, "drain-handover", 5*time.Minute, "how long a closed node's idle servers may serve while they wait for replacements")
	fs.DurationVar(&c.DeadlineMargin, "drain-deadline-margin", 30*time.Minute, "how long before a drain's deadline the last server is handed out")
	fs.StringVar(&c.RecordsDir, "records-dir", "", "host folder for the records of this node's matches; without it none are kept")
	fs.StringVar(&c.PodLogsDir, "pod-logs-dir", "", "where the node's /var/log/pods is mounted; without it records have no log")
	fs.StringVar(&c.RecordsSize, "records-size", "128Mi", "how much of the disk those records may take")
	fs.DurationVar(&c.RecordsAge, "records-age", 7*24*time.Hour, "how long they are kept")
	fs.StringVar(&c.OmitAnnotations, "records-omit-annotations", "", "keys of annotations that records leave out; a * at the end stands for any text")
	fs.IntVar(&c.GossipPort, "gossip-port", 9370, "gossip port, UDP and TCP")
	fs.IntVar(&c.RPCPort, "rpc-port", 9371, "gRPC port for coordinators")
	fs.IntVar(&c.MetricsPort, "metrics-port", 9372, "port of /metrics, /healthz and /readyz")
	fs.IntVar(&c.DebugPort, "debug-port", 9373, "loopback port of /debug/")
}

// settings is a Config that has been checked and parsed.
type settings struct {
	ip                netip.Addr
	ranges, forbidden []portrange.Range
	addresses         migration.Policy
	drain             nodestate.Drain
	records           recorder.Config
}

func (c *Config) parse() (s settings, err error) {
	if c.NodeName == "" || c.KeysDir == "" || c.StateDir == "" {
		return s, errors.New("--node-name, --keys-dir and --state-dir are required")
	}
	if s.ip, err = netip.ParseAddr(c.NodeIP); err != nil {
		return s, fmt.Errorf("--node-ip %q is not an IP address: pass the pod's status.hostIP", c.NodeIP)
	}
	if c.Quarantine < 0 || c.ConfirmAfter < 0 || c.Handover < 0 || c.DeadlineMargin < 0 {
		return s, errors.New("--drain-handover, --drain-deadline-margin, --quarantine and --migration-confirm-after must not be negative: use a time such as 30s")
	}
	s.drain = nodestate.Drain{Taints: list(c.DrainTaints), PatientTaints: list(c.PatientTaints), Handover: c.Handover, Margin: c.DeadlineMargin}
	size, err := resource.ParseQuantity(c.RecordsSize)
	if err != nil || size.Value() < 1<<20 || c.RecordsAge <= 0 {
		return s, fmt.Errorf("--records-size %q must be 1Mi or more, and --records-age %s above 0", c.RecordsSize, c.RecordsAge)
	}
	s.records = recorder.Config{Dir: c.RecordsDir, PodLogs: c.PodLogsDir, MaxBytes: size.Value(), MaxAge: c.RecordsAge, Omit: list(c.OmitAnnotations)}
	own := map[string]int{"--gossip-port": c.GossipPort, "--rpc-port": c.RPCPort, "--metrics-port": c.MetricsPort, "--debug-port": c.DebugPort}
	if s.ranges, s.forbidden, err = portrange.FromFlags(c.PortRanges, c.NodePortRange, own); err != nil {
		return s, err
	}
	known := []corev1.NodeAddressType{corev1.NodeExternalDNS, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeInternalIP, corev1.NodeHostName}
	s.addresses = migration.Policy{Family: c.AddressFamily, ConfirmAfter: c.ConfirmAfter}
	for _, text := range strings.Split(c.AddressTypes, ",") {
		kind := corev1.NodeAddressType(strings.TrimSpace(text))
		if !slices.Contains(known, kind) {
			return s, fmt.Errorf("--address-types: %q is not one of %v", kind, known)
		}
		s.addresses.Types = append(s.addresses.Types, kind)
	}
	if !slices.Contains([]string{"", "IPv4", "IPv6"}, c.AddressFamily) {
		return s, fmt.Errorf("--address-family %q must be IPv4, IPv6 or empty", c.AddressFamily)
	}
	return s, nil
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
