package overview

import (
	"time"

	"berth.dev/berth/api/reasons"
)

// Peer is a cluster that requests can be sent to, as one replica sees it.
type Peer struct {
	// Name is the Peer's, or the namespace/name of a GameServerAllocationPolicy.
	Name   string `json:"name"`
	Region string `json:"region,omitempty"`
	// Endpoint is the one in use. It is empty for this cluster.
	Endpoint string `json:"endpoint,omitempty"`
	// Namespaces are those of this cluster whose requests may go there.
	Namespaces []string `json:"namespaces"`
	Priority   int32    `json:"priority"`
	Weight     int64    `json:"weight"`

	Answers bool           `json:"answers"`
	Reason  reasons.Reason `json:"reason"`
	Message string         `json:"message,omitempty"`
	// Since is when Answers last changed.
	Since       time.Time `json:"since,omitzero"`
	RoundTripMs float64   `json:"roundTripMs,omitempty"`
	// Free counts the Ready servers there, by this cluster's namespace. A namespace is missing while that is unknown.
	Free               map[string]int `json:"free,omitempty"`
	CertificateExpires time.Time      `json:"certificateExpires,omitzero"`
	// Unshared lists those of Namespaces that the certificate does not allow.
	Unshared []string `json:"unshared,omitempty"`
	// KeyOutages says, likewise by namespace, why the cluster cannot record some or all new idempotency keys.
	KeyOutages map[string]string `json:"keyOutages,omitempty"`
}
