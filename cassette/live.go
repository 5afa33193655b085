package cassette

import (
	"path"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
)

// Live says what is real in a replay. The rest comes from the cassette.
type Live struct {
	Model bool
	Tools []string // globs of tool names
}

// ParseLive reads the values of --live. Each glob must match one of the known tools, or be one for MCP tools.
func ParseLive(choices, knownTools []string) (Live, error) {
	var live Live
	for _, choice := range choices {
		switch {
		case choice == "model":
			live.Model = true
		case choice == "tools":
			live.Tools = append(live.Tools, "*")
		case strings.HasPrefix(choice, agent.MCPPrefix) || slices.ContainsFunc(knownTools, Live{Tools: []string{choice}}.matches):
			live.Tools = append(live.Tools, choice)
		default:
			return Live{}, core.Errorf(core.Usage, "--live %s matches no tool", choice).
				WithHint("it takes model, tools, or a glob of: %s", strings.Join(knownTools, ", "))
		}
	}
	// A job is started by one and read by the others, so they are real together.
	if slices.ContainsFunc(knownTools, func(tool string) bool { return isShell(tool) && live.matches(tool) }) {
		live.Tools = append(live.Tools, "bash", "job_*")
	}
	return live, nil
}

// matches is false for a subagent, which is as live as its model and tools are.
func (l Live) matches(tool string) bool {
	return tool != agent.SubagentTool && slices.ContainsFunc(l.Tools, func(glob string) bool {
		matched, _ := path.Match(glob, tool) // a malformed glob matches nothing
		return matched
	})
}

// Everything is the Live of a run with no cassette to play.
func Everything() Live { return Live{Model: true, Tools: []string{"*"}} }

// Shell reports whether commands really run.
func (l Live) Shell() bool { return l.matches("bash") }

func isShell(tool string) bool { return tool == "bash" || strings.HasPrefix(tool, "job_") }

// isReadOnly reports whether a model may leave out a call to tool and still do the same work.
func isReadOnly(tool string) bool {
	return slices.Contains([]string{"read", "read_image", "skill", "glob", "grep", "job_list", "job_output", "todo_write", "git_repo_state", agent.LoadTools}, tool)
}
