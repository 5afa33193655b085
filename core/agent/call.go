package agent

import (
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/llm"
)

// Describe names a call in one line, such as "bash: sh test.sh".
func Describe(call llm.ToolCall) string {
	if label, _, _ := strings.Cut(gjson.Get(call.Arguments, "description").Str, "\n"); call.Name == SubagentTool && label != "" {
		return call.Name + ": " + label
	}
	for _, subject := range gjson.GetMany(call.Arguments, "command", "file_path", "pattern", "job_id") {
		if first, _, more := strings.Cut(strings.TrimSpace(subject.String()), "\n"); more {
			return call.Name + ": " + first + " …"
		} else if first != "" {
			return call.Name + ": " + first
		}
	}
	return call.Name
}

// CallKey is equal for calls that ask for the same thing in the workspace dir,
// whatever their key order, their free text and their spelling of a path.
func CallKey(call llm.ToolCall, dir string) string {
	var arguments map[string]any
	if json.Unmarshal([]byte(call.Arguments), &arguments, core.LenientJSON()) != nil {
		return call.Name + " " + call.Arguments
	}
	// To an MCP tool a description may be the very thing that is stored.
	if !strings.HasPrefix(call.Name, MCPPrefix) {
		for _, prose := range []string{"description", "justification", "reason", "intent", "explanation"} {
			delete(arguments, prose)
		}
		for _, name := range []string{"file_path", "path", "workdir"} {
			if spelling, ok := arguments[name].(string); ok {
				if arguments[name] = relativeTo(dir, spelling); arguments[name] == "." {
					delete(arguments, name)
				}
			}
		}
	}
	canonical, _ := json.Marshal(arguments, core.LenientJSON()) // what was decoded can be encoded
	return call.Name + " " + string(canonical)
}

func relativeTo(dir, name string) string {
	return path.Clean(strings.TrimPrefix(path.Clean(name)+"/", dir+"/"))
}
