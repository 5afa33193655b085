package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
)

// resolve follows every link in an absolute path, as the kernel would on creating
// it: the path, and a link's target, need not exist. It also returns the links it met.
func resolve(path string) (resolved string, links []string, err error) {
	resolved, rest := splitRoot(path)
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links = append(links, next); len(links) > maxLinks {
			return "", nil, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			resolved, target = splitRoot(target)
		}
		rest = target + separator + rest
	}
	return resolved, links, nil
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + separator, filepath.FromSlash(path[len(volume):])
}

// resolved is resolve for a path that is only looked at. A loop of links leads nowhere.
func resolved(path string) string {
	path, _, _ = resolve(path)
	return path
}

// within reports whether path is dir or lies in it. Both are clean.
func within(path, dir string) bool {
	if runtime.GOOS != "linux" { // their file systems ignore case by default
		path, dir = strings.ToLower(path), strings.ToLower(dir)
	}
	return dir != "" && (path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator))
}

// lineage lists dir and the folders above it, nearest first.
func lineage(dir string) []string {
	if parent := filepath.Dir(dir); parent != dir {
		return append([]string{dir}, lineage(parent)...)
	}
	return []string{dir}
}

// from reads path as relative to dir. It leaves ".." for resolve, which knows about links.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

// plainPaths remembers which paths exist with no link in them. One in a closed folder
// counts, or a command could lift a rule for the next with chmod.
type plainPaths map[string]bool

func (known plainPaths) has(path string) bool {
	plain, ok := known[path]
	if !ok {
		info, err := os.Lstat(path)
		parent := filepath.Dir(path)
		there := errors.Is(err, fs.ErrPermission) || err == nil && info.Mode()&fs.ModeSymlink == 0
		plain = there && (parent == path || known.has(parent))
		known[path] = plain
	}
	return plain
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// children lists the paths in dir, if it can be read.
func children(dir string) (paths []string) {
	if !isDir(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}
