package agent

// Agent is one worker session.
type Agent struct{}
