package commands

import (
	"cmp"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/session"
)

func sessionPruneCommand() *command {
	return &command{
		name:    "prune",
		summary: "Remove old sessions from dshkit's home",
		description: `A session stays if it is pinned, is running, has a held change, or is a subagent of one that stays.
			dsh's home and the ledger of what was paid are never touched.`,
		examples: []string{`dshkit session prune --older-than 30d --dry-run`, `dshkit session prune --older-than 7d --here`},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "older-than", Usage: "remove those last active before `WHEN`: an age such as 30d, or a date"},
			&cli.BoolFlag{Name: "here", Usage: "only the sessions of this directory"},
			&cli.BoolFlag{Name: "dry-run", Usage: "say what would go, and remove nothing"},
		},
		run: pruneSessions,
	}
}

type pruneReport struct {
	DryRun   bool              `json:"dryRun"`
	Removed  []sessionFacts    `json:"removed"`
	Kept     []keptSession     `json:"kept"`
	Repaired []string          `json:"repaired"` // the mended copies that went
	Bytes    int64             `json:"bytes"`
	Skipped  []session.Skipped `json:"skipped"`
}

type keptSession struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

func pruneSessions(in *invocation) (report, error) {
	if !in.flags.IsSet("older-than") {
		return nil, in.command.usageError("say how old a session must be to go, as in --older-than 30d")
	}
	before, errBefore := momentFlag(in, "older-than")
	settings, errSettings := in.settings()
	if err := cmp.Or(errBefore, errSettings); err != nil {
		return nil, err
	}
	pruning := session.Pruning{Before: before, DryRun: in.flags.Bool("dry-run"), Held: map[string]bool{}}
	if in.flags.Bool("here") {
		pruning.Dir = in.dir
	}
	changes, err := change.NewStore(settings.Home).List("")
	if err != nil {
		return nil, err
	}
	for _, stored := range changes {
		if summary := stored.Summary(); summary.State == change.Held && summary.SessionID != nil {
			pruning.Held[*summary.SessionID] = true
		}
	}
	old, skipped, err := homesOf(settings).Prune(in.ctx, pruning)
	warnOfSkipped(in, skipped)
	done, factsOf := pruneReport{DryRun: pruning.DryRun, Skipped: skipped}, factsFinder(in, settings)
	if err == nil {
		done.Repaired, done.Bytes, err = homesOf(settings).PruneRepaired(pruning)
	}
	for _, s := range old {
		if s.Kept != "" {
			done.Kept = append(done.Kept, keptSession{s.Header.ID, s.Kept})
		} else {
			done.Removed, done.Bytes = append(done.Removed, factsOf(s.Entry)), done.Bytes+s.Size
		}
	}
	return done, err
}

func (r pruneReport) writeText(out *stream) {
	sessionList{Sessions: r.Removed, everyDir: true}.writeRows(out)
	for _, s := range r.Kept {
		out.printf("%-8s  %s\n", shortSessionID(s.ID), paint("kept: "+s.Reason, color.Faint))
	}
	verb := "Removed"
	if r.DryRun {
		verb = "Would remove"
	}
	what := core.Counted(len(r.Removed), "session")
	if len(r.Repaired) > 0 {
		what += " and " + core.Counted(len(r.Repaired), "repaired log")
	}
	out.printf("%s %s (%.1f MB).\n", verb, what, float64(r.Bytes)/1e6)
}
