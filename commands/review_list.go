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
	for i, c := range l.Changes {
		if l.everyDir && (i == 0 || c.Dir != l.Changes[i-1].Dir) {
			out.printf("%s\n", paint(core.OneLine(c.Dir), color.Bold))
		}
		added, removed := 0, 0
		for _, file := range c.Files {
			added, removed = added+file.Added, removed+file.Removed
		}
		state := paint(fmt.Sprintf("%-8s", c.State), cmp.Or(colors[c.State], color.Faint))
		size := fmt.Sprintf("%s +%d -%d", core.Counted(len(c.Files), "file"), added, removed)
		out.printf("%.8s  %s  %s  %-18s  %s\n", c.ID, state, c.Time.Local().Format("2006-01-02 15:04"), size, paint(originOf(c.Detail), color.Faint))
	}
}

func originOf(c change.Detail) string {
	origin := "run"
	switch {
	case len(c.Undoes) > 1:
		origin = "undo of " + core.Counted(len(c.Undoes), "change")
	case len(c.Undoes) == 1:
		origin = fmt.Sprintf("undo of %.8s", c.Undoes[0])
	case len(c.Command) > 0:
		origin = "capture of " + clip(core.OneLine(strings.Join(c.Command, " ")), 50)
	case c.SessionID != nil:
		origin = fmt.Sprintf("%.16s@%d", *c.SessionID, *c.Turn)
	}
	if c.RunStatus != nil && *c.RunStatus != "completed" {
		origin += " (" + *c.RunStatus + ")"
	}
	return origin
}
