// Package version names the build that is running.
package version

// Version is set by the linker in a release build.
var Version = "dev"
