package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"dshkit/core"
)

// tree is a file, a link or a small folder held in memory, by absolute path.
type tree map[string]node

type node struct {
	mode    fs.FileMode
	content string // of a link, its target
}

// readTree goes on past an error, and marks what it could not read as irregular.
func readTree(root string) (tree, error) {
	nodes, room := tree{}, int64(maxWatchedSize)
	var failure error
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			nodes[path], err = readNode(path, entry, &room)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			delete(nodes, path)
		} else if err != nil {
			nodes[path], failure = node{mode: fs.ModeIrregular}, err
		}
		return nil
	})
	return nodes, failure
}

func readNode(path string, entry fs.DirEntry, room *int64) (node, error) {
	info, err := entry.Info()
	if err != nil {
		return node{}, err
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return node{info.Mode(), target}, err
	case 0:
		if info.Size() > *room {
			return node{}, fmt.Errorf("%s and the files beside it exceed %d MiB", path, maxWatchedSize>>20)
		}
		*room -= info.Size()
		data, err := os.ReadFile(path)
		return node{info.Mode(), string(data)}, err
	default:
		return node{mode: info.Mode()}, nil
	}
}

// write makes the node at a path where there is nothing.
func (n node) write(path string) error {
	switch n.mode.Type() {
	case fs.ModeDir:
		return errors.Join(os.Mkdir(path, n.mode), os.Chmod(path, n.mode))
	case fs.ModeSymlink:
		return os.Symlink(n.content, path)
	default:
		return core.WriteFile(path, n.mode, []byte(n.content))
	}
}
