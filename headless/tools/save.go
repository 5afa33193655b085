package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/headless/sandbox"
)

// maxFileSize is the largest file that write and edit change.
const maxFileSize = 32 << 20

func oversized() error {
	return fail(tooLarge, "write and edit handle files of up to %d MiB; use bash", maxFileSize>>20)
}

// version tells one content of a file from another.
type version [sha256.Size]byte

// target is a file that the model may change, as it is now.
type target struct {
	place
	verb string
	info fs.FileInfo // nil if there is no such file yet
	doc  document
}

// target checks that a file is in bounds and, if it exists, that the model knows what it holds.
func (b *Box) target(verb, path string) (target, error) {
	t := target{place: b.locate(path), verb: verb}
	resolved, err := b.cfg.Sandbox.CheckWrite(t.real)
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		return t, b.refuse(t.place, refusal.Reason)
	}
	if t.real = resolved; err == nil {
		err = b.load(&t)
	}
	if err == nil && t.info == nil && strings.HasSuffix(path, "/") {
		err = fail(notRegularFile, "the path names a folder")
	}
	if err != nil {
		return t, cannot(verb, t.name, err)
	}
	return t, nil
}

func (b *Box) refuse(at place, reason string) error {
	if !contains(b.realDir(), at.real) && contains(b.cfg.Dir, at.abs) {
		reason = "leads to a path that " + reason
	}
	reason = at.name + " " + b.withRelativePaths(reason)
	return b.denial(reason, reason)
}

func (b *Box) load(t *target) error {
	data, info, err := readWhole(t.real)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if t.doc, err = parseDocument(data); err != nil {
		return err
	}
	t.info = info
	switch seen, ok := b.seen[t.real]; {
	case info.Mode()&0o200 == 0:
		return fail(permissionDenied, "the file is read-only")
	case !ok:
		return fail(notObserved, "you have not read it. Read it, then try again")
	case seen != sha256.Sum256(data):
		return fail(staleVersion, "it has changed since you read it. Read it again, then redo your change")
	}
	return nil
}

func readWhole(path string) ([]byte, fs.FileInfo, error) {
	file, info, err := openRegular(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if info.Size() > maxFileSize {
		return nil, nil, oversized()
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(file, data)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = nil // it has shrunk, and so is another version
	}
	return data[:n], info, err
}

// save puts doc on disk. The caller words the result.
func (b *Box) save(ctx context.Context, t target, doc document) (agent.Output, error) {
	var out agent.Output
	err := b.cfg.Changes.Write(ctx, t.real, func() error {
		// Saving the old content can take long enough for somebody else to save the file.
		now, err := b.target(t.verb, t.real)
		if err != nil {
			return err
		}
		data := doc.bytes()
		if err := store(now.real, now.info, data); err != nil {
			return cannot(t.verb, t.name, err)
		}
		b.seen[now.real] = sha256.Sum256(data)
		out = agent.Output{Path: b.relative(now.real), Meta: diffsMeta(t, doc)}
		return nil
	})
	return out, err
}

// store changes a file's content and nothing else about it, atomically where that is possible.
func store(path string, old fs.FileInfo, data []byte) error {
	if old == nil {
		return create(path, data)
	}
	if replaceable(path, old) {
		if err := core.WriteFile(path, old.Mode(), data); !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return overwrite(path, old, data)
}

// create leaves the mode to the umask, as any other program would.
func create(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// overwrite grows the file first, so that a full disk is met while the old content is still whole.
func overwrite(path string, old fs.FileInfo, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	shared := min(old.Size(), int64(len(data)))
	if _, err := file.WriteAt(data[shared:], shared); err != nil {
		return errors.Join(err, file.Truncate(old.Size()), file.Close())
	}
	if _, err = file.WriteAt(data[:shared], 0); err == nil {
		err = file.Truncate(int64(len(data)))
	}
	if old.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		_ = file.Chmod(old.Mode()) // writing clears these bits, and only the owner can set them
	}
	return errors.Join(err, file.Close())
}
