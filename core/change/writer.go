package change

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"dshkit/core"
)

// writer changes files through an os.Root, so that it stays in the workspace
// even if another process swaps a folder for a link meanwhile.
type writer struct {
	root *os.Root
	temp string // one name for the run, so that a roll-back knows what to clear away
}

func newWriter(r *run) (writer, error) {
	root, err := os.OpenRoot(string(r.header.Dir))
	return writer{root: root, temp: strings.Replace(core.TempPattern, "*", r.id, 1)}, err
}

func (w writer) tempBeside(name string) string { return path.Join(parentOf(name), w.temp) }

func (w writer) holds(name string, want *Version) bool {
	current, err := readLike(w.root.Name(), name, want)
	return err == nil && identical(current, want)
}

// put makes name hold v, in place of a file or of empty folders. Nil deletes a file.
func (w writer) put(name string, v *Version) error {
	// Asked again because, where letter case is ignored, the same edits can make a link under another spelling.
	info, blocker, err := lstatBelow(w.root.Name(), name)
	switch {
	case err != nil:
		return err
	case blocker != "" && info.Mode().Type() == fs.ModeSymlink:
		return throughLink(name, blocker)
	case blocker != "":
		return fmt.Errorf("write %s: %s: %w", name, blocker, fs.ErrExist)
	case v == nil:
		return w.root.Remove(name)
	case info != nil && info.IsDir():
		err = w.removeFolders(name)
	default:
		err = w.root.MkdirAll(parentOf(name), fs.ModePerm)
	}
	temp := w.tempBeside(name)
	if err == nil {
		err = w.create(temp, v)
	}
	if err == nil {
		err = w.root.Rename(temp, name)
	}
	if err != nil {
		_ = w.root.Remove(temp)
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func (w writer) create(name string, v *Version) error {
	if v.isLink() {
		return w.root.Symlink(string(v.Data), name)
	}
	file, err := w.root.OpenFile(name, createFlags, core.PrivateFile)
	if err != nil {
		return err
	}
	if v.Large == nil {
		_, err = file.Write(v.Data)
	} else if err = v.Large.writeTo(file); err == nil && v.Large.Time != 0 {
		err = w.root.Chtimes(name, time.Time{}, time.Unix(0, v.Large.Time))
	}
	return errors.Join(err, file.Chmod(v.Mode), file.Sync(), file.Close())
}

// removeFolders removes a folder that holds nothing but folders.
func (w writer) removeFolders(name string) error {
	entries, _ := os.ReadDir(path.Join(w.root.Name(), name))
	for _, entry := range entries {
		if entry.IsDir() {
			_ = w.removeFolders(name + "/" + entry.Name())
		}
	}
	return w.root.Remove(name)
}

func (w writer) removeEmptyParents(name string, keep map[rawPath]fs.FileMode) {
	for name = parentOf(name); name != "."; name = parentOf(name) {
		if _, kept := keep[rawPath(name)]; kept {
			return
		}
		info, blocker, _ := lstatBelow(w.root.Name(), name)
		if info != nil && (blocker != "" || !info.IsDir() || w.root.Remove(name) != nil) {
			return
		}
	}
}
