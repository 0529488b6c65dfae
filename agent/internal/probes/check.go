package probes

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/impl/agentpb"
)

// MaxResult is the greatest length of a result, in bytes.
const MaxResult = 256

const (
	// maxOutput is how much of a probe's output is looked at.
	maxOutput = 16 << 10
	timedOut  = "timed out"
)

// check is a probe with everything that it needs from its pod, so that equal checks do the same thing.
type check struct {
	corev1.Probe
	address   string // of a network probe
	container string // of an exec probe
	problem   string // why the probe cannot run
	started   int64  // of the game or the probe's container, whichever was later
}

// resolve ignores a probe's own host field: the agent is on the host network, and must not be a way to reach anything but the pod.
func resolve(p Probe, pod *agentpb.Pod) check {
	own := pod.GetContainers()[p.Container]
	c := check{Probe: *p.DeepCopy(), started: max(pod.GetStartedAt(), own.GetStartedAt())}
	if p.Container == "" && len(pod.GetContainers()) == 1 {
		for _, only := range pod.GetContainers() {
			own = only
		}
	}
	var port intstr.IntOrString
	switch {
	case p.Exec != nil:
		c.container = own.GetId()
		if _, id, ok := strings.Cut(c.container, "://"); ok {
			c.container = id
		}
		if c.container == "" {
			c.problem = fmt.Sprintf("container %q has not started", p.Container)
		}
		return c
	case p.HTTPGet != nil:
		port = p.HTTPGet.Port
	case p.TCPSocket != nil:
		port = p.TCPSocket.Port
	case p.GRPC != nil:
		port = intstr.FromInt32(p.GRPC.Port)
	default:
		c.problem = "it has none of exec, httpGet, tcpSocket and grpc"
		return c
	}
	var ip netip.Addr
	if ips := pod.GetIps(); len(ips) > 0 {
		ip, _ = netip.ParseAddr(ips[0])
	}
	if !ip.IsValid() {
		c.problem = "the pod has no address"
		return c
	}
	number := port.IntValue()
	if named, ok := pod.GetNamedPorts()[port.StrVal]; ok && port.Type == intstr.String {
		number = int(named)
	}
	if number < 1 || number > 65535 {
		c.problem = fmt.Sprintf("port %q is neither a number from 1 to 65535 nor the name of one of the pod's ports", port.String())
	}
	c.address = net.JoinHostPort(ip.String(), strconv.Itoa(number))
	return c
}

// delayFrom is when the initial delay begins. Any container may serve a port. The others are no part of the check, or one
// that keeps restarting would put the probe off for good.
func (c *check) delayFrom(pod *agentpb.Pod) time.Time {
	from := c.started
	if c.Exec == nil {
		for _, container := range pod.GetContainers() {
			from = max(from, container.GetStartedAt())
		}
	}
	return time.Unix(0, from)
}

// attempt probes once. An error means that nothing was learnt about the game, which is not a failure.
func (c *check) attempt(ctx context.Context, rt *runtime, timeout time.Duration) (ok bool, output string, err error) {
	if c.problem != "" {
		return false, "", errors.New(c.problem)
	}
	if c.Exec != nil {
		if rt.path == "" {
			return false, "", errors.New("an exec probe needs the chart value agent.runtimeSocket")
		}
		return rt.exec(ctx, c.container, c.Exec.Command, timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case c.HTTPGet != nil:
		return c.get(ctx)
	case c.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if err != nil {
			return false, describe(err), nil
		}
		_ = conn.Close()
		return true, "", nil
	default:
		return c.health(ctx)
	}
}

// transport is used without a client, so it follows no redirect. It has no proxy.
var transport = &http.Transport{
	DisableKeepAlives:      true,
	DisableCompression:     true,
	MaxResponseHeaderBytes: maxOutput,
	TLSClientConfig:        &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // As for the kubelet: no certificate names a pod's address.
}

func (c *check) get(ctx context.Context) (bool, string, error) {
	u := url.URL{Scheme: strings.ToLower(string(cmp.Or(c.HTTPGet.Scheme, corev1.URISchemeHTTP))), Host: c.address, Path: c.HTTPGet.Path}
	if u.Scheme != "http" && u.Scheme != "https" {
		return false, "", fmt.Errorf("scheme %q is neither HTTP nor HTTPS", c.HTTPGet.Scheme)
	}
	if ref, err := url.Parse(c.HTTPGet.Path); err == nil {
		u.Path, u.RawPath, u.RawQuery = ref.Path, ref.RawPath, ref.RawQuery
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return false, "", err
	}
	for _, h := range c.HTTPGet.HTTPHeaders {
		req.Header.Add(h.Name, h.Value)
	}
	req.Host = req.Header.Get("Host")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false, describe(err), nil
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxOutput))
	if err != nil {
		return false, describe(err), nil
	}
	return resp.StatusCode >= http.StatusOK && resp.StatusCode < http.StatusBadRequest, string(body), nil
}

func (c *check) health(ctx context.Context) (bool, string, error) {
	conn, err := grpc.NewClient("passthrough:///"+c.address, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithMaxHeaderListSize(maxOutput), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxOutput)))
	if err != nil {
		return false, "", err
	}
	defer func() { _ = conn.Close() }()
	req := &health.HealthCheckRequest{}
	if c.GRPC.Service != nil {
		req.Service = *c.GRPC.Service
	}
	reply, err := health.NewHealthClient(conn).Check(ctx, req)
	switch code := status.Code(err); code {
	case codes.OK:
		return reply.GetStatus() == health.HealthCheckResponse_SERVING, reply.GetStatus().String(), nil
	case codes.DeadlineExceeded:
		return false, timedOut, nil
	default:
		return false, code.String(), nil
	}
}

// describe gives a network error's root cause. The full text holds the source port, which would make every
// failure look like a new result.
func describe(err error) string {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return timedOut
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// clean turns output into a result: trimmed, valid UTF-8 and at most MaxResult bytes.
func clean(output string) string {
	s := strings.TrimSpace(strings.ToValidUTF8(strings.TrimPrefix(output, "\ufeff"), "\ufffd"))
	if len(s) > MaxResult {
		s = strings.TrimSpace(strings.ToValidUTF8(s[:MaxResult], ""))
	}
	return strings.Clone(s)
}
