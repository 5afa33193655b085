package session

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dshkit/core"
)

func TestNames(t *testing.T) {
	for cwd, want := range map[string]string{
		"/srv/demo app":                "--srv-demo~0020app--",
		"/srv/项目/a~b":                  "--srv-~9879~76EE-a~007Eb--",
		`C:\w\p`:                       "--C-w-p--",
		`C:\`:                          "--C---",
		"/":                            "--root--",
		"/" + strings.Repeat("a", 300): "--" + strings.Repeat("a", 251) + "--",
	} {
		same(t, cwd, want, projectName(cwd))
	}
	for id, want := range map[string]string{"child/1": "child~002F1", "😀": "~D83D~DE00", "..": "~002E~002E"} {
		same(t, id, want, folderName(id))
	}
}

func TestFind(t *testing.T) {
	w := newWorld(t)
	written := time.Unix(1_700_000_000, 0)
	add := func(home, cwd, id, name, header string) string {
		path := save(t, filepath.Join(sessionFolder(home, Header{ID: id, Cwd: cwd}), name), framed(header))
		written = written.Add(time.Minute)
		must(0, os.Chtimes(path, written, written))
		return path
	}
	own, dsh := w.Homes.Own, w.Homes.Dsh
	first := add(own, w.root, "session-ab1", logName, headerLine(4, "session-ab1", w.root))
	add(own, w.root, "session-ab12", logName, headerLine(4, "session-ab12", w.root))
	converted := add(dsh, w.root, "session-cd", logName, headerLine(4, "session-cd", w.root))
	stale := add(dsh, w.root, "session-cd", "session.jsonl.zstd", headerLine(0, "session-cd", w.root))
	add(dsh, w.root, "session-ab1", logName, "damaged")
	child := add(dsh, w.root, "kid/1", logName, strings.Replace(headerLine(4, "kid/1", w.root), "}", `,"origin":"subagent"}`, 1))
	lookalike := filepath.Dir(w.root) + "-" + filepath.Base(w.root)
	elsewhere := add(own, lookalike, "session-ef", logName, headerLine(4, "session-ef", lookalike))
	save(t, filepath.Join(own, sessionsDir, "stray file"), nil)
	export := save(t, filepath.Join(w.root, "export.zip"), nil)
	save(t, filepath.Join(w.root, "cd", "notes"), nil)

	for name, want := range map[string]string{
		"last": converted, "session-ab1": first, "session-c": converted, "cd": converted, "kid/": child, "ef": elsewhere,
		first: first, filepath.Dir(stale): converted, stale: converted, "export.zip": export,
	} {
		same(t, name, want, must(w.Homes.Find(name, w.root)))
	}
	for name, code := range map[string]core.Code{"ab": core.Usage, " ": core.Usage, "zz": core.NotFound, "..": core.NotFound, "gone.zip": core.NotFound} {
		_, err := w.Homes.Find(name, w.root)
		wantCode(t, err, code, "")
	}
	_, err := w.Homes.Find("last", t.TempDir())
	wantCode(t, err, core.NotFound, "-C")

	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(w.root, link) == nil && must(filepath.EvalSymlinks(link)) == w.root {
		same(t, "last, through a link", converted, must(w.Homes.Find("last", link)))
	}

	add(own, w.root, "session-ab1", "session.v10.jsonl.zstd", headerLine(10, "session-ab1", w.root))
	for _, name := range []string{"last", first} {
		_, err = w.resuming(name).with(answer().run)
		wantCode(t, err, core.BadSession, "format v10")
	}
}
