package rebuild

import (
	"archive/zip"
	"bytes"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"dshkit/core/change"
)

func TestTurnChanges(t *testing.T) {
	const (
		nine       = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
		body       = "| 3| 4| 5|-6|+six| 7| 8| 9"
		numbered   = "@@ -3,7 +3,7 @@" + body
		noNumbers  = "no line numbers"
		noLineEnds = "not its line ends"
	)
	six := edit("6", "six", "3\n4\n5\n6\n7\n8\n9", "3\n4\n5\nsix\n7\n8\n9")
	edited, whole := strings.Replace(nine, "6", "six", 1), read(9, strings.Fields(nine)...)
	bash, editor := call{name: "bash"}, func(args object) call { return call{name: "str_replace_editor", args: args} }
	program := func(calls ...call) call { return call{name: "run_code", nested: calls, failed: true} }
	failed := create("g", "x")
	failed.failed = true
	for name, c := range map[string]struct {
		calls      []call
		disk, note string
		want       []string
	}{
		"no base":           {calls: []call{six}, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"complete read":     {calls: []call{whole, six}, note: noLineEnds, want: []string{"1 modified f " + numbered}},
		"partial read":      {calls: []call{read(10, strings.Fields(nine)...), six}, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"read of cut line":  {calls: []call{read(9, append([]string{"1... (line truncated to 1 chars)"}, strings.Fields(nine)[1:]...)...), six}, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"outdated read":     {calls: []call{whole, bash, read(10, "0"), six}, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"contradicted read": {calls: []call{read(1, "6"), six}, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"read and disk":     {calls: []call{whole, six}, disk: edited, want: []string{"1 modified f = " + numbered}},
		"disk after":        {calls: []call{six}, disk: edited, note: "as it is now", want: []string{"1 modified f = " + numbered}},
		"disk before":       {calls: []call{six}, disk: nine, note: "as it is now", want: []string{"1 modified f = " + numbered}},
		"disk with BOM":     {calls: []call{six}, disk: "\ufeff" + edited, note: noLineEnds, want: []string{"1 modified f " + numbered}},
		"disk differs":      {calls: []call{six}, disk: strings.Replace(edited, "8", "x", 1), note: noNumbers, want: []string{"1 modified f @@" + body}},
		"disk fits twice":   {calls: []call{six}, disk: edited + edited, note: noNumbers, want: []string{"1 modified f @@" + body}},
		"disk goes on":      {calls: []call{edit("a", "b", "a", "b")}, disk: "b\nc\n", note: noNumbers, want: []string{"1 modified f @@|-a|+b"}},
		"disk with CRLF":    {calls: []call{edit("a", "b", "a", "b")}, disk: "b\r\n", note: "as it is now", want: []string{"1 modified f = @@ -1 +1 @@|-a\r|+b\r"}},
		"net change":        {calls: []call{create("./d/../f", "a\n"), edit("a", "b", "a", "b")}, want: []string{"1 added f = @@ -0,0 +1 @@|+b"}},
		"changed back":      {calls: []call{edit("a", "b", "a", "b"), edit("b", "a", "b", "a")}, disk: "a\n"},
		"overwrite":         {calls: []call{overwrite("f", "b\n", "a", "b")}, note: noLineEnds, want: []string{"1 modified f @@ -1 +1 @@|-a|+b"}},
		"blind overwrite":   {calls: []call{overwrite("f", "b\n")}, note: "not in the log", want: []string{"1 modified f not-logged"}},
		"failed":            {calls: []call{failed, program(failed)}},
		"shell and MCP":     {calls: []call{{name: "mcp__db__run"}, program(bash), bash}, note: "Calls of bash, mcp__db__run may have changed more"},
		"lost subagent":     {calls: []call{{name: "subagent"}}, note: "log was not found"},
		"outside":           {calls: []call{create("/elsewhere/f", "a")}, want: []string{"1 added /elsewhere/f outside"}},
		"nested":            {calls: []call{program(create("f", "a\n"), edit("a", "b"))}, want: []string{"1 added f = @@ -0,0 +1 @@|+b"}},
		"nested past shell": {calls: []call{create("f", "a\n"), bash, program(edit("a", "b"))}, note: noNumbers, want: []string{"1 added f @@|+a @@|-a|+b"}},
		"unknown last line": {calls: []call{read(1, "a"), program(edit("a", "b\n"))}, note: noNumbers, want: []string{"1 modified f @@|-a|+b"}},
		"insert": {
			calls: []call{create("f", "a\nc\n"), editor(object{"command": "insert", "path": "f", "insert_line": 1, "new_str": "b"})},
			want:  []string{"1 added f = @@ -0,0 +1,3 @@|+a|+b|+c"},
		},
		"patch moves": {
			calls: []call{read(2, "a", "b"), patch("*** Update File: f\n*** Move to: g\n@@\n a\n-b\n+c\n*** Delete File: h\n")},
			note:  "h: what it held", want: []string{"1 renamed f>g @@ -1,2 +1,2 @@| a|-b|+c", "1 deleted h not-logged"},
		},
		"added and deleted": {calls: []call{patch("*** Add File: f\n+a\n"), patch("*** Delete File: f\n")}},
		"unreadable patch":  {calls: []call{patch("what\n")}, note: "could not be understood"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if c.disk != "" {
				save(t, filepath.Join(dir, "f"), c.disk)
			}
			want(t, save(t, filepath.Join(dir, "log"), logOf(object{"id": "s", "cwd": dir}, c.calls)), c.note, c.want...)
		})
	}
}

func TestWindowsPaths(t *testing.T) {
	log := logOf(object{"id": "s", "cwd": `C:\my work`}, []call{create(`C:\my work\文档\a`, ""), create(`src\b`, "")})
	want(t, save(t, filepath.Join(t.TempDir(), "log"), log), "", "1 added src/b =", "1 added 文档/a =")
}

func TestSubagentsBelongToTheParentsTurn(t *testing.T) {
	child := func(id, parent string, at int) object {
		return object{"id": id, "cwd": "/w", "parentSession": parent, "origin": "subagent", "createdAt": at}
	}
	forked, first := child("forked", "p", 100), []call{create("f", "a\n")}
	forked["isSeeded"] = true
	logs := map[string]string{
		"p":      logOf(object{"id": "p", "cwd": "/w"}, first, []call{{name: "subagent"}}),
		"forked": logOf(forked, []call{create("inherited", "")}, []call{edit("a", "b", "a", "b")}),
		"deep":   logOf(child("deep", "forked", 1200), []call{create("g", "")}),
		"other":  logOf(child("other", "q", 1200), []call{create("stranger", "")}),
		"user":   logOf(object{"id": "user", "cwd": "/w", "parentSession": "p"}, []call{create("fork", "")}),
	}
	home, export := t.TempDir(), fstest.MapFS{}
	for id, log := range logs {
		save(t, filepath.Join(home, "--w--", id, "session.v4.jsonl"), log)
		export[strings.TrimPrefix("subagents/"+id+"/session.v4.jsonl", "subagents/p/")] = &fstest.MapFile{Data: []byte(log)}
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := w.AddFS(export); err != nil || w.Close() != nil {
		t.Fatal("cannot write the export", err)
	}
	for _, path := range []string{filepath.Join(home, "--w--/p/session.v4.jsonl"), save(t, filepath.Join(home, "export.zip"), archive.String())} {
		want(t, path, "", "1 added f = @@ -0,0 +1 @@|+a", "2 modified f = @@ -1 +1 @@|-a|+b", "2 added g =")
	}

	save(t, filepath.Join(home, "--w--/deep/session.v4.jsonl"), strings.Replace(logs["deep"], "\n", "\nrubbish\n", 1))
	want(t, filepath.Join(home, "--w--/p/session.v4.jsonl"), "subagent deep are missing", "1 added f = @@ -0,0 +1 @@|+a", "2 modified f = @@ -1 +1 @@|-a|+b")
}

// Whatever base is found, bytes and line numbers are those of the real file.
func TestWhatIsClaimedIsTrue(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "", "文"}), 1, 20).Draw(r, "lines")
		versions := []string{"top\n" + strings.Join(lines, "\n") + rapid.SampledFrom([]string{"z", "z\n"}).Draw(r, "end")}
		var turns [][]call
		for range rapid.IntRange(1, 3).Draw(r, "turns") {
			text := versions[len(versions)-1]
			old, updated := rapid.SampledFrom([]string{"a", "b\n", "z", "c\nc"}).Draw(r, "old"), rapid.SampledFrom([]string{"", "x", "a\ny\n"}).Draw(r, "new")
			next, c := strings.ReplaceAll(text, old, updated), edit(old, updated)
			if next == text {
				continue
			}
			c.args["replace_all"], c.meta = true, diffs("f", sides(text, next)...)
			calls := []call{c}
			if rapid.Bool().Draw(r, "read") {
				calls = []call{read(len(splitLines(text)), splitLines(text)...), c}
			}
			versions, turns = append(versions, next), append(turns, calls)
		}
		save(t, filepath.Join(dir, "f"), rapid.SampledFrom([]string{versions[len(versions)-1], "other"}).Draw(r, "disk"))
		details := must(TurnChanges(save(t, filepath.Join(dir, "log"), logOf(object{"id": "s", "cwd": dir}, turns...)), nil))
		if len(details) != len(turns) {
			r.Fatalf("%d turns gave %d changes", len(turns), len(details))
		}
		for i, detail := range details {
			file := detail.Files[0]
			if file.Before != nil && (string(file.Before.Data) != versions[i] || string(file.After.Data) != versions[i+1]) {
				r.Fatalf("turn %d: want %q, got %q and %q", i+1, versions[i:i+2], file.Before.Data, file.After.Data)
			}
			if file.Before == nil && len(file.Hunks) > 0 && file.Hunks[0].Header != unnumbered {
				var hunks []change.Hunk
				for _, h := range file.Hunks {
					hunks = append(hunks, h.Hunk)
				}
				if got, err := change.Patch([]byte(terminated(versions[i])), change.Unified(hunks)); err != nil || string(got) != terminated(versions[i+1]) {
					r.Fatalf("turn %d: want %q, got %q, %v", i+1, versions[i+1], got, err)
				}
			}
		}
	})
}

