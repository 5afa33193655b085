package policy

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"dshkit/core/gitexec"
)

// Raise adds what the repository's state makes of a command. It never lowers the risk,
// and raising a verdict twice adds nothing.
func Raise(ctx context.Context, repo *gitexec.Repo, v Verdict) (Verdict, error) {
	if v.Risk == Reject {
		return v, nil
	}
	reasons := v.linksOutside(repo.Root)
	if v.Risk != Safe && !v.isDryRun() {
		more, err := stateHazards(ctx, repo, v.Command)
		if err != nil {
			return v, err
		}
		reasons = append(reasons, more...)
	}
	if len(reasons) == 0 {
		return v, nil
	}
	if v.Risk == High {
		reasons = slices.Concat(v.Reasons, reasons)
	}
	for i, reason := range reasons {
		reasons[i] = repo.Redact(reason) // they name remotes, branches and files
	}
	v.Risk, v.Reasons = High, distinct(reasons)
	return v, nil
}

// linksOutside reports the files that git would open through a link that leaves the work tree.
func (c Command) linksOutside(root string) []string {
	var opened, reasons []string
	if c.is("hash-object") {
		opened = c.AllOperands()
	}
	flags := specs()[c.name()].grammar()
	for _, option := range c.Options {
		if flags[dashed(option.Name)].file {
			opened = append(opened, option.Value)
		}
	}
	for _, name := range opened {
		// Join would drop the link in link/../file before it is followed.
		target, err := filepath.EvalSymlinks(root + string(filepath.Separator) + name)
		if within, _ := filepath.Rel(root, target); err == nil && !filepath.IsLocal(within) {
			reasons = append(reasons, "reads a file outside the work tree, through the link "+name)
		}
	}
	return reasons
}

func stateHazards(ctx context.Context, repo *gitexec.Repo, c Command) ([]string, error) {
	var reasons []string
	if c.Remote {
		settings, err := readSettings(ctx, repo)
		if err != nil {
			return nil, err
		}
		reasons = settings.hazards(c)
		for _, name := range c.repositories() {
			if _, err := os.Lstat(filepath.Join(repo.Root, name)); err == nil && !slices.Contains(settings.remotes(), name) {
				reasons = append(reasons, notARemote)
			}
		}
	}
	overwritten, err := overwrittenIgnored(ctx, repo, c)
	if len(overwritten) > 0 {
		reasons = append(reasons, "overwrites ignored files, which git does without asking: "+someOf(overwritten))
	}
	return reasons, err
}
