package source

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// A fileSet is a file system of the regular files that were added to it, and their folders.
type fileSet struct{ nodes map[string]*node }

// A node is a file or a folder, and its own fs.FileInfo.
type node struct {
	name     string
	size     int64
	open     opener
	children map[string]*node // nil in a file
}

type opener func() (io.ReadCloser, error)

func newFileSet() *fileSet {
	return &fileSet{map[string]*node{".": {name: ".", children: map[string]*node{}}}}
}

func (s *fileSet) addData(name string, data []byte) error {
	return s.add(name, int64(len(data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
}

// add replaces a file of the same name, as unpacking would.
func (s *fileSet) add(name string, size int64, open opener) error {
	if strings.Count(name, "/") > maxDepth {
		return refused(name, fmt.Sprintf("is past the limit of %d folders deep", maxDepth))
	}
	return s.place(name, &node{name: path.Base(name), size: size, open: open})
}

func (s *fileSet) place(name string, n *node) error {
	dir := path.Dir(name)
	if s.nodes[dir] == nil {
		if err := s.place(dir, &node{name: path.Base(dir), children: map[string]*node{}}); err != nil {
			return err
		}
	}
	if old := s.nodes[name]; !s.nodes[dir].IsDir() || old != nil && old.IsDir() {
		return refused(name, "needs one name to be both a file and a folder")
	}
	if len(s.nodes) > maxEntries {
		return tooLarge()
	}
	s.nodes[name], s.nodes[dir].children[n.name] = n, n
	return nil
}

func (s *fileSet) Stat(name string) (fs.FileInfo, error) {
	if n := s.nodes[name]; n != nil {
		return n, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (s *fileSet) Open(name string) (fs.File, error) {
	if _, err := s.Stat(name); err != nil {
		return nil, err
	}
	n := s.nodes[name]
	if !n.IsDir() {
		content, err := n.open()
		if err != nil {
			return nil, err
		}
		return &openFile{node: n, ReadCloser: content}, nil
	}
	folder := &openFile{node: n, ReadCloser: io.NopCloser(strings.NewReader(""))}
	for _, child := range slices.Sorted(maps.Keys(n.children)) {
		folder.unread = append(folder.unread, fs.FileInfoToDirEntry(n.children[child]))
	}
	return folder, nil
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return n.size }
func (n *node) IsDir() bool        { return n.children != nil }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) Sys() any           { return nil }

func (n *node) Mode() fs.FileMode {
	if n.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

type openFile struct {
	io.ReadCloser
	node   *node
	unread []fs.DirEntry
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.node, nil }

func (f *openFile) ReadDir(count int) (entries []fs.DirEntry, err error) {
	switch {
	case !f.node.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.node.name, Err: fs.ErrInvalid}
	case count > 0 && len(f.unread) == 0:
		return nil, io.EOF
	case count <= 0 || count > len(f.unread):
		count = len(f.unread)
	}
	entries, f.unread = f.unread[:count], f.unread[count:]
	return entries, nil
}
