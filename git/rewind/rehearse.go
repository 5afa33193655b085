package rewind

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// Rehearsal is what steps would do.
type Rehearsal struct {
	Steps     []RehearsedStep `json:"steps"`
	Refs      []RefMove       `json:"refs"` // a new commit will get another id
	Stashes   StashMoves      `json:"stashes"`
	Index     []string        `json:"index"` // paths
	Files     []change.File   `json:"files"`
	Lost      []string        `json:"lost"` // files whose present content git would have nowhere
	Conflicts []string        `json:"conflicts"`
	Unsaved   []string        `json:"unsaved"` // at risk, and beyond what an undo puts back
}

// RehearsedStep is one step of a rehearsal.
type RehearsedStep struct {
	Command      string `json:"command"`
	ExitCode     *int   `json:"exitCode"`               // nil if it was not rehearsed
	Output       string `json:"output,omitempty"`       // of one that failed
	NotRehearsed string `json:"notRehearsed,omitempty"` // why
}

// maxPartialAttempts is how often a rehearsal tries a part of the checkout before it copies all.
const maxPartialAttempts = 3

// Rehearse runs the local steps in a private copy, with no hook or other configured program.
// A step that fails there is a finding, and no error.
//
// The copy holds only the files that the steps are expected to touch. If they touch
// another, that attempt counts for nothing, and the next copy has that file too.
func Rehearse(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) (r Rehearsal, err error) {
	local := slices.DeleteFunc(slices.Clone(steps), func(step policy.Verdict) bool { return whyNotRehearsed(step) != "" })
	if len(local) == 0 {
		err = r.play(steps, nil)
		return r, err
	}
	if err := repo.NeedCheckout(); err != nil {
		return r, err
	}
	risk, err := assess(ctx, repo, "", local)
	if err != nil {
		return r, err
	}
	base, err := readBaseline(ctx, repo, slices.ContainsFunc(local, seesUntracked))
	if err != nil {
		return r, err
	}
	wanted, err := base.expectedPaths(ctx, repo, local)
	if err != nil {
		return r, err
	}
	for attempt := 1; ; attempt++ {
		r = Rehearsal{}
		missed, err := r.attempt(ctx, repo, base, steps, slices.Concat(wanted, risk.named), risk)
		if len(missed) == 0 || err != nil {
			return r, err
		}
		if wanted = append(wanted, missed...); attempt == maxPartialAttempts {
			wanted = []string{wholeCheckout}
		}
	}
}

func whyNotRehearsed(step policy.Verdict) string {
	switch {
	case step.Remote:
		return "it contacts a remote"
	case step.Risk == policy.Safe:
		return "it only reads"
	}
	return ""
}

// attempt rehearses in a copy of the wanted paths. If the steps need others, it returns those, and r is of no use.
func (r *Rehearsal) attempt(ctx context.Context, repo *gitexec.Repo, base baseline, steps []policy.Verdict, wanted []string, risk exposure) (missed []string, err error) {
	scratch, err := os.MkdirTemp(repo.Vars().Get("TMPDIR"), "dshkit-rehearsal-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, change.RemoveCopy(scratch)) }()
	c, err := newPartialCopy(ctx, repo, scratch, base.index, wanted)
	if err != nil {
		return nil, err
	}
	risk.anyFile = true
	point, err := saveExposed(ctx, c.repo, filepath.Join(scratch, "home"), steps, risk)
	if err != nil {
		return nil, err
	}
	defer point.tracker.Close()
	first := true
	err = r.play(steps, func(step policy.Verdict) (gitexec.Output, error) {
		if !first {
			unsaved, err := point.Widen(ctx, step)
			if point.record.Unsaved = slices.Concat(point.record.Unsaved, unsaved); err != nil {
				return gitexec.Output{}, err
			}
		}
		first = false
		return c.run(ctx, step)
	})
	if err != nil || len(c.reached) > 0 {
		return sortedSet(c.reached), err
	}
	for i := range r.Steps {
		r.Steps[i].Output = repo.Redact(r.Steps[i].Output)
	}
	r.Index, r.Conflicts = differing(c.start, c.index), c.index.unmerged()
	return nil, r.review(ctx, repo, base, point)
}

func (r *Rehearsal) play(steps []policy.Verdict, run func(policy.Verdict) (gitexec.Output, error)) error {
	failed := false
	for _, step := range steps {
		played := RehearsedStep{Command: step.Line(), NotRehearsed: whyNotRehearsed(step)}
		if failed {
			played.NotRehearsed = "an earlier step fails"
		}
		if played.NotRehearsed == "" {
			out, err := run(step)
			if err != nil {
				return err
			}
			if played.ExitCode, failed = &out.ExitCode, out.ExitCode != 0; failed {
				played.Output = strings.TrimSpace(string(out.Stdout) + string(out.Stderr))
			}
		}
		r.Steps = append(r.Steps, played)
	}
	return nil
}

// review compares the copy with the point that was saved in it.
func (r *Rehearsal) review(ctx context.Context, original *gitexec.Repo, base baseline, p *Point) (err error) {
	if r.Files, err = p.finishFiles(ctx); err != nil {
		return err
	}
	before := p.record.Before
	after, err := readState(ctx, p.repo, p.record.Scope)
	if err != nil {
		return err
	}
	moved := differing(before.Refs, after.Refs)
	r.Refs, r.Stashes, r.Unsaved = refMoves(moved, before, after), stashMoves(before.Stashes, after.Stashes), p.record.Unsaved
	replaced := base.uncommittedAmong(r.Files)
	if len(replaced) == 0 {
		return nil
	}
	kept, err := keptObjects(ctx, p.repo, before, after, base.submodulesAround(original.Root, replaced))
	if err != nil {
		return err
	}
	r.Lost, err = lostFiles(ctx, original, replaced, kept)
	return err
}
