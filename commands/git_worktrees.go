package commands

import (
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/tree"
	"dshkit/git"
)

func gitWorktreesCommand() *command {
	return &command{
		name:    "worktrees",
		summary: "List or remove the checkouts that run --worktree made of this repository",
		description: `--remove refuses a worktree that has uncommitted work or is in use, and keeps a branch whose
			commits are not merged. Ignored files go with the worktree.`,
		examples: []string{`dshkit git worktrees`, `dshkit git worktrees --remove 5be1a09c3f`},
		flags:    []cli.Flag{&cli.StringSliceFlag{Name: "remove", Usage: "remove the one with this id, branch, path or session `NAME`; can be repeated"}},
		run:      listWorktrees,
	}
}

type worktreesReport struct {
	Worktrees []git.TaskWorktree `json:"worktrees"` // those that are left
	Removed   []removedWorktree  `json:"removed"`
}

type removedWorktree struct {
	ID         string `json:"id"`
	Branch     string `json:"branch"`
	BranchKept bool   `json:"branchKept"`
}

func listWorktrees(in *invocation) (report, error) {
	repo, err := repoOf(in)
	if err != nil {
		return nil, err
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	worktrees := git.Worktrees{Repo: repo, Home: settings.Home, Vars: in.env.Vars, Emit: newProgress(in, agent.Task{}).listen}
	found := worktreesReport{Worktrees: worktrees.List(in.ctx)}
	for _, name := range in.flags.StringSlice("remove") {
		i := slices.IndexFunc(found.Worktrees, func(w git.TaskWorktree) bool {
			return name == w.ID || name == w.Branch || tree.Resolve(in.path(name)) == w.Path || w.SessionID != nil && name == *w.SessionID
		})
		if i < 0 {
			return found, core.Errorf(core.NotFound, "no task has the worktree %q", name).WithHint("`dshkit git worktrees` lists them")
		}
		removed := removedWorktree{ID: found.Worktrees[i].ID, Branch: found.Worktrees[i].Branch}
		if removed.BranchKept, err = worktrees.Remove(in.ctx, removed.ID); err != nil {
			return found, err
		}
		found.Worktrees, found.Removed = slices.Delete(found.Worktrees, i, i+1), append(found.Removed, removed)
	}
	return found, nil
}

func (r worktreesReport) writeText(out *stream) {
	for _, removed := range r.Removed {
		if removed.BranchKept {
			out.printf("Removed %s. Its branch %s is kept.\n", removed.ID, removed.Branch)
		} else {
			out.printf("Removed %s and its branch.\n", removed.ID)
		}
	}
	if len(r.Removed)+len(r.Worktrees) == 0 {
		out.printf("No worktrees.\n")
	}
	for _, w := range r.Worktrees {
		facts := []string{counted(w.Commits, "commit")}
		switch {
		case w.InUse:
			facts = append(facts, "in use")
		case w.Missing:
			facts = append(facts, "folder missing")
		case w.Uncommitted != nil && *w.Uncommitted > 0:
			facts = append(facts, counted(*w.Uncommitted, "uncommitted file"))
		}
		out.printf("%s  %s  %s  %s\n", paint(w.Branch, color.Bold), w.Created.Local().Format("2006-01-02 15:04"), strings.Join(facts, ", "), clip(w.Task, 60))
		out.printf("  %s\n", paint(core.OneLine(w.Path), color.Faint))
	}
}
