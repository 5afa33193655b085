package render

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core/change"
)

func TestPlainText(t *testing.T) {
	d := between(
		tree{"src/app/main.go": file("a\nb\nc\n"), "src/app/旧.txt": file("same\n"), "run.sh": file("x\n"), "logo.png": file("\x00")},
		tree{"src/app/main.go": file("a\nb\r\n\x1b[2J\xe9"), "src/app/新.txt": file("same\n"), "logo.png": file("\x00\x01"),
			"run.sh": {Mode: 0o755, Data: []byte("x\n")}, "src/app/cur\nrent": link("v2"), "src/app/deep/.keep": file("")},
	)
	d.Notes, d.NotCovered = []string{"HEAD has moved"}, []change.Gap{{Path: "dist", Reason: change.Ignored}, {Path: "out", Reason: change.Ignored}}
	want := `Change c0ffee

  src/app/
  ├─ deep/
A │  └─ .keep   empty
A ├─ cur\nrent  +1 link
M ├─ main.go    +2 -2
R └─ 新.txt     from src/app/旧.txt
M logo.png      binary, 1 → 2 bytes
M run.sh        mode 644 → 755

6 files changed  +3 -2
note: HEAD has moved
note: not covered (ignored): dist, out

A src/app/cur\nrent  +1 link
──────────────────────────────
        @@ -0,0 +1 @@ hunk ID
      1 │+v2

M src/app/main.go  +2 -2
──────────────────────────────
        @@ -1,3 +1,3 @@ hunk ID
  1   1 │ a
  2     │-b
  3     │-c
      2 │+b^M
      3 │+\x1b[2J\xe9
        │\ no newline at end of file
`
	var got strings.Builder
	must(t, Terminal{Width: 30}.Write(&got, d))
	if diff := cmp.Diff(want, regexp.MustCompile(`hunk \w+`).ReplaceAllString(got.String(), "hunk ID")); diff != "" {
		t.Error(diff)
	}
}

func TestUnknownLineNumbersAreLeftBlank(t *testing.T) {
	var got strings.Builder
	must(t, Terminal{}.Write(&got, change.Detail{Files: []change.FileDetail{unnumbered()}}))
	if !strings.HasSuffix(got.String(), "\n        │ a\n        │ b\n        │+c\n") {
		t.Error(got.String())
	}
}

func TestTabsLineUpInColour(t *testing.T) {
	var got strings.Builder
	must(t, Terminal{Color: true}.Write(&got, between(nil, tree{"a.go": file("\tif\t中文x\ty\n")})))
	if text := regexp.MustCompile("\x1b.*?[mK]").ReplaceAllString(got.String(), ""); !strings.HasSuffix(text, "+    if  中文x   y\n") {
		t.Error(text)
	}
}

// shownRows gives a diff's rows, with what pick names in brackets.
func shownRows(path, before, after string, pick func(mark) string) (shown []string) {
	for _, batches := range (layout{marked: true}).hunks(between(tree{path: file(before)}, tree{path: file(after)}).Files[0]) {
		for _, r := range slices.Collect(batches)[0] {
			line := string(r.sign)
			for text, m := range r.spans() {
				if label := pick(m); label != "" {
					text = label + text + "»"
				}
				line += text
			}
			shown = append(shown, strings.ReplaceAll(line, "»«", ""))
		}
	}
	return shown
}

func TestChangedWordsAreEmphasized(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"total = price * count + 1\n", "total = cost * count + 12\n", "-total = «price» * count + «1»|+total = «cost» * count + «12»"},
		{"请求失败后重试\n", "请求超时后重试\n", "-请求«失败»后重试|+请求«超时»后重试"},
		{"call(a, b)\n", "// explain\ncall(a, b, c)\n", "-call(a, b)|+// explain|+call(a, b«, c»)"},
		{"nothing alike here\n", "wholly other words\n", "-nothing alike here|+wholly other words"},
		{"end \n", "end\n", "-end« »|+end"},
	} {
		got := shownRows("a.txt", c.before, c.after, func(m mark) string { return strings.Repeat("«", int(m/emphasis)) })
		if diff := cmp.Diff(c.want, strings.Join(got, "|")); diff != "" {
			t.Error(diff)
		}
	}
}

