package sdk

// The sources of the rules for an agent that is confined as a whole.
const (
	// SourceAgentHome is the agent's own folder, and the copies of the user's settings in it.
	SourceAgentHome Source = "agent-home"
	// SourceAgentState is what agents use when they run unconfined.
	SourceAgentState Source = "agent-state"
)

// The gaps of an agent that is confined as a whole.
const (
	// GapAgentLogin means that a command can replace the tokens of the user's login to the agent, since renewed ones are
	// copied back. An unconfined run then uses that account, and any settings that its organisation hands out.
	GapAgentLogin Gap = "agent-login"
	// GapAgentState means that the policy makes something writable inside a folder that an agent uses when it runs unconfined.
	GapAgentState Gap = "agent-state"
)
