package policy

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core/gitexec"
	"dshkit/core/gitexec/gittest"
)

// wantRaised checks that a normal command becomes high for that reason, or stays as it is if there is none.
func wantRaised(t *testing.T, repo *gitexec.Repo, line, reason string) {
	t.Helper()
	checked := Check(line)
	if checked.Risk != Normal {
		t.Fatalf("%s is %s by its text", line, checked.Risk)
	}
	got, err := Raise(t.Context(), repo, checked)
	if err != nil {
		t.Fatal(err)
	}
	if (got.Risk == High) != (reason != "") || !strings.Contains(strings.Join(got.Reasons, "\n"), reason) {
		t.Errorf("%s: %s %q, want the reason %q", line, got.Risk, got.Reasons, reason)
	}
	again, err := Raise(t.Context(), repo, got)
	if diff := cmp.Diff(got, again); err != nil || diff != "" {
		t.Errorf("%s, raised twice: %v %s", line, err, diff)
	}
}

func TestSettingsRaise(t *testing.T) {
	scratch := gittest.New(t)
	scratch.Commit("first", "a", "a\n", "folder/b", "b\n")
	scratch.Git("remote", "add", "My.fork", scratch.Remote().Dir)
	repo, base := scratch.Open(), scratch.Read(".git/config")
	for config, lines := range map[string]map[string]string{
		"": {"git push": "", "git pull": "", "git fetch -p": "", "git push folder": "URL or path", "git push unknown": ""},
		"[remote \"origin\"]\npush = +refs/heads/*:refs/heads/*": {
			"git push": "forced", "git push origin main": "forced", "git push origin main:main": "", "git push -n": "", "git push My.fork": ""},
		"[remote \"origin\"]\npush = :refs/heads/old":                               {"git push": "delete refs", "git push origin main": ""},
		"[remote \"My.fork\"]\nmirror":                                              {"git push": "", "git push My.fork": "mirror", "git push --repo My.fork": "mirror"},
		"[remote \"My.fork\"]\nmirror = yes\n[remote]\npushDefault = My.fork":       {"git push": "mirror"},
		"[remote \"My.fork\"]\nmirror = 1\n[branch \"main\"]\npushRemote = My.fork": {"git push": "mirror", "git push origin": ""},
		"[pull]\nrebase = merges": {
			"git pull": "pull.rebase", "git pull --no-rebase": "", "git pull --rebase=false": "", "git pull --ff-only": "", "git fetch": ""},
		"[branch \"main\"]\nrebase = true":                         {"git pull": "branch.main.rebase"},
		"[pull]\nrebase = true\n[branch \"main\"]\nrebase = false": {"git pull": ""},
		"[fetch]\npruneTags = true": {"git fetch": "", "git fetch -p": "local tags", "git pull -p": "local tags", "git remote update -p": "local tags",
			"git remote prune origin": "local tags", "git remote prune -n origin": "", "git fetch -p --no-prune-tags": ""},
		"[fetch]\npruneTags = true\nprune = true": {"git fetch": "local tags", "git fetch --no-prune": "", "git fetch --dry-run": ""},
		"[remote \"My.fork\"]\npruneTags = true\n[remotes]\nboth = origin My.fork": {
			"git fetch -p": "", "git fetch -p --all": "local tags", "git fetch -p both": "local tags"},
		"[remote \"origin\"]\nfetch = +refs/heads/*:refs/heads/*": {"git fetch": "overwrite local", "git ls-remote": ""},
		"[remote \"origin\"]\nfetch = refs/tags/*:refs/tags/*":    {"git fetch": "", "git fetch -p": "delete local refs"},
		"[fetch]\nprune = true":                                   {"git fetch": "", "git fetch origin refs/heads/*:refs/heads/*": "delete local refs"},
	} {
		scratch.Write(".git/config", base+config+"\n")
		for line, reason := range lines {
			wantRaised(t, repo, line, reason)
		}
	}
}

func TestIgnoredFilesRaise(t *testing.T) {
	scratch := gittest.New(t)
	scratch.Commit("first", "a", "a\n")
	scratch.Remote()
	scratch.Git("switch", "-c", "tracks")
	scratch.Commit("second", "本地 [1].env", "theirs\n", "out/kept", "theirs\n", "cache", "theirs\n")
	scratch.Git("push", "origin", "tracks:elsewhere", "tracks:main")
	scratch.Git("switch", "main")
	scratch.Write(".git/info/exclude", "*.env\nout\ncache/\n")
	scratch.Write("out/unrelated", "mine\n")
	repo := scratch.Open()
	wantRaised(t, repo, "git switch tracks", "")

	scratch.Write("本地 [1].env", "mine\n")
	for _, line := range []string{"git switch tracks", "git checkout tracks", "git switch -", "git switch elsewhere", "git switch -c new tracks",
		"git switch -d origin/main", "git merge tracks", "git merge", "git pull", "git pull origin elsewhere", "git cherry-pick main..tracks"} {
		wantRaised(t, repo, line, "本地 [1].env")
	}
	for _, line := range []string{"git switch --no-overwrite-ignore tracks", "git switch -c new", "git switch missing", "git checkout a",
		"git switch -- -x", "git checkout HEAD:a", "git merge --continue"} {
		wantRaised(t, repo, line, "")
	}

	scratch.Write("out/kept", "mine\n")
	scratch.Write("cache/in/the way", "mine\n")
	wantRaised(t, repo, "git switch tracks", "cache/in/the way, out/kept, 本地")
	scratch.Git("clean", "-fdX")
	scratch.Write("out", "a file where a folder goes\n")
	wantRaised(t, repo, "git switch tracks", ": out")
}

func TestLinksOutOfTheWorkTreeRaise(t *testing.T) {
	scratch := gittest.New(t)
	scratch.Write("notes", "inside\n")
	for link, target := range map[string]string{"in": "notes", "out": gittest.New(t).Path(".git")} {
		if err := os.Symlink(target, scratch.Path(link)); err != nil {
			t.Skip(err)
		}
	}
	repo := scratch.Open()
	wantRaised(t, repo, "git commit -F in", "")
	wantRaised(t, repo, "git add out", "")
	wantRaised(t, repo, "git commit -F out/HEAD", "outside")
	wantRaised(t, repo, "git hash-object -w out/../.git/HEAD", "outside")
	if got, err := Raise(t.Context(), repo, Check("git blame --contents out/HEAD notes")); err != nil || got.Risk != High {
		t.Errorf("blame through a link: %s, %v", got.Risk, err)
	}
}

func TestRaiseOnUnbornBranch(t *testing.T) {
	repo := gittest.New(t).Open()
	for _, line := range []string{"git pull", "git push", "git switch -c x", "git merge x"} {
		wantRaised(t, repo, line, "")
	}
}
