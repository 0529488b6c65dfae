package webhook

import (
	"net/netip"
	"slices"
)

var (
	// metadata are the clouds' metadata services that are not link-local: those of AWS, Google, Azure and Alibaba.
	metadata = []netip.Addr{
		netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd00:ec2::23"), netip.MustParseAddr("fd20:ce::254"),
		netip.MustParseAddr("168.63.129.16"), netip.MustParseAddr("100.100.100.200"),
	}
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	// nat64 addresses lead to the IPv4 address in their last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// forbiddenError is a kind of address that is never called.
type forbiddenError string

func (e forbiddenError) Error() string {
	return "the webhook's address is " + string(e) + ", which Berth does not call"
}

// checkAddress keeps a set's author from what trusts the coordinator for where it runs: its own dashboard on loopback,
// and the cloud's metadata service. Private addresses pass, since Services have them.
func checkAddress(a netip.Addr) error {
	if a = a.WithZone("").Unmap(); nat64.Contains(a) {
		a = netip.AddrFrom4([4]byte(a.AsSlice()[12:]))
	}
	switch {
	case a.IsLoopback():
		return forbiddenError("loopback")
	case a.IsLinkLocalUnicast():
		return forbiddenError("link-local")
	case a.IsUnspecified(), thisNetwork.Contains(a):
		return forbiddenError("unspecified")
	case slices.Contains(metadata, a):
		return forbiddenError("a cloud's metadata service")
	case !a.IsGlobalUnicast():
		return forbiddenError("multicast or broadcast")
	}
	return nil
}
