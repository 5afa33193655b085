//go:build linux || darwin

package tools

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"dshkit/core"
	"dshkit/core/tree"
)

func (b bench) change(name string) {
	b.t.Helper()
	b.ok("read", with{"file_path": name})
	b.ok("edit", with{"file_path": name, "old_string": "old", "new_string": "much longer"})
	b.ok("write", with{"file_path": name, "content": "new"})
}

func TestChangesKeepTheMode(t *testing.T) {
	for _, mode := range []fs.FileMode{0o755, 0o600, 0o666, 0o755 | fs.ModeSetuid} {
		b := newBench(t, files{"a": "old"})
		b.must(os.Chmod(filepath.Join(b.dir, "a"), mode))
		b.change("a")
		info, err := os.Stat(filepath.Join(b.dir, "a"))
		b.must(err)
		same(t, info.Mode(), mode)
	}
}

func TestChangesKeepLinks(t *testing.T) {
	b := newBench(t, files{"d/target": "old", "one": "old"})
	b.must(os.Symlink("d/target", filepath.Join(b.dir, "link")))
	b.must(os.Link(filepath.Join(b.dir, "one"), filepath.Join(b.dir, "two")))
	b.change("link")
	b.change("one")
	target, err := os.Readlink(filepath.Join(b.dir, "link"))
	b.must(err)
	same(t, []string{target, b.get("d/target"), b.get("two")}, []string{"d/target", "new", "new"})
	same(t, b.ok("write", with{"file_path": "link", "content": "x"}).Path, "d/target")
}

func TestChangesKeepTheOwner(t *testing.T) {
	b := newBench(t, files{"a": "old"})
	if os.Chown(filepath.Join(b.dir, "a"), 1234, 5678) != nil {
		t.Skip("only root can give a file away")
	}
	b.change("a")
	var stat unix.Stat_t
	b.must(unix.Stat(filepath.Join(b.dir, "a"), &stat))
	same(t, []uint32{stat.Uid, stat.Gid}, []uint32{1234, 5678})
}

func TestChangesKeepExtendedAttributes(t *testing.T) {
	b := newBench(t, files{"a": "old"})
	if unix.Setxattr(filepath.Join(b.dir, "a"), "user.note", []byte("x"), 0) != nil {
		t.Skip("the file system has none")
	}
	b.change("a")
	_, err := unix.Getxattr(filepath.Join(b.dir, "a"), "user.note", nil)
	b.must(err)
}

func TestReadOnlyFilesAreNotReplaced(t *testing.T) {
	b := newBench(t, files{"a": "old"})
	b.must(os.Chmod(filepath.Join(b.dir, "a"), 0o444))
	b.Witness("a")
	failsWith(t, b.call("write", with{"file_path": "a", "content": "new"}), permissionDenied, "read-only")
	same(t, b.get("a"), "old")
}

func TestFIFOsAndDevicesAreNeverOpened(t *testing.T) {
	b := newBench(t, nil)
	b.must(unix.Mkfifo(filepath.Join(b.dir, "pipe"), 0o644))
	failsWith(t, b.call("read", with{"file_path": "pipe"}), notRegularFile, "not a regular file")
	failsWith(t, b.call("read", with{"file_path": os.DevNull}), notRegularFile, "not a regular file")
	failsWith(t, b.call("write", with{"file_path": "pipe", "content": "x"}), notRegularFile, "not a regular file")
	failsWith(t, b.call("grep", with{"pattern": "x", "path": "pipe"}), searchFailed, "not a regular file")
	same(t, b.ok("grep", with{"pattern": "x"}).Text, "No matches found")
}

func TestAWorkspaceBehindASymbolicLink(t *testing.T) {
	root := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	b := newBenchIn(t, filepath.Join(root, "link"), core.WorkspaceWrite, files{"a": "old"})
	b.change("a")
	for _, path := range []string{"a", filepath.Join(b.dir, "a"), tree.Resolve(filepath.Join(b.dir, "a"))} {
		out := b.ok("read", with{"file_path": path})
		same(t, []string{out.Path, out.Text[:14]}, []string{"a", "<path>a</path>"})
		same(t, b.ok("grep", with{"pattern": "new", "path": path}).Text, "Found 1 match\n\na\nLine 1: new")
	}
}
