//go:build unix

package commands

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"dshkit/core"
)

func TestPager(t *testing.T) {
	programs := t.TempDir()
	if err := os.WriteFile(filepath.Join(programs, "less"), []byte("#!/bin/sh\necho less $* $LESSANSIENDCHARS\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	run := func(in *invocation) (report, error) {
		in.paged(func(w io.Writer) error {
			_, err := io.WriteString(w, "first\n"+strings.Repeat("more\n", 50_000))
			return err
		})
		return nil, nil
	}
	path := "PATH=" + programs + ":" + os.Getenv("PATH")
	for _, c := range []struct{ variable, want string }{
		{"PAGER=", "less -FRX mK\r\n"},
		{"PAGER=head -1 | tr a-z A-Z", "FIRST\r\n"}, // quits early
		{"PAGER=no-such-pager", "first\r\nmore"},
		{"TERM=dumb", "first\r\nmore"},
	} {
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Skip(err)
		}
		shown := make(chan []byte)
		go func() { text, _ := io.ReadAll(screen); shown <- text }()
		status := execute(probeTree(run), []string{"group", "probe"}, core.Env{Stdout: terminal, Stderr: io.Discard, Vars: core.Vars{path, c.variable}})
		terminal.Close()
		if got := string(<-shown); status != 0 || !strings.HasPrefix(got, c.want) {
			t.Errorf("with %s: status %d and %.40q, want %q", c.variable, status, got, c.want)
		}
		screen.Close()
	}
	var piped strings.Builder
	execute(probeTree(run), []string{"group", "probe"}, core.Env{Stdout: &piped, Stderr: io.Discard, Vars: core.Vars{path}})
	if !strings.HasPrefix(piped.String(), "first\nmore") {
		t.Errorf("a pipe got %.40q", piped.String())
	}
}
