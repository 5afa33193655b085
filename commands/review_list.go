package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
)

func reviewListCommand() *command {
	return &command{
		name:     "list",
		summary:  "List the changes made in this folder, newest first",
		examples: []string{`dshkit review list`, `dshkit review list --held --all --jq '.changes[].id'`},
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "held", Usage: "only those that wait to be accepted or rejected"},
			&cli.BoolFlag{Name: "all", Usage: "those of every folder"},
		},
		run: listChanges,
	}
}

type changeList struct {
	Changes  []change.Summary `json:"changes"`
	everyDir bool
}

func listChanges(in *invocation) (report, error) {
	store, err := storeOf(in)
	if err != nil {
		return nil, err
	}
	list := changeList{everyDir: in.flags.Bool("all")}
	all, err := store.List("")
	if !list.everyDir {
		all = change.Nearest(all, in.dir)
	}
	for _, stored := range all {
		if summary := stored.Summary(); summary.State == change.Held || !in.flags.Bool("held") {
			list.Changes = append(list.Changes, summary)
		}
	}
	return list, err
}

func (l changeList) writeText(out *stream) {
	colors := map[change.State]color.Attribute{change.Applied: color.FgGreen, change.Held: color.FgYellow}
	for _, c := range l.Changes {
		state := paint(fmt.Sprintf("%-8s", c.State), cmp.Or(colors[c.State], color.Faint))
		out.printf("%s  %s  %s  %-28s  %s", c.ID, state, c.Time.Local().Format("2006-01-02 15:04"), describeFiles(c.Files), paint(originOf(c.Detail), color.Faint))
		if l.everyDir {
			out.printf("  %s", core.OneLine(c.Dir))
		}
		out.printf("\n")
	}
}

func originOf(c change.Detail) string {
	origin := "run"
	switch {
	case len(c.Undoes) > 0:
		origin = "undo of " + strings.Join(c.Undoes, ", ")
	case len(c.Command) > 0:
		origin = "capture of " + clip(core.OneLine(strings.Join(c.Command, " ")), 50)
	case c.SessionID != nil:
		origin = fmt.Sprintf("%s, turn %d", *c.SessionID, *c.Turn)
	}
	if c.RunStatus != nil && *c.RunStatus != "completed" {
		origin += " (" + *c.RunStatus + ")"
	}
	return origin
}
