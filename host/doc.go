// Package host runs an agent's commands and file edits inside Cordon's sandbox.
//
// [Open] loads a deployment and starts its plugins. One [Runtime] serves any number of concurrent sessions,
// each with its own workspace root, mode and log. An agent loop needs three methods of a [Session]:
// [Session.Tools] for the model's tool list, [Session.PolicyContext] before each step, and [Session.Call] for
// each tool call. [Store] reads and removes stored sessions without starting anything.
//
// Cordon fails closed: it refuses a call that it cannot confine. A denial, an exit code and a timeout
// are results, not errors. An error carries an [github.com/cordon/cordon/sdk.Code], for use with
// [errors.Is]. Every method is safe for concurrent use.
//
// Structs gain fields in later releases, so write literals with field names.
package host
