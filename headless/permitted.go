package headless

import (
	"context"
	"slices"
	"strings"

	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/permit"
	"dshkit/headless/tools"
)

// CheckRules refuses values of --tools and --deny that name neither a tool of dshkit's own nor one of others.
func CheckRules(rules permit.Rules, others ...string) error {
	known := slices.Concat(tools.Names(), []string{agent.SkillTool, agent.SubagentTool, tools.ReadImage}, others)
	slices.Sort(known)
	return rules.Check(slices.Compact(known))
}

// permitted is a toolbox under --tools and --deny.
type permitted struct {
	agent.Layer
	rules   permit.Rules
	servers []agent.Server // whose tools the rules have yet to be checked against
}

func permitting(task agent.Task, all agent.Toolbox) agent.Toolbox {
	if len(task.Grant.Tools)+len(task.Grant.Deny) == 0 {
		return all
	}
	p := &permitted{Layer: agent.Layer{Toolbox: all}, rules: permit.Rules{Only: task.Grant.Tools, Deny: task.Grant.Deny}}
	if _, replay := task.Tap.(agent.CompactionPlayer); !replay { // which starts only some of them
		p.servers = task.Grant.Servers
	}
	return p
}

func (p *permitted) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	specs, err := p.Toolbox.Specs(ctx)
	if err == nil && len(p.servers) > 0 {
		err, p.servers = p.check(specs), nil
	}
	return slices.DeleteFunc(slices.Clone(specs), func(spec llm.ToolSpec) bool { return !p.rules.Offers(spec.Name) }), err
}

func (p *permitted) check(specs []llm.ToolSpec) error {
	rules, names := p.rules, []string{}
	for _, spec := range specs {
		names = append(names, spec.Name)
	}
	for _, server := range p.servers {
		if server.Optional && !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, server.Prefix()) }) {
			rules = rules.Without(server.Prefix())
		}
	}
	return CheckRules(rules, names...)
}

func (p *permitted) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if refusal := p.rules.Refusal(call); refusal != "" {
		text := "Error: nothing was done: " + refusal + ". The user set this rule: do not work around it."
		return agent.Output{IsError: true, Code: agent.ToolDenied, Text: text, Denied: []string{refusal}}, nil
	}
	return p.Toolbox.Call(ctx, call)
}
