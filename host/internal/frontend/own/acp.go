package own

import "os"

// ACPVariable is set for an agent that `cordon acp` starts. It never lets a tool do more.
const ACPVariable = "CORDON_ACP"

// BehindACP reports whether the agent has Cordon's tools in place of its own. A briefing would then teach its
// model a way of asking that those tools do not have, and start a session in which nothing runs.
func BehindACP() bool { return os.Getenv(ACPVariable) != "" }
