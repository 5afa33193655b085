package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// To commit in a linked worktree is to write the objects and refs of the whole
// repository. So for the length of a run the checkout has a git directory of its
// own, whose work is then carried over. Each step can be repeated after a kill.

func (c *checkout) dotGit() string { return filepath.Join(c.Path, ".git") }

// spare is where the own git directory is built and taken apart.
func (c *checkout) spare() string { return filepath.Join(c.folder, "git") }

// startRefs lists the refs that the own git directory began with. It exists until that is settled.
func (c *checkout) startRefs() string { return filepath.Join(c.folder, startRefsFile) }

const (
	startRefsFile = "refs"
	refFormat     = "--format=%(objectname) %(refname)"
)

// separate gives the checkout its own git directory.
func (c *checkout) separate(ctx context.Context) error {
	linked, err := c.open(ctx)
	if err != nil {
		return err
	}
	if head, _ := readLine(ctx, linked, "symbolic-ref", "HEAD"); head != c.ref() || ReadOperation(linked) == Rebase {
		return core.Errorf(core.Stale, "the worktree %s is no longer on %s", c.Path, c.Branch).WithHint("switch back to that branch there")
	}
	if err := change.RemoveCopy(c.spare()); err != nil {
		return err
	}
	if err := change.CopyGitDir(ctx, c.Path, c.spare()); err != nil {
		return err
	}
	if err := c.copyIdentity(ctx); err != nil {
		return err
	}
	refs, err := c.main.Read(ctx, "--git-dir", c.spare(), "for-each-ref", refFormat)
	if err == nil {
		err = core.WriteFile(c.startRefs(), core.PrivateFile, refs)
	}
	if err == nil {
		err = os.Remove(c.dotGit())
	}
	if err != nil {
		return err
	}
	return os.Rename(c.spare(), c.dotGit())
}

// copyIdentity keeps a name that depends on where the repository lies, and gives one where there is none, as in CI.
func (c *checkout) copyIdentity(ctx context.Context) error {
	name, email := "dshkit", "dshkit@localhost"
	if identity, err := readLine(ctx, c.main, "var", "GIT_COMMITTER_IDENT"); err == nil {
		name, identity, _ = strings.Cut(identity, " <")
		email, _, _ = strings.Cut(identity, ">")
	}
	config := filepath.Join(c.spare(), "config")
	_, nameErr := c.main.Read(ctx, "config", "--file", config, "--add", "--", "user.name", name)
	_, emailErr := c.main.Read(ctx, "config", "--file", config, "--add", "--", "user.email", email)
	return errors.Join(nameErr, emailErr)
}

// settle makes the checkout a linked worktree again, if it is not one.
func (c *checkout) settle(ctx context.Context, emit func(agent.Event)) error {
	if !exists(c.folder, startRefsFile) {
		return nil
	}
	if info, err := os.Lstat(c.dotGit()); err == nil && info.IsDir() {
		if err := c.carryOver(ctx, emit); err != nil {
			return core.AsError(fmt.Errorf("bring the task's commits to %s: %w", c.Branch, err)).
				WithHint("they are safe in %s; `dshkit git worktrees` tries again", c.Path)
		}
		if err := errors.Join(change.RemoveCopy(c.spare()), os.Rename(c.dotGit(), c.spare())); err != nil {
			return err
		}
	}
	if err := core.WriteFile(c.dotGit(), 0o644, []byte("gitdir: "+filepath.ToSlash(c.GitDir)+"\n")); err != nil {
		return err
	}
	return errors.Join(change.RemoveCopy(c.spare()), os.Remove(c.startRefs()))
}

func (c *checkout) carryOver(ctx context.Context, emit func(agent.Event)) error {
	own, err := c.open(ctx)
	if err != nil {
		return err
	}
	if own.CommonDir != c.dotGit() {
		return errors.New("its .git is damaged")
	}
	listing, err := os.ReadFile(c.startRefs())
	if err != nil {
		return err
	}
	start := refsIn(listing)
	head, err := readLine(ctx, own, "rev-parse", "--verify", "HEAD")
	if err != nil { // it is on a branch with no commit yet
		head = start[c.ref()]
	}
	if err := c.carryObjects(ctx, own, start); err != nil {
		return err
	}
	if err := c.carryStrayRefs(ctx, own, head, start, emit); err != nil {
		return err
	}
	if head != c.tip(ctx) {
		if _, err := c.main.Read(ctx, "update-ref", "-m", "dshkit run", c.ref(), head, start[c.ref()]); err != nil {
			return err
		}
	}
	if ReadOperation(own) == Rebase {
		emit(agent.Warned{Message: "the task left a rebase unfinished; " + c.Branch + " is where that stopped"})
	}
	return c.carryIndex()
}

func refsIn(listing []byte) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = id
	}
	return refs
}

// carryObjects goes through a pack, for which git computes every id anew.
func (c *checkout) carryObjects(ctx context.Context, own *gitexec.Repo, start map[string]string) error {
	const emptyPack = 12 + 32 // a header, and the longest checksum
	var known []byte
	for _, id := range start {
		known = append(known, "^"+id+"\n"...)
	}
	pack, err := own.Output(ctx, gitexec.Call{
		Args:  []string{"pack-objects", "--quiet", "--stdout", "--local", "--revs", "--all", "--indexed-objects", "--missing=allow-promisor"},
		Stdin: known, Inert: true,
	})
	if err == nil && len(pack) > emptyPack {
		_, err = c.main.Output(ctx, gitexec.Call{Args: []string{"unpack-objects", "-q"}, Stdin: pack, Inert: true})
	}
	if err != nil {
		return err
	}
	large := filepath.Join("lfs", "objects")
	return filepath.WalkDir(filepath.Join(own.GitDir, large), func(path string, entry fs.DirEntry, _ error) error {
		to := c.CommonDir + strings.TrimPrefix(path, own.GitDir)
		if entry == nil || !entry.Type().IsRegular() || exists(to, ".") {
			return nil
		}
		return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), gitexec.CopyFile(path, to, 0o644))
	})
}

// carryStrayRefs keeps, apart from the user's own, the branches, tags and stash whose commits head lacks.
func (c *checkout) carryStrayRefs(ctx context.Context, own *gitexec.Repo, head string, start map[string]string, emit func(agent.Event)) error {
	listing, err := own.Read(ctx, "for-each-ref", refFormat, "--no-merged", head, "refs/heads", "refs/tags", "refs/stash")
	for name, id := range refsIn(listing) {
		if err == nil && id != start[name] {
			kept := "refs/" + branchPrefix + c.id + strings.TrimPrefix(name, "refs")
			if _, err = c.main.Read(ctx, "update-ref", kept, id); err == nil {
				emit(agent.Warned{Message: fmt.Sprintf("what the task left on %s is kept as %s", name, kept)})
			}
		}
	}
	return err
}

// carryIndex brings what is staged, and what the next commit is to finish. None of these can start a program.
func (c *checkout) carryIndex() (err error) {
	names := []string{"index", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"}
	shared, _ := fs.Glob(os.DirFS(c.dotGit()), "sharedindex.*")
	for _, name := range slices.Concat(shared, names) {
		from, to := filepath.Join(c.dotGit(), name), filepath.Join(c.GitDir, name)
		if info, statErr := os.Lstat(from); statErr == nil && info.Mode().IsRegular() {
			err = errors.Join(err, gitexec.CopyFile(from, to, 0o644))
		} else {
			err = errors.Join(err, os.RemoveAll(to))
		}
	}
	return err
}
