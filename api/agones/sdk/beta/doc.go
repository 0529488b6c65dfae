// Package beta is the wire format of the counter and list calls that Agones's game SDKs make.
package beta
