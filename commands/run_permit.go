package commands

import (
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/headless"
	"dshkit/headless/permit"
)

func permitFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "tools", Usage: "offer only the tools `NAMES`: names or globs, with commas between; can be repeated"},
		&cli.StringSliceFlag{Name: "deny", Usage: "refuse `RULE`: a tool's name, a glob, or a command as in 'bash(git push*)'; can be repeated"},
		&cli.BoolFlag{Name: "no-network", Usage: "keep shell commands off the network"},
	}
}

// grantTools comes after grantServers.
func (w *world) grantTools(in *invocation, live cassette.Live) error {
	grant := &w.task.Grant
	for _, list := range in.flags.StringSlice("tools") {
		for name := range strings.SplitSeq(list, ",") {
			grant.Tools = append(grant.Tools, strings.TrimSpace(name))
		}
	}
	grant.Deny = in.flags.StringSlice("deny")
	switch rules := (permit.Rules{Only: grant.Tools, Deny: grant.Deny}); {
	case len(rules.Only)+len(rules.Deny) == 0:
		return nil
	case !live.Model || len(live.Tools) == 0: // a replay's MCP tools are the cassette's
		return headless.CheckRules(rules.Without("__"))
	case len(grant.Servers) > 0: // the run checks, once it has their tools
		return nil
	default:
		return headless.CheckRules(rules)
	}
}