// sides gives the old and new text of each hunk, as a log holds them.
func sides(before, after string) (texts []string) {
	for _, h := range change.Diff([]byte(before), []byte(after)) {
		for _, marks := range []string{" -", " +"} {
			var lines []string
			for _, line := range h.Lines {
				if strings.Contains(marks, line[:1]) {
					lines = append(lines, line[1:])
				}
			}
			texts = append(texts, strings.Join(lines, "\n"))
		}
	}
	return texts
}

func TestIgnoredFilesAreNotShown(t *testing.T) {
	dir := t.TempDir()
	save(t, filepath.Join(dir, ".gitignore"), "*.key\n")
	calls := []call{create("a.key", "secret\n"), create("app/.env.local", "A=1\n")}
	want(t, save(t, filepath.Join(dir, "here"), logOf(object{"id": "s", "cwd": dir}, calls)), "",
		"1 added a.key ignored", "1 added app/.env.local = @@ -0,0 +1 @@|+A=1")
	want(t, save(t, filepath.Join(dir, "away"), logOf(object{"id": "s", "cwd": filepath.Join(dir, "gone")}, calls[1:])), "",
		"1 added app/.env.local ignored")
}

func TestASelectedHunkGetsNoNumbersThatTheLogLacks(t *testing.T) {
	log := save(t, filepath.Join(t.TempDir(), "log"), logOf(object{"id": "s"}, []call{edit("a", "b", "a", "b"), edit("c", "d", "c", "d")}))
	detail := must(TurnChanges(log, nil))[0]
	part := must(detail.Select(change.Selection{Hunks: []string{detail.Files[0].Hunks[1].ID}}))
	if got := outline([]change.Detail{part})[0]; got != "1 modified f @@|-c|+d" {
		t.Errorf("got %q", got)
	}
}
