package sdk

// These are the sources of the rules for an agent that runs in the sandbox as a whole, under `cordon exec --agent`.
const (
	// SourceAgentHome is the agent's own folder, and the copies of the user's settings in it.
	SourceAgentHome Source = "agent-home"
	// SourceAgentState is the files and folders that agents use when they run unconfined.
	SourceAgentState Source = "agent-state"
)

// These gaps apply to an agent that runs in the sandbox as a whole.
const (
	// GapAgentLogin means that a command can replace the tokens of the user's login to the agent,
	// because Cordon copies renewed tokens back to the user's home. An unconfined run then uses that
	// account, and any settings that its organisation hands out.
	GapAgentLogin Gap = "agent-login"
	// GapAgentState means that the policy makes something writable inside a folder that an agent uses when it runs unconfined.
	GapAgentState Gap = "agent-state"
)
