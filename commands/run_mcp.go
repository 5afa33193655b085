package commands

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core/agent"
	"dshkit/headless/mcp"
)

const maxMCPConfig = 1 << 20

func mcpFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "mcp-config", Usage: "use the MCP servers that `FILE` names; can be repeated"}
}

func (p *runPlan) useServers(in *invocation, turn turn) error {
	if err := p.grantServers(in, p.live); err != nil {
		return err
	}
	if len(p.task.Grant.Servers) > 0 && (turn.hold || in.flags.IsSet("gate")) {
		return in.command.usageError("a held or gated run cannot have --mcp-config: servers run outside the sandbox, and could write past the review")
	}
	return nil
}

// grantServers reads no file unless a tool is live, so that a replay needs none of the servers' secrets.
func (w *world) grantServers(in *invocation, live cassette.Live) error {
	files := in.flags.StringSlice("mcp-config")
	if i := slices.IndexFunc(live.Tools, func(glob string) bool { return strings.HasPrefix(glob, agent.MCPPrefix) }); i >= 0 && len(files) == 0 {
		return in.command.usageError("--live %s needs --mcp-config: a cassette names no server", live.Tools[i])
	}
	if len(live.Tools) == 0 {
		return nil
	}
	config := mcp.Config{Vars: in.env.Vars}
	for _, file := range files {
		text, err := in.readText(in.ctx, "the MCP settings", file, maxMCPConfig)
		if err != nil {
			return err
		}
		if err := config.Add(file, text); err != nil {
			return err
		}
	}
	for _, warning := range config.Warnings {
		in.warn("%s", warning)
	}
	w.task.Grant.Servers = config.Servers
	return nil
}
