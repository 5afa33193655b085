package policy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCorpus(t *testing.T) {
	data, err := os.ReadFile("../../../shared/corpus/git-commands.tsv")
	if err != nil {
		t.Skip("no corpus")
	}
	rows := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		if got := Check(fields[0]); got.Risk.String() != fields[1] {
			t.Errorf("%s: %s %q, want %s", fields[0], got.Risk, got.Reasons, fields[1])
		}
	}
	t.Logf("%d commands", len(rows))
}

type example struct{ line, risk, reason string }

func examples(t testing.TB) []example {
	data, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	var next example
	for line := range strings.Lines(string(data)) {
		switch next.line = strings.TrimRight(line, "\r\n"); {
		case next.line == "" || line[0] == '#':
		case line[0] == '[':
			next.risk, next.reason, _ = strings.Cut(next.line[1:], "] ")
		default:
			all = append(all, next)
		}
	}
	return all
}

func TestEachClause(t *testing.T) {
	all := examples(t)
	for _, want := range all {
		got := Check(want.line)
		if got.Risk.String() != want.risk || !strings.Contains(strings.Join(got.Reasons, "\n"), want.reason) {
			t.Errorf("%s: %s %q, want %s with %q", want.line, got.Risk, got.Reasons, want.risk, want.reason)
		}
	}
	t.Logf("%d commands", len(all))
}

func TestLimits(t *testing.T) {
	const commit = "git commit -m "
	for line, want := range map[string]Risk{
		commit + strings.Repeat("字", 800-len(commit)): Normal,
		commit + strings.Repeat("字", 801-len(commit)): Reject,
		"git add" + strings.Repeat(" a", 78):          Normal,
		"git add" + strings.Repeat(" a", 79):          Reject,
		"":                                            Reject,
		"git status\n":                                Reject,
		commit + "'a\rb'":                             Reject,
		commit + "'a\x00b'":                           Reject,
	} {
		if got := Check(line); got.Risk != want {
			t.Errorf("%.30q (%d bytes): %s, want %s", line, len(line), got.Risk, want)
		}
	}
}

func TestSecretsAreRefusedAndNeverRepeated(t *testing.T) {
	tokens := []string{"AKIA" + strings.Repeat("A1", 8)}
	for _, prefix := range strings.Fields("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- npm_ sk-") {
		tokens = append(tokens, prefix+strings.Repeat("a1B2", 5), prefix+strings.Repeat("x", 20))
	}
	for _, token := range tokens {
		for _, form := range []string{"git commit -m 'key %'", "git commit -m%", "git %", "git log --%", "git log --grep=%", "% git log",
			"git log % | cat", "git merge -s %", "git stash %", "git fetch https://example.invalid/r?token=%"} {
			line := strings.Replace(form, "%", token, 1)
			if got := Check(line); got.Risk != Reject || strings.Contains(strings.Join(got.Reasons, ""), token) || got.Line() != "" {
				t.Errorf("%s: %+v", line, got)
			}
		}
	}
}

func TestWhatRuns(t *testing.T) {
	for line, want := range map[string]string{
		`git -P log "HEAD~1" @{u}`:                 `git log HEAD~1 '@{u}'`,
		`git commit -m "it's" -m --amend`:          `git commit -m 'it'\''s' -m --amend`,
		`git checkout a.go`:                        `git checkout a.go --`,
		`git checkout -b x main`:                   `git checkout -b x main --`,
		`git checkout main --`:                     `git checkout main --`,
		`git checkout .`:                           `git checkout .`,
		`git checkout --ours a`:                    `git checkout --ours a`,
		`git shortlog -sn -- a`:                    `git shortlog HEAD -sn -- a`,
		`git shortlog --all`:                       `git shortlog --all`,
		`git log --grep -q --grep --output=f -S -`: `git log --grep=-q --grep=--output=f -S-`,
	} {
		if got := Check(line).Line(); got != want {
			t.Errorf("%s runs as %s, want %s", line, got, want)
		}
	}
}

func TestParsedForm(t *testing.T) {
	for line, want := range map[string]Command{
		"git stash -kum a --no-keep-index -- -b": {Subcommand: "stash", Verb: "push", AfterDash: []string{"-b"},
			Options: []Option{{"include-untracked", ""}, {"message", "a"}, {"no-keep-index", ""}}},
		"git push origin -f a": {Subcommand: "push", Options: []Option{{"force", ""}}, Operands: []string{"origin", "a"}, Remote: true},
	} {
		if diff := cmp.Diff(want, Check(line).Command); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}

// What is shown and stored must be judged as what was written.
func FuzzCheck(f *testing.F) {
	for _, example := range examples(f) {
		f.Add(example.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		first := Check(line)
		if len(first.Reasons) == 0 {
			t.Fatal("no reason")
		}
		if first.Risk == Reject || len(first.Line()) > maxCharacters || len(first.Args) >= maxWords {
			return
		}
		if again := Check(first.Line()); again.Risk != first.Risk || !slices.Equal(again.Args, first.Args) {
			t.Errorf("%+v became %+v", first, again)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	for b.Loop() {
		Check("git log --graph --format='%h %s' -20 main -- src")
	}
}
