//go:build unix

package gitexec_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/core/gitexec/gittest"
)

func TestOpenFindsTheFolders(t *testing.T) {
	r := gittest.New(t)
	r.Commit("one", "子 dir/a", "1\n")
	r.Git("worktree", "add", "-q", "linked")
	bare, dotGit := r.Remote().Dir, r.Path(".git")
	for dir, want := range map[string][]any{
		"子 dir":  {r.Dir, dotGit, dotGit, "子 dir/", false},
		"linked": {r.Path("linked"), dotGit + "/worktrees/linked", dotGit, "", false},
		".git":   {dotGit, dotGit, dotGit, "", true},
		bare:     {bare, bare, bare, "", true},
	} {
		got := r.At(dir).Open()
		if diff := cmp.Diff(want, []any{got.Root, got.GitDir, got.CommonDir, got.Prefix, got.Bare}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", dir, diff)
		}
	}
}

func TestRunKeepsHooksAndOpensNoEditor(t *testing.T) {
	r := gittest.New(t)
	r.Commit("one")
	r.Script(".git/hooks/post-commit", "touch hooked")
	r.Vars = r.Vars.With("GIT_EDITOR=touch edited", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=From CI")
	for _, inert := range []bool{true, false} {
		_, err := r.Open().Output(t.Context(), gitexec.Call{Args: []string{"commit", "--amend", "--allow-empty"}, Inert: inert})
		if err != nil || r.Exists("edited") || r.Exists("hooked") == inert {
			t.Errorf("inert %v: error %v, edited %v, hooked %v", inert, err, r.Exists("edited"), r.Exists("hooked"))
		}
		if name := r.Git("log", "--format=%cn"); name != "From CI" {
			t.Errorf("inert %v: the committer is %q", inert, name)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	r := gittest.New(t)
	r.Commit("one", "a", "1\n")
	r.Write("a", "2\n")
	r.Script(".git/hooks/pre-commit", "touch started; sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for !r.Exists("started") && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	_, err := r.Open().Run(ctx, gitexec.Call{Args: []string{"commit", "-am", "two"}})
	if !errors.Is(err, context.Canceled) || r.Exists(".git/index.lock") {
		t.Errorf("error %v, lock left: %v", err, r.Exists(".git/index.lock"))
	}
}

func TestNoCredentialIsShown(t *testing.T) {
	r := gittest.New(t)
	repo := r.Open()
	for _, url := range []string{"https://me:hunter2@host/x", "https://hunter2@host/x", "http://me:a@hunter2@host", "https://me:ab/hunter2@host/x", "ssh://me:hunter2@host/x"} {
		_, err := repo.Read(t.Context(), "rev-list", url, "--")
		if !core.HasCode(err, core.GitFailed) || strings.Contains(err.Error()+repo.Redact(url), "hunter2") {
			t.Errorf("%s gives %v and %s", url, err, repo.Redact(url))
		}
	}
	for _, url := range []string{"git@host:x.git", "ssh://git@host/x", "https://host:8080/@scope/x", "https://host/a@b"} {
		if got := repo.Redact(url); got != url {
			t.Errorf("%s became %s", url, got)
		}
	}
}

// Each case shows that plain git starts the program, and that an inert call does not.
func TestInertStartsNoConfiguredProgram(t *testing.T) {
	for _, c := range []struct{ name, config, command string }{
		{"monitor", "core.fsmonitor PROGRAM", "status"},
		{"monitor in ls-files", "core.fsmonitor PROGRAM", "ls-files -m"},
		{"clean", "filter.a=b.clean PROGRAM, filter.a=b.required true", "status"},
		{"clean in diff", "filter.a=b.clean PROGRAM", "diff"},
		{"clean in ls-files", "filter.a=b.clean PROGRAM", "ls-files -z --modified"},
		{"clean in a list of names", "filter.a=b.clean PROGRAM", "diff --name-only -S --cached"},
		{"textconv in a staged patch", "diff.d.textconv PROGRAM", "diff --cached --raw -p HEAD~"},
		{"process", "filter.a=b.process PROGRAM", "status"},
		{"smudge", "filter.a=b.smudge PROGRAM", "cat-file --filters HEAD:a"},
		{"external diff", "diff.external PROGRAM", "diff HEAD~"},
		{"diff driver", "diff.d.command PROGRAM", "diff HEAD~"},
		{"textconv", "diff.d.textconv PROGRAM", "log -p"},
		{"textconv in blame", "diff.d.textconv PROGRAM", "blame a"},
		{"index hook", "core.hooksPath hooks", "status"},
		{"index hook in add", "core.hooksPath hooks", "add a"},
		{"ref hook", "core.hooksPath hooks", "branch new"},
		{"hook by name", "hook.h.command PROGRAM, hook.h.event reference-transaction", "branch new"},
		{"merge driver", "merge.m.driver PROGRAM", "merge-tree --write-tree HEAD other"},
		{"signer", "gpg.program PROGRAM, commit.gpgSign true", "commit --allow-empty -m x"},
		{"verifier", "gpg.program PROGRAM, log.showSignature true", "log signed"},
		{"verifier by format", "gpg.program PROGRAM", "log --format=%G? signed"},
		{"upload-pack", "remote.origin.url ., remote.origin.uploadpack PROGRAM", "ls-remote origin"},
		{"upload-pack in remote", "remote.origin.url ., remote.origin.uploadpack PROGRAM", "!remote show origin"},
		{"lazy fetch", "remote.origin.url ., remote.origin.promisor true, remote.origin.uploadpack PROGRAM", "!cat-file -p " + strings.Repeat("1", 40)},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := armed(t)
			repo := r.Open() // before the program is planted
			for setting := range strings.SplitSeq(c.config, ", ") {
				key, value, _ := strings.Cut(setting, " ")
				r.Git("config", key, strings.ReplaceAll(value, "PROGRAM", r.Path("hooks/post-index-change")))
			}
			command, fails := strings.CutPrefix(c.command, "!")
			if _, err := repo.Read(t.Context(), strings.Fields(command)...); (err != nil) != fails || r.Exists("ran") {
				t.Fatalf("error %v, program ran: %v", err, r.Exists("ran"))
			}
			r.Try("update-ref", "-d", "refs/heads/new")
			touch(t, r.Path("a"), 2)
			if r.Try(strings.Fields(command)...); !r.Exists("ran") && c.name == "hook by name" {
				t.Skip("this git has no hooks in its configuration")
			} else if !r.Exists("ran") {
				t.Error("plain git does not start the program either")
			}
		})
	}
}

// armed has a file with every kind of driver and a new time stamp, a branch that merges into it, and a signed commit.
func armed(t *testing.T) *gittest.Repo {
	t.Helper()
	r := gittest.New(t)
	r.Commit("base", "a", "1\n2\n3\n4\n5\n", ".gitattributes", "a filter=a=b diff=d merge=m\n")
	r.Commit("theirs", "a", "one\n2\n3\n4\n5\n")
	r.Git("branch", "other")
	r.Git("reset", "--hard", "HEAD~")
	r.Commit("ours", "a", "1\n2\n3\n4\nfive\n")
	r.Write("signed.txt", strings.Replace(r.Git("cat-file", "commit", "HEAD"), "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n", 1))
	r.Git("branch", "signed", r.Git("hash-object", "-w", "-t", "commit", "signed.txt"))
	for _, hook := range []string{"post-index-change", "reference-transaction"} {
		r.Script("hooks/"+hook, "touch '"+r.Path("ran")+"'")
	}
	touch(t, r.Path("a"), 1)
	return r
}

func touch(t *testing.T, path string, second int64) {
	t.Helper()
	if err := os.Chtimes(path, time.Time{}, time.Unix(second, 0)); err != nil {
		t.Fatal(err)
	}
}

func TestInertStartsNoProgramOfASubmodule(t *testing.T) {
	for _, declared := range []bool{true, false} {
		r, source := gittest.New(t), gittest.New(t)
		source.Commit("one", "a", "1\n", ".gitattributes", "a filter=inner\n")
		r.Git("submodule", "add", source.Dir, "sub")
		if !declared {
			r.Git("rm", "-f", ".gitmodules")
		}
		r.Commit("add")
		r.At("sub").Git("config", "filter.inner.clean", "touch '"+r.Path(".git/ran")+"'; cat")
		touch(t, r.Path("sub/a"), 1)
		for _, command := range []string{"status", "diff"} {
			if _, err := r.Open().Read(t.Context(), command); err != nil || r.Exists(".git/ran") {
				t.Errorf("declared %v, %s: error %v, program ran: %v", declared, command, err, r.Exists(".git/ran"))
			}
		}
		if r.Git("status"); !r.Exists(".git/ran") {
			t.Error("plain git does not start the program either")
		}
	}
}
