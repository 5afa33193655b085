package rewind

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/core/tree"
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

// Rehearse runs the local steps in a private copy, with no hook or other configured program.
// A step that fails there is a finding, and no error.
func Rehearse(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) (r Rehearsal, err error) {
	if !slices.ContainsFunc(steps, func(step policy.Verdict) bool { return whyNotRehearsed(step) == "" }) {
		err = r.play(ctx, nil, steps)
		return r, err
	}
	scratch, err := os.MkdirTemp(repo.Vars().Get("TMPDIR"), "dshkit-rehearsal-")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, change.RemoveCopy(scratch)) }()
	inPlace := leaveFilesAlone(ctx, repo, steps)
	stage, err := setStage(ctx, repo, scratch, inPlace)
	if err != nil {
		return r, err
	}
	var risk exposure
	home := filepath.Join(scratch, "home")
	if !inPlace {
		if risk, err = assess(ctx, stage, home, steps); err != nil {
			return r, err
		}
	}
	point, err := saveExposed(ctx, stage, home, steps, risk)
	if err != nil {
		return r, err
	}
	defer point.tracker.Close()
	if err := r.play(ctx, stage, steps); err != nil {
		return r, err
	}
	err = r.review(ctx, repo, point)
	return r, err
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

// leaveFilesAlone is true only of steps known to write no working file, which can therefore read the real ones.
func leaveFilesAlone(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) bool {
	// The end of an operation may apply an autostash or a recorded resolution.
	resolving, _ := os.ReadFile(filepath.Join(repo.GitDir, "MERGE_RR"))
	if operation, err := readOperation(repo.GitDir); err != nil || len(operation)+len(resolving) > 0 {
		return false
	}
	// In a sparse checkout even a plain reset can bring files in.
	if sparse, _ := on(repo).run(ctx, "config", "--type=bool", "core.sparseCheckout"); sparse == "true\n" {
		return false
	}
	known := []string{"add", "branch", "commit", "hash-object", "reflog", "remote", "reset", "restore", "rm", "stash", "tag"}
	return !slices.ContainsFunc(steps, func(step policy.Verdict) bool {
		return whyNotRehearsed(step) == "" && (checksOut(step) || step.Has("recurse-submodules") || !slices.Contains(known, step.Subcommand))
	})
}

func copyCheckout(ctx context.Context, repo *gitexec.Repo, scratch string) (*gitexec.Repo, error) {
	dir, err := change.Copy(ctx, repo.Root, filepath.Join(scratch, "copy"), change.CopyOptions{
		Vars: repo.Vars(), Skip: func(abs string) bool { return abs == scratch },
	})
	if err != nil {
		return nil, err
	}
	stage, err := gitexec.Open(ctx, dir, repo.Vars())
	if err != nil {
		return nil, err
	}
	if want := tree.Resolve(dir); stage.Root != want || stage.CommonDir != filepath.Join(want, ".git") {
		return nil, core.Errorf(core.Usage, "the settings of %s tie a copy to the original", repo.Root).WithHint("unset core.worktree, or work in a clone")
	}
	return stage, nil
}

// setStage copies the checkout, or if inPlace only its git directory, with the identity that conditional settings give the original.
func setStage(ctx context.Context, repo *gitexec.Repo, scratch string, inPlace bool) (stage *gitexec.Repo, err error) {
	switch {
	case repo.Bare:
		err = core.Errorf(core.Usage, "a dry run needs a checkout, and %s is bare", repo.Root).WithHint("work in a clone")
	case inPlace:
		stage = repo.WithGitDir(filepath.Join(scratch, ".git"))
		err = change.CopyGitDir(ctx, repo.Root, stage.GitDir)
	default:
		stage, err = copyCheckout(ctx, repo, scratch)
	}
	if err != nil {
		return nil, err
	}
	identity, _ := on(repo).list(ctx, "config", "--null", "--get-regexp", `^(user|author|committer)\.(name|email)$`) // it fails if there is none
	// A copy keeps the sizes and times of files, and nothing else that the index knows them by.
	own := []string{"core.checkStat\nminimal", "core.trustCtime\nfalse"}
	if inPlace {
		own = []string{"submodule.recurse\nfalse"} // or a new branch could reach the real submodules
	}
	for _, setting := range append(identity, own...) {
		key, value, _ := strings.Cut(setting, "\n")
		if _, err := on(stage).run(ctx, "config", "--local", "--replace-all", key, value); err != nil {
			return nil, err
		}
	}
	return stage, nil
}

func (r *Rehearsal) play(ctx context.Context, stage *gitexec.Repo, steps []policy.Verdict) error {
	failed := false
	for _, step := range steps {
		played := RehearsedStep{Command: step.Line(), NotRehearsed: whyNotRehearsed(step)}
		if failed {
			played.NotRehearsed = "an earlier step fails"
		}
		if played.NotRehearsed == "" {
			out, err := stage.Run(ctx, gitexec.Call{Args: step.Args, Inert: true})
			if err != nil {
				return err
			}
			if played.ExitCode, failed = &out.ExitCode, out.ExitCode != 0; failed {
				played.Output = stage.Redact(strings.TrimSpace(string(out.Stdout) + string(out.Stderr)))
			}
		}
		r.Steps = append(r.Steps, played)
	}
	return nil
}

// review compares the copy with the point that was saved in it.
func (r *Rehearsal) review(ctx context.Context, original *gitexec.Repo, p *Point) (err error) {
	if r.Files, err = p.finishFiles(ctx); err != nil {
		return err
	}
	before := p.record.Before
	after, err := readState(ctx, p.repo, p.record.Scope)
	if err != nil {
		return err
	}
	staged, errBefore := readEntries(ctx, p.repo, p.path(indexBefore))
	index, errAfter := readEntries(ctx, p.repo, indexOf(p.repo))
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	moved := differing(before.Refs, after.Refs)
	r.Refs, r.Stashes = refMoves(moved, before, after), stashMoves(before.Stashes, after.Stashes)
	r.Index, r.Unsaved = differing(staged, index), p.record.Unsaved
	for _, path := range slices.Sorted(maps.Keys(index)) {
		if index.stages(path)[0].number != "0" {
			r.Conflicts = append(r.Conflicts, path)
		}
	}
	kept, err := keptObjects(ctx, p.repo, before, after)
	if err != nil {
		return err
	}
	r.Lost, err = lostFiles(ctx, original, r.Files, kept)
	return err
}
