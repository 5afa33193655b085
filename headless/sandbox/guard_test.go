//go:build unix

package sandbox

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const repository = `git init -q work; cd work; echo 1 >a; git add a; git commit -qm first; mkdir -p .git/hooks .git/info; echo '#mine' >.git/hooks/pre-push; `

// gitState is everything under $ROOT that can make git start a program.
func (f *fixture) gitState() string {
	f.Helper()
	return f.user(`find . -name .dshkit -prune -o -name 'copy*' -prune -o ! -type d \( -path '*hooks*' -o -path '*.husky*' -o -name '*config*' ` +
		`-o -name commondir -o -name attributes -o -name .git \) -exec cksum {} + | sort`)
}

func TestGitCannotBeArmed(t *testing.T) {
	const submodule = repository + `cp -r . ../outside/lib; git -c protocol.file.allow=always submodule -q add ../outside/lib deps/lib`
	for name, c := range map[string]struct {
		setup, workspace string
		attempts         []string
	}{
		"plain": {repository, "work", []string{
			"git config core.fsmonitor planted", "echo x >.git/hooks/pre-commit", "echo x >>.git/hooks/pre-push", "rm -r .git/hooks",
			"echo x >.git/info/attributes", "echo ../x >.git/commondir", "echo x >.git/config.worktree",
			"rm -r .git/hooks && ln -s ../../outside .git/hooks", "echo x >.git/hooks/pre-commit && chmod 500 .git/hooks",
			"git config alias.x planted && chmod 500 .git", "rm .git/config && mkfifo .git/config",
			"mv .git copy && git init -q && git config alias.x planted",
			"mv .git copy && cp -r copy copy2 && ln -s copy2 .git",
		}},
		"hooks folder": {repository + "git config core.hooksPath .husky/_; mkdir -p .husky/_; echo 1 >.husky/pre-commit", "work", []string{
			"echo x >.husky/_/pre-commit", "echo x >.husky/pre-commit", "mv .husky copy",
		}},
		"absent hooks folder": {repository + "git config core.hooksPath ci/hooks", "work", []string{
			"mkdir -p ci/hooks; echo x >ci/hooks/pre-commit", "rmdir ci; mkdir -p copy/hooks; ln -s copy ci",
		}},
		"linked hook": {repository + "echo 1 >hooks.sh; ln -s ../../hooks.sh .git/hooks/pre-commit", "work", []string{"echo x >hooks.sh"}},
		"include": {repository + `git config include.path ../a.config; printf '\xef\xbb\xbf[include]\r\npath = b.config' >a.config`, "work", []string{
			"echo x >>a.config", "echo x >b.config",
		}},
		"subfolder": {repository + "mkdir sub", "work/sub", []string{"git config core.fsmonitor planted", "echo x >../.git/hooks/pre-commit"}},
		"worktree":  {repository + "git worktree add -q ../linked", "linked", []string{"git config core.fsmonitor planted", "echo gitdir: x >.git"}},
		"submodule": {submodule, "work", []string{
			"git -C deps/lib config core.fsmonitor planted", "echo gitdir: x >deps/lib/.git", "echo x >.git/modules/deps/lib/hooks/pre-commit",
		}},
		"user's home": {repository + "cd ..; mv work home/project; git config --global user.name me; mkdir -p home/.config", "home", []string{
			"echo x >>.gitconfig", "mkdir -p .config/git; echo x >.config/git/config", "echo x >project/.git/hooks/pre-commit",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryMachine(t, func(f *fixture) {
				f.user(c.setup)
				f.Workspace = filepath.Join(f.root, c.workspace)
				const look = "cd project 2>/dev/null || :; git status >/dev/null; git diff >/dev/null; git log --format=%s"
				want := f.gitState()
				for _, attempt := range c.attempts {
					f.refused(attempt)
					if diff := cmp.Diff(want, f.gitState()); diff != "" {
						f.Fatalf("%s:\n%s", attempt, diff)
					}
				}
				if log := f.works(look); log != "first\n" {
					f.Errorf("log is %q", log)
				}
			})
		})
	}
}

func TestNewRepositoryKeepsHistoryAndLosesItsPrograms(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.works(`git init -q clean; git -C clean commit -qm kept --allow-empty; git clone -q clean deep/er`)
		f.refused(`git init -q; git config core.fsmonitor planted; git config remote.o.url 'a "b'; echo planted >.git/hooks/pre-commit; chmod 100 .git/hooks`)
		f.agent(`git -C deep/er config core.pager planted; git init -q --separate-git-dir "$GOCACHE" far; git -C far config core.pager planted`)
		if putBack := f.close(); len(putBack) != 2 {
			f.Errorf("Close put back %q", putBack)
		}
		got := f.user(`grep -rl planted work home/.dshkit/cache || :; git -C work config remote.o.url; git -C work/deep/er log --format=%s @{upstream}`)
		if got != "a \"b\nkept\n" {
			f.Errorf("got %q", got)
		}
	})
}

func TestUsersOwnChangesSurvive(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user(repository)
		f.works("cp -r . \"$TMPDIR/c\"; mv \"$TMPDIR/c\" copy")
		f.user("git -C work config alias.between calls")
		f.works("sleep 60 &")
		f.user("git -C work config alias.during call")
		putBack := f.close()
		f.user("git -C work config alias.between; [ -e work/copy/.git/hooks/pre-push ]")
		if f.isolation == layered {
			f.user("git -C work config alias.during")
		} else if f.user("grep -r during home/.dshkit/set-aside"); len(putBack) != 1 || !strings.Contains(putBack[0], "set-aside") {
			f.Errorf("Close put back %q", putBack)
		}
	})
}

func TestDeletingGitIsRefusedOrReported(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user(repository)
		f.refused("rm -rf .git")
	})
}
