// Package sdk holds the types that Cordon's host and its plugins share: the [Policy] that is sent with each
// call, one interface for each seam, and errors with stable codes. A seam is a place where a plugin fits.
//
// A plugin implements one of [Sandbox], [Shell], [FS], [Approval], [Presets] and [Snapshot], describes
// itself with a [Plugin], and passes that to [github.com/cordon/cordon/sdk/plugin.Serve].
//
// Three rules hold for every seam. Methods are called concurrently. A plugin keeps its configuration,
// and relies on no memory of a session, because the host may restart it. The zero value of an
// enumeration is invalid, and an unknown value must be refused.
//
// These comments use a few terms. A canonical path is absolute and clean, and has no symbolic links in
// it. A runner is the program that puts a command in the sandbox; Go names call it a backend. The
// spawner is whatever starts the runner, usually the shell plugin. The witness watches a command's
// system calls on Linux, to report denials and to refuse what the runner cannot.
//
// Structs gain fields in later releases, so write literals with field names. Interfaces gain no methods.
package sdk

// ProtocolVersion is the version of the plugin protocol that this SDK speaks.
const ProtocolVersion = 1
