package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/cassette/inspect"
	"dshkit/core"
	"dshkit/core/change"
)

func cassetteDiffCommand() *command {
	return &command{
		name:     "diff",
		operands: "A B",
		summary:  "Show what changed between two recordings",
		description: `Steps and exchanges are paired by content, so one that was inserted is one difference.
			Token counts are shown, and are no difference.

			Exit status 1 means that the recordings differ.`,
		examples: []string{`git show HEAD:fix.jsonl > old.jsonl && dshkit cassette diff old.jsonl fix.jsonl`},
		run:      diffCassettes,
	}
}

type diffReport struct {
	A           diffSide             `json:"a"`
	B           diffSide             `json:"b"`
	Differences []inspect.Difference `json:"differences"`
}

type diffSide struct {
	Path   string         `json:"path"`
	Totals inspect.Totals `json:"totals"`
}

func diffCassettes(in *invocation) (report, error) {
	if len(in.operands) != 2 || in.rest != nil {
		return nil, in.command.usageError("name two cassettes")
	}
	a, errA := inspect.Read(in.path(in.operands[0]))
	b, errB := inspect.Read(in.path(in.operands[1]))
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	found := diffReport{diffSide{in.operands[0], a.Totals}, diffSide{in.operands[1], b.Totals}, inspect.Diff(a, b)}
	if count := len(found.Differences); count > 0 {
		return found, core.Errorf(core.Diverged, "the recordings differ in %s", counted(count, "place"))
	}
	return found, nil
}

func (r diffReport) writeText(out *stream) {
	if len(r.Differences) == 0 {
		out.printf("%s and %s hold the same recording\n", r.A.Path, r.B.Path)
		return
	}
	writeDiff(out, "", []string{"--- " + r.A.Path + ": " + describeTotals(r.A.Totals), "+++ " + r.B.Path + ": " + describeTotals(r.B.Totals)})
	verbs := map[change.Status]string{change.Added: "added", change.Deleted: "removed", change.Modified: "changed"}
	for _, difference := range r.Differences {
		heading := strings.TrimSuffix(fmt.Sprintf("%s %s: %s", verbs[difference.Status], r.where(difference), difference.Title), ": ")
		out.printf("\n%s\n", paint(clip(heading, out.width()), color.Bold))
		for _, field := range difference.Fields {
			out.printf("  %s\n", paint(field.Name, color.Faint))
			writeDiff(out, "    ", strings.Split(field.Diff, "\n"))
		}
	}
}

// where gives "step 3", "step 3 → 4", "step 1 of lane 2.1", "file of run 2" and the like.
func (r diffReport) where(difference inspect.Difference) string {
	a, b := cmp.Or(difference.A, difference.B), cmp.Or(difference.B, difference.A)
	numbered := func(noun string, a, b int) string {
		if a == b {
			return fmt.Sprintf("%s %d", noun, a)
		}
		return fmt.Sprintf("%s %d → %d", noun, a, b)
	}
	where := difference.Kind
	switch {
	case where == "run":
		return numbered(where, a.Run, b.Run)
	case where == "check" && b.Step == 0:
		where += " at the start"
	case where == "check":
		where = numbered(where+" after step", a.Step, b.Step)
	case a.Step > 0:
		where = numbered(where, a.Step, b.Step)
	case a.Line > 0:
		where = numbered(where+" at line", a.Line, b.Line)
	}
	if a.Lane != b.Lane {
		where += " of lane " + a.Lane + " → " + b.Lane
	} else if a.Lane != "" {
		where += " of lane " + a.Lane
	}
	if a.Run > 0 && max(r.A.Totals.Runs, r.B.Totals.Runs) > 1 {
		where += numbered(" of run", a.Run, b.Run)
	}
	return where
}
