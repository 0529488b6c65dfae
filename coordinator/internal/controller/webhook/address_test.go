package webhook

import (
	"net/netip"
	"strings"
	"testing"
)

// Nothing is dialled here.
func TestCheckAddress(t *testing.T) {
	for want, addresses := range map[forbiddenError]string{
		"":                           "10.96.0.1 172.16.0.1 192.168.1.1 100.64.0.1 203.0.113.7 fd00::1 2001:db8::1 ::ffff:10.0.0.1 64:ff9b::203.0.113.7",
		"loopback":                   "127.0.0.1 127.255.0.3 ::1 ::1%lo ::ffff:127.0.0.1 64:ff9b::127.0.0.1",
		"link-local":                 "169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::169.254.169.254",
		"unspecified":                "0.0.0.0 0.1.2.3 :: ::%lo ::ffff:0.0.0.0",
		"a cloud's metadata service": "fd00:ec2::254 fd00:ec2::254%eth0 fd20:ce::254 168.63.129.16 100.100.100.200",
		"multicast or broadcast":     "224.0.0.1 ff02::1 255.255.255.255",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := checkAddress(netip.MustParseAddr(address)); (err == nil) != (want == "") || err != nil && err.Error() != want.Error() {
				t.Errorf("%s: got %v, want %q", address, err, string(want))
			}
		}
	}
}
