//go:build unix

package core_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"dshkit/core"
)

func mustOutput(t *testing.T, path, text string) {
	t.Helper()
	write := func(w io.Writer) error { _, err := io.WriteString(w, text); return err }
	if err := errors.Join(core.CheckOutput(path), core.WriteOutput(path, write)); err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, want string, mode fs.FileMode) {
	t.Helper()
	got, _ := os.ReadFile(path)
	if info, err := os.Lstat(path); err != nil || string(got) != want || info.Mode() != mode {
		t.Errorf("%s holds %q (%v, %v), want %q with mode %v", path, got, info, err, want, mode)
	}
}

func TestCheckOutputRefusesAndLeavesNothing(t *testing.T) {
	dir := folderWith(t, map[string]string{"file": "old"})
	if err := errors.Join(os.Symlink("loop", dir+"/loop"), os.Chmod(dir+"/file", 0o400)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "missing/out", "file/out", "file", "loop"} {
		if err := core.CheckOutput(filepath.Join(dir, name)); !core.HasCode(err, core.Usage) {
			t.Errorf("%q gives %v", name, err)
		}
	}
	err := core.CheckOutput(dir + "/new")
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 2 {
		t.Errorf("error %v, folder %v", err, entries)
	}
}

func TestWriteOutputKeepsModesAndLinks(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	dir := folderWith(t, map[string]string{"sub/old": "old"})
	if err := errors.Join(os.Symlink("sub/old", dir+"/link"), os.Symlink("sub/new", dir+"/dangling")); err != nil {
		t.Fatal(err)
	}
	mustOutput(t, dir+"/link", "a")
	mustOutput(t, dir+"/dangling", "b")
	if core.WriteOutput(dir+"/link", func(w io.Writer) error { fmt.Fprint(w, "half"); return io.ErrShortWrite }) == nil {
		t.Error("a failed write passed")
	}
	expectFile(t, dir+"/sub/old", "a", 0o600)
	expectFile(t, dir+"/sub/new", "b", 0o640)
}

func TestWriteOutputToDevicesPipesAndDescriptors(t *testing.T) {
	mustOutput(t, os.DevNull, "gone")

	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	read := make(chan []byte)
	go func() { data, _ := os.ReadFile(fifo); read <- data }()
	mustOutput(t, fifo, "piped")
	if got := <-read; string(got) != "piped" {
		t.Errorf("the pipe gave %q", got)
	}

	redirected, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer redirected.Close()
	fmt.Fprint(redirected, "1")
	mustOutput(t, fmt.Sprintf("/dev/fd/%d", redirected.Fd()), "2")
	fmt.Fprint(redirected, "3")
	expectFile(t, redirected.Name(), "123", 0o600)
}
