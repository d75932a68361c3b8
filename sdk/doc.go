// Package sdk is the vocabulary that Cordon's host and its plugins share: the
// policy that rides each call, one interface per seam, and coded errors.
//
// A plugin implements one of [Sandbox], [Shell], [FS], [Approval] and
// [Presets], describes itself with a [Plugin], and hands that to
// [github.com/cordon/cordon/sdk/plugin.Serve].
//
// Three rules hold on every seam. Methods are called concurrently. A plugin
// keeps its configuration and nothing about a session. The zero value of an
// enumeration is invalid, and an unknown value is refused, never guessed at.
//
// Structs gain fields in later releases, so write literals with field names.
// Interfaces gain no methods.
package sdk

// ProtocolVersion is the version of the plugin protocol that this SDK speaks.
const ProtocolVersion = 1
