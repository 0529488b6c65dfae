// Package sdk is the wire format of the stable calls that Agones's game SDKs make.
//
// Those SDKs fix the names of the package, service and methods, and the names and numbers of the fields.
package sdk

//go:generate buf generate