func tokenLabel(m mark) string {
	return [tokenKinds]string{"", "c«", "s«", "v«", "k«", "n«"}[m&^emphasis]
}

func TestSyntax(t *testing.T) {
	for path, want := range map[string]string{
		"a.go":     `k«if» n«f»(s«"a\"//"», s«'"'») > v«1.5» { c«// if»`,
		"a.rs":     `k«fn» n«f»(a: &'a str, b: &'b str) { s«'x'» }`,
		"a.py":     `k«def» n«f»(x=v«None»): c«# it's»`,
		"a.json":   `{n«"a"»: [s«"b"», v«true»]}`,
		"a.yaml":   `n«runs-on»: it's http://x/#y c«# z»`,
		"a.sql":    `k«Select» s«'a'» c«-- b»`,
		"Makefile": `echo $# $n«HOME» c«# c»`,
		"a.txt":    `if "x" // 1`,
	} {
		source := regexp.MustCompile(`.«|»`).ReplaceAllString(want, "")
		if diff := cmp.Diff([]string{"+" + want}, shownRows(path, "", source, tokenLabel)); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestAStringThatOpensAboveTheHunkIsAString(t *testing.T) {
	opening := "#!/usr/bin/env python3\ndoc = '''\n" + strings.Repeat("if\n", 9)
	got := shownRows("tool", opening+"for\n'''\nif\n", opening+"while\n'''\nif\n", tokenLabel)
	if diff := cmp.Diff([]string{" s«if»", " s«if»", " s«if»", "-s«for»", "+s«while»", " s«'''»", " k«if»"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestColourAddsNothingButColour(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\n", "\r", " ", `"`, "'", "`", `\`, "/*", "*/", "#", "if", "f(", "1", ":", "中", "文", "\xe4", "\xb8", "\x1b[2J", "\u009b", "\u202e"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 40), func(p []string) string { return strings.Join(p, "") })
	colours := regexp.MustCompile("\x1b\\[[0-9;]*[mK]")
	rapid.Check(t, func(t *rapid.T) {
		path := text.Draw(t, "name") + rapid.SampledFrom([]string{".go", ".rs", ".py", ".yml", ".md", ".sh", ".html"}).Draw(t, "type")
		d := between(tree{path: file(text.Draw(t, "before"))}, tree{path: file(text.Draw(t, "after"))})
		if len(d.Files) > 0 && rapid.Bool().Draw(t, "hunks alone") {
			d.Files[0].Before, d.Files[0].After = nil, nil
		}
		var bare, coloured strings.Builder
		must(t, Terminal{Width: 20}.Write(&bare, d))
		must(t, Terminal{Width: 20, Color: true}.Write(&coloured, d))
		if diff := cmp.Diff(bare.String(), colours.ReplaceAllString(coloured.String(), "")); diff != "" {
			t.Fatal(diff)
		}
		steers := func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }
		if strings.ContainsFunc(bare.String(), steers) || !utf8.ValidString(bare.String()) {
			t.Fatalf("%q", bare.String())
		}
	})
}

func BenchmarkAwkwardFiles(b *testing.B) {
	for name, piece := range map[string]string{"open quotes": `\"`, "open comments": "/*", "one word": "a", "tabs": "\t", "code": "x := f(\"a\", 1) // b\n"} {
		text := strings.Repeat(piece, 2<<20/len(piece))
		d := between(tree{"a.go": file("1" + text + "1")}, tree{"a.go": file("2" + strings.ReplaceAll(text, "x", "y") + "2")})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, Terminal{Color: true}.Write(io.Discard, d))
			}
		})
	}
}

func TestALongHunkIsColouredLikeAShortOne(t *testing.T) {
	before := "/*\n" + strings.Repeat("same\nan old line\n", 400) + "*/ func\n"
	after := strings.ReplaceAll(before, "old", "new")
	var marked int
	for _, batches := range (layout{marked: true}).hunks(between(tree{"a.go": file(before)}, tree{"a.go": file(after)}).Files[0]) {
		for rows := range batches {
			for _, r := range rows {
				for text, m := range r.spans() {
					if m == comment|emphasis && (text == "old" || text == "new") || m == keyword && text == "func" {
						marked++
					}
				}
			}
		}
	}
	if marked != 801 {
		t.Errorf("%d words are marked, want 801", marked)
	}
}
