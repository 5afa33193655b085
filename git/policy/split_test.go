package policy

import (
	flags "flag"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// shellWords has a real shell read line as the arguments of printf, in an empty folder with no programs in reach.
func shellWords(t *testing.T, line string) []string {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("no sh")
	}
	cmd := exec.CommandContext(t.Context(), shell, "-fc", `printf '%s\0' first `+line)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + cmd.Dir, "LC_ALL=C"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("sh on %q: %v", line, err)
	}
	words := strings.Split(string(out), "\x00")
	return words[1 : len(words)-1]
}

func FuzzSplitAgreesWithShell(f *testing.F) {
	for _, seed := range []string{``, `a  b	c`, `'' ""`, `a'b c'"d e"f`, `\a\ \'\"\\`, `"\a\$\"\\\'"`, `'\' '$a;"'`, "\"\\`\"",
		`"a;b|c" \; \&`, `* ? [a] ! ^`, `~ #a {a,b} (c)`, `a=~ =b`, `添加 "登 录"`, "\xff\x81 \v\f\u00a0"} {
		f.Add(seed)
	}
	// These are literal here, and special to a shell.
	plain := strings.NewReplacer("~", "_", "#", "_", "(", "_", ")", "_", "{", "_", "}", "_")
	f.Fuzz(func(t *testing.T, line string) {
		words, err := split(line)
		if err != nil {
			return
		}
		if got := shellWords(t, Quote(words)); !slices.Equal(got, words) {
			t.Errorf("sh reads %s as %q, want %q", Quote(words), got, words)
		}
		line = plain.Replace(line)
		words, _ = split(line)
		if want := shellWords(t, line); !slices.Equal(words, want) {
			t.Errorf("%q splits into %q, sh has %q", line, words, want)
		}
	})
}

func TestQuotedWordsComeBack(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab- \t'\"\\$`;&|<>*?~#=!(){}字")), 0, 8, -1)
	if seed := flags.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		args := []string{"commit"}
		for _, message := range rapid.SliceOfN(word, 1, 6).Draw(t, "messages") {
			args = append(args, "-m", message)
		}
		if got := Check("git " + Quote(args)); got.Risk != Normal || !slices.Equal(got.Args, args) {
			t.Fatalf("%q came back as %+v", args, got)
		}
	})
}
