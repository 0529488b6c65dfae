// Package agentpb is the gRPC contract between the coordinator and an agent, and the records that an agent journals.
//
// Old and new versions of Berth run side by side during an upgrade, so fields are only ever added.
// A Server or NodeState that has been handed out is never changed again: a change makes a new one.
package agentpb

//go:generate buf generate
