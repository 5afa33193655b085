package cassette

import (
	"context"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// listing is a toolbox whose list of tools passes through a function.
type listing struct {
	agent.Toolbox
	through func([]llm.ToolSpec) []llm.ToolSpec
}

func (l listing) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	specs, err := l.Toolbox.Specs(ctx)
	if err != nil {
		return nil, err
	}
	return l.through(specs), nil
}

// notingTools keeps the MCP tools that the run is offered.
func (r *recorder) notingTools(live agent.Toolbox) agent.Toolbox {
	return listing{live, func(specs []llm.ToolSpec) []llm.ToolSpec {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.mcpTools == nil {
			r.mcpTools = agent.MCPTools(specs)
		}
		return specs
	}}
}

// recordedTools offers the recorded MCP tools, whichever servers run now.
func (p *player) recordedTools(live agent.Toolbox) agent.Toolbox {
	recorded := mapSpecs(p.run.start.Tools, p.places.Expand)
	return listing{live, func(specs []llm.ToolSpec) []llm.ToolSpec {
		if len(recorded) == 0 && !slices.ContainsFunc(specs, agent.IsMCP) {
			return specs
		}
		return append(slices.DeleteFunc(slices.Clone(specs), agent.IsMCP), recorded...)
	}}
}

func mapSpecs(specs []llm.ToolSpec, replace func(string) string) (mapped []llm.ToolSpec) {
	for _, spec := range specs {
		spec.Description = replace(spec.Description)
		spec.Parameters = core.MapStrings(spec.Parameters, func(_, text string) string { return replace(text) })
		mapped = append(mapped, spec)
	}
	return mapped
}

// liveServers picks those of the caller's servers that the live calls need.
func (r *Run) liveServers(live Live, granted []agent.Server) ([]agent.Server, error) {
	if len(live.Tools) == 0 {
		return nil, nil
	}
	var calls []string
	for recorded := range r.results {
		// One that no server had is refused again with none.
		if strings.HasPrefix(recorded.Name, agent.MCPPrefix) && live.matches(recorded.Name) && recorded.Code != "UNKNOWN_TOOL" {
			calls = append(calls, recorded.Name)
		}
	}
	for _, name := range calls {
		if !slices.ContainsFunc(granted, func(s agent.Server) bool { return strings.HasPrefix(name, s.Prefix()) }) {
			return nil, core.Errorf(core.Usage, "%s is to be live, and no --mcp-config names its server", name).
				WithHint("add --mcp-config FILE, or keep fewer tools real, as with --live bash")
		}
	}
	return slices.DeleteFunc(slices.Clone(granted), func(s agent.Server) bool {
		return !slices.ContainsFunc(calls, func(name string) bool { return strings.HasPrefix(name, s.Prefix()) })
	}), nil
}
