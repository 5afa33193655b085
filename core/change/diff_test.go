package change

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
)

func numberedLines(count int, changed func(int) bool) string {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		if changed(i) {
			text.WriteString("changed ")
		}
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func never(int) bool { return false }

func TestDiffIsWhatGitPrints(t *testing.T) {
	twenty := numberedLines(20, never)
	s := newSpace(t, "")
	for _, pair := range [][2]string{
		{"", "a\n"}, {"a\n", ""}, {"a", "a\n"}, {"a\nb", "c\nb"}, {"a\r\nb\r\n", "a\r\nb\n"}, {"\xff\n", "\xfe\n"},
		{twenty, numberedLines(20, func(i int) bool { return i == 5 || i == 12 })},
		{twenty, numberedLines(20, func(i int) bool { return i == 5 || i == 13 })},
		{twenty, "0\n" + twenty + "21"},
	} {
		check(t, os.WriteFile(s.path("a"), []byte(pair[0]), 0o644))
		check(t, os.WriteFile(s.path("b"), []byte(pair[1]), 0o644))
		got := Unified(Diff([]byte(pair[0]), []byte(pair[1])))
		equal(t, strings.Join(got, "\n")+"\n", s.sh("git diff --no-index a b | tail -n +5"))
	}
	equal(t, Diff([]byte(twenty), []byte(twenty)), nil)
}

func TestDiffOfLargeFiles(t *testing.T) {
	scattered := Edit{Path: "a", Before: file(numberedLines(70_000, never)), After: file(numberedLines(70_000, func(i int) bool { return i%10 == 0 }))}
	equal(t, outline(&Change{Files: Summarize([]Edit{scattered})}), []string{"modified a +7000 -7000"})

	before, after := bytes.Repeat([]byte("0\n0\n1\n"), 100_000), bytes.Repeat([]byte("1\n0\n"), 100_000)
	got, err := Patch(before, Unified(Diff(before, after)))
	check(t, err)
	equal(t, bytes.Equal(got, after), true)
}

func TestPatchRefusesWhatDoesNotFit(t *testing.T) {
	for _, diff := range []string{
		"", "-a", "@@ -1 +1 @@", "@@ -1 +1 @@|-x|+y", "@@ -0 +0 @@|-a|+y", "@@ -9 +9 @@|-a|+y", "@@ -1 +2 @@|-a|+y",
		"@@ -1 +1 @@|-a|+y|+z", "@@ -1 +1 @@|-a||+y", "@@ -1 +1 @@|-a|+y\nz", "@@ -1 +1 @@|-a|+y|" + noNewline,
		"@@ -1,99999999999999999999 +1 @@|-a", "@@ -2 +2 @@|-b|+y|@@ -1 +1 @@|-a|+y", "@@ -2 +2 @@|-b|-c", "@@ -1 +1 @@|" + noNewline,
	} {
		if got, err := Patch([]byte("a\nb\n"), strings.Split(diff, "|")); err == nil {
			t.Errorf("%q gave %q", diff, got)
		}
	}
}

func FuzzPatch(f *testing.F) {
	f.Add([]byte("a\nb"), "@@ -1,2 +1,2 @@\n a\n-b\n"+noNewline+"\n+c")
	f.Fuzz(func(t *testing.T, before []byte, diff string) {
		if after, err := Patch(before, strings.Split(diff, "\n")); err == nil {
			again, err := Patch(before, Unified(Diff(before, after)))
			check(t, err)
			equal(t, again, after)
		}
	})
}
