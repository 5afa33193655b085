// Package permit decides which tools a run may use, and which shell commands. Start at Rules.
package permit

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/llm"
)

const shellTool = "bash"

// Rules are the values of --tools and --deny.
type Rules struct {
	Only []string // globs of tool names; empty for all
	Deny []string // globs of tool names, and bash(PATTERN)
}

// Check refuses a rule that is malformed, or that names none of the tools.
func (r Rules) Check(tools []string) error {
	for _, glob := range r.Only {
		if err := checkGlob("tools", glob, tools); err != nil {
			return err
		}
	}
	for _, rule := range r.Deny {
		switch pattern, ok := commandPattern(rule); {
		case ok && pattern != "":
		case strings.ContainsAny(rule, "()"):
			return core.Errorf(core.Usage, "--deny %s is not a rule", rule).WithHint("only bash takes a pattern, as in --deny 'bash(git push*)'")
		default:
			if err := checkGlob("deny", rule, tools); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkGlob(flag, glob string, tools []string) error {
	if slices.ContainsFunc(tools, func(tool string) bool { return names(glob, tool) }) {
		return nil
	}
	return core.Errorf(core.Usage, "--%s %s matches no tool", flag, glob).WithHint("it takes a name or a glob of: %.600s", strings.Join(tools, ", "))
}

func names(glob, tool string) bool {
	matched, _ := path.Match(glob, tool) // a malformed glob matches nothing
	return matched
}

func commandPattern(rule string) (pattern string, ok bool) {
	pattern, opened := strings.CutPrefix(rule, shellTool+"(")
	pattern, closed := strings.CutSuffix(pattern, ")")
	return strings.Join(strings.Fields(pattern), " "), opened && closed
}

// Offers reports whether the model is told of a tool.
func (r Rules) Offers(tool string) bool {
	named := func(glob string) bool { return names(glob, tool) }
	return (len(r.Only) == 0 || slices.ContainsFunc(r.Only, named)) && !slices.ContainsFunc(r.Deny, named)
}

// Refusal says why a call may not run. It is empty if it may.
func (r Rules) Refusal(call llm.ToolCall) string {
	if !r.Offers(call.Name) {
		return fmt.Sprintf("the tool %s is not allowed in this run", call.Name)
	}
	var patterns []string
	for _, rule := range r.Deny {
		if pattern, ok := commandPattern(rule); ok {
			patterns = append(patterns, pattern)
		}
	}
	if call.Name != shellTool || len(patterns) == 0 {
		return ""
	}
	var arguments struct {
		Command string `json:"command"`
	}
	if json.Unmarshal([]byte(call.Arguments), &arguments, core.LenientJSON()) != nil || arguments.Command == "" {
		return unchecked("its arguments hold no command")
	}
	return (&inspector{patterns: patterns}).script(arguments.Command)
}

func unchecked(why string) string { return "the command cannot be checked against --deny: " + why }

// Without leaves out the names and globs that hold part, for a Check that cannot know those tools.
func (r Rules) Without(part string) Rules {
	holds := func(rule string) bool { return strings.Contains(rule, part) }
	return Rules{Only: slices.DeleteFunc(slices.Clone(r.Only), holds), Deny: slices.DeleteFunc(slices.Clone(r.Deny), holds)}
}
