package ports

import (
	"errors"
	"fmt"
	"regexp"

	"berth.dev/berth/api/impl/agentpb"
)

// A run's token names a folder, and can come from any pod.
var tokenForm = regexp.MustCompile(`^[A-Za-z0-9]{1,32}$`)

// CheckRun fails for a run that cannot own a lease.
func CheckRun(spec *agentpb.RunSpec) error {
	if !tokenForm.MatchString(spec.GetRun()) || spec.GetNamespace() == "" || spec.GetName() == "" {
		return errors.New("a run needs a namespace, a name, and a token of up to 32 letters and digits")
	}
	if len(spec.GetPorts()) > MaxRequests {
		return fmt.Errorf("a run has at most %d ports", MaxRequests)
	}
	for _, p := range spec.GetPorts() {
		if p.GetCount() < 1 || p.GetCount() > 64 || !p.GetTcp() && !p.GetUdp() {
			return fmt.Errorf("port %q needs a protocol, and a count from 1 to 64", p.GetName())
		}
	}
	return nil
}

// OnHost returns those of a run's ports that take a host port.
func OnHost(spec *agentpb.RunSpec) (list []*agentpb.Port) {
	for _, p := range spec.GetPorts() {
		if p.GetRange() != "" || p.GetHostPort() != 0 {
			list = append(list, p)
		}
	}
	return list
}

// RequestsOf returns what a run asks for, in the order of OnHost.
func RequestsOf(spec *agentpb.RunSpec) (requests []Request) {
	for _, p := range OnHost(spec) {
		// A fixed port is meant to come back at the same address, so it does not wait out a quarantine.
		requests = append(requests, Request{
			Range: p.GetRange(), Protocol: protocolOf(p), Count: int(p.GetCount()), Port: int(p.GetHostPort()), IgnoreQuarantine: p.GetRange() == "",
		})
	}
	return requests
}

// BlocksOf returns what a run has been granted.
func BlocksOf(spec *agentpb.RunSpec) (blocks []Block) {
	for _, p := range OnHost(spec) {
		blocks = append(blocks, Block{Port: int(p.GetHostPort()), Count: int(p.GetCount()), Protocol: protocolOf(p)})
	}
	return blocks
}

func protocolOf(p *agentpb.Port) (protocol Protocol) {
	if p.GetTcp() {
		protocol |= TCP
	}
	if p.GetUdp() {
		protocol |= UDP
	}
	return protocol
}
