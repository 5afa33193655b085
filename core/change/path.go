package change

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"dshkit/core"
)

// linkMode is the mode of every link: its own permissions mean nothing.
const linkMode = fs.ModeSymlink | fs.ModePerm

// CheckPath refuses, as core.Rejected, a path that is not a clean, slash-separated
// one inside a workspace, or that any file system would take to be in a .git.
func CheckPath(path string) error {
	if !filepath.IsLocal(path) || filepath.ToSlash(filepath.Clean(path)) != path || path == "." || strings.ContainsRune(path, 0) {
		return core.Errorf(core.Rejected, "%q is not a plain path inside the workspace", path)
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name == ".." {
			return core.Errorf(core.Rejected, "%q is not a plain path inside the workspace", path)
		}
		if spellsGit(name) {
			return core.Errorf(core.Rejected, "%q is inside .git", path)
		}
	}
	return nil
}

// spellsGit knows that NTFS drops a stream name and trailing dots and spaces
// and has short names, and that HFS+ skips invisible characters.
func spellsGit(name string) bool {
	name, _, _ = strings.Cut(name, ":")
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	name = strings.TrimRight(name, ". ")
	return name == ".git" || name == "git~1"
}

// Read returns the file or link at a workspace-relative path, or nil if there is
// none or a folder. It refuses what CheckPath does, a path through a link, a
// FIFO or device, and a file over MaxFileSize.
func Read(dir, path string) (*Version, error) {
	if err := CheckPath(path); err != nil {
		return nil, err
	}
	info, blocker, err := lstatBelow(dir, path)
	if err == nil && blocker != "" {
		if info.Mode().Type() == fs.ModeSymlink {
			return nil, throughLink(path, blocker)
		}
		return nil, nil
	}
	if info == nil || info.IsDir() {
		return nil, err
	}
	mode := info.Mode() & modeBits
	if info.Mode().Type() == fs.ModeSymlink {
		mode = linkMode
	} else if !info.Mode().IsRegular() {
		return nil, core.Errorf(core.Rejected, "%s is neither a regular file nor a link", path)
	}
	if info.Size() > MaxFileSize {
		return nil, core.Errorf(core.TooLarge, "%s is larger than %d MiB", path, MaxFileSize>>20)
	}
	var content bytes.Buffer
	if err := readContent(&content, filepath.Join(dir, path), mode, info.Size()); err != nil {
		return nil, err
	}
	return &Version{Mode: mode, Data: content.Bytes()}, nil
}

func throughLink(path, link string) error {
	return core.Errorf(core.Rejected, "%s lies behind the symbolic link %s", path, link)
}

// lstatBelow describes path without following any link on the way; nil is "nothing
// there". If a parent is not a folder, it names and describes that instead.
func lstatBelow(dir, path string) (info fs.FileInfo, blocker string, err error) {
	for parent := range parents(path) {
		if info, err = lstat(filepath.Join(dir, parent)); info == nil {
			return nil, "", err
		}
		if !info.IsDir() {
			return info, parent, nil
		}
	}
	info, err = lstat(filepath.Join(dir, path))
	return info, "", err
}

func lstat(name string) (fs.FileInfo, error) {
	info, err := os.Lstat(name)
	if isAbsent(err) {
		return nil, nil
	}
	return info, err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// parents yields the folders that lead to a relative path, outermost first.
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// readContent reads a link's target, or up to size bytes of a regular file.
func readContent(into *bytes.Buffer, name string, mode fs.FileMode, size int64) error {
	into.Reset()
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(name)
		into.WriteString(target)
		return err
	}
	file, err := OpenListed(name)
	if err != nil {
		return err
	}
	defer file.Close()
	into.Grow(int(size) + bytes.MinRead)
	_, err = into.ReadFrom(io.LimitReader(file, size))
	return err
}
