package session

import "dshkit/core/agent"

// originSubagent marks the header of a subagent's session.
const originSubagent = "subagent"

// childOf gives each run of a runner a session of its own, below parent.
func (o Options) childOf(parent string) func(agent.Runner) agent.Runner {
	o.Resume, o.parent, o.depth = "", parent, o.depth+1
	return func(next agent.Runner) agent.Runner { return Logged(o, next) }
}
