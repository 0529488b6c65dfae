// Package allocation is the allocator's contract with matchmakers. It has the wire format of Agones's allocator
// service, so a client made for either works with both.
package allocation

//go:generate buf generate
