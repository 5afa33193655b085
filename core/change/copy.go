package change

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/tree"
)

// CopyOptions adjust a private copy.
type CopyOptions struct {
	Vars core.Vars             // locates the user's git settings
	Skip func(abs string) bool // leaves out files and folders; it may be nil
	Home string                // dshkit's home, which is left out
}

// The limits of a private copy.
const (
	maxCopyBytes   = 20 << 30
	maxCopyEntries = 1_000_000
)

// Copy makes dest, which is absent or empty, a private copy of the whole project
// that dir lies in, and returns what dir has become. The copy has the ignored
// files too, its links into the project stay inside it, and each repository in
// it has a git directory of its own that borrows the original's objects.
func Copy(ctx context.Context, dir, dest string, opts CopyOptions) (copyOfDir string, err error) {
	dir = tree.Resolve(dir)
	c := newCopier(tree.ProjectRoot(dir), tree.Resolve(dest), opts)
	if entries, _ := os.ReadDir(dest); len(entries) > 0 {
		return "", core.Errorf(core.Usage, "cannot copy the project to %s, which is not empty", dest)
	}
	info, err := os.Stat(c.root)
	if err == nil {
		err = c.plan(ctx, c.root, c.dest, info)
	}
	if err != nil {
		return "", fmt.Errorf("copy the project: %w", err)
	}
	if err := c.carryOut(ctx); err != nil {
		return "", errors.Join(fmt.Errorf("copy the project: %w", err), RemoveCopy(dest))
	}
	rel, _ := within(c.root, dir)
	return filepath.Join(dest, rel), nil
}

// RemoveCopy removes a private copy, read-only folders and all.
func RemoveCopy(dest string) error {
	if os.RemoveAll(dest) == nil {
		return nil
	}
	_ = filepath.WalkDir(dest, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, core.PrivateDir)
		}
		return nil
	})
	return os.RemoveAll(dest)
}

// copier lists all that there is to copy before it writes, so that too much is refused quickly.
type copier struct {
	root, dest string
	opts       CopyOptions
	rules      *tree.Tree

	folders, files []copyItem // folders come before what is in them
	repos          []copiedRepo
	size           int64
}

func newCopier(root, dest string, opts CopyOptions) *copier {
	if opts.Home != "" {
		opts.Home = tree.Resolve(opts.Home)
	}
	return &copier{root: root, dest: dest, opts: opts, rules: tree.Open(root, opts.Vars)}
}

type copyItem struct {
	from, to string
	mode     fs.FileMode
	size     int64
	mtime    time.Time
}

func (c *copier) plan(ctx context.Context, from, to string, info fs.FileInfo) error {
	if c.size += info.Size(); c.size > maxCopyBytes || len(c.files)+len(c.folders) > maxCopyEntries {
		return core.Errorf(core.TooLarge, "%s holds more than %d GiB or %s", c.root, maxCopyBytes>>30, core.Counted(maxCopyEntries, "file")).
			WithHint("work in a smaller project, or move large build output out of it")
	}
	item := copyItem{from: from, to: to, mode: info.Mode(), size: info.Size(), mtime: info.ModTime()}
	if !info.IsDir() {
		if info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink {
			c.files = append(c.files, item)
		}
		return nil
	}
	c.folders = append(c.folders, item)
	infos, err := readFolder(from, 2*maxCopyEntries)
	if err != nil {
		return c.unlessIgnored(item, err)
	}
	for _, info := range infos {
		var err error
		switch inner := filepath.Join(from, info.Name()); {
		case c.leavesOut(inner):
		case info.Name() == ".git":
			err = c.planRepo(ctx, from, filepath.Join(to, ".git"))
		default:
			err = c.plan(ctx, inner, filepath.Join(to, info.Name()), info)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *copier) leavesOut(abs string) bool {
	return abs == c.dest || abs == c.opts.Home || isTemp(filepath.Base(abs)) || c.opts.Skip != nil && c.opts.Skip(abs)
}

// unlessIgnored forgives what has gone meanwhile, and ignored things that cannot
// be read, such as the data of a database in a container.
func (c *copier) unlessIgnored(item copyItem, err error) error {
	rel, _ := within(c.root, item.from)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) && c.rules.Ignored(rel, item.mode.IsDir()) {
		return nil
	}
	return err
}

func (c *copier) carryOut(ctx context.Context) error {
	for _, folder := range c.folders {
		if err := os.MkdirAll(folder.to, core.PrivateDir); err != nil {
			return err
		}
	}
	// Each worker takes a stretch of files, so that they seldom contend for a folder.
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for stretch := range slices.Chunk(c.files, 256) {
		group.Go(func() error {
			buffer := make([]byte, smallFile)
			for _, file := range stretch {
				if err := errors.Join(groupCtx.Err(), c.copyFile(file, buffer)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	for _, repo := range c.repos {
		err = errors.Join(err, repo.detach())
	}
	if err != nil {
		return err
	}
	// Last and innermost first: writing moves a folder's time, and its mode may forbid writing.
	for _, folder := range slices.Backward(c.folders) {
		if err := errors.Join(os.Chtimes(folder.to, time.Time{}, folder.mtime), os.Chmod(folder.to, folder.mode)); err != nil {
			return err
		}
	}
	return nil
}

// smallFile is the size up to which a read and a write cost less than a copy inside the kernel.
const smallFile = 32 << 10

func (c *copier) copyFile(file copyItem, buffer []byte) error {
	if file.mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(file.from)
		if err != nil {
			return c.unlessIgnored(file, err)
		}
		return os.Symlink(c.retarget(file.from, target), file.to)
	}
	in, err := os.OpenFile(file.from, readFlags, 0)
	if err != nil {
		return c.unlessIgnored(file, err)
	}
	defer in.Close()
	out, err := os.OpenFile(file.to, createFlags, core.PrivateFile)
	if err != nil {
		return err
	}
	if file.size <= smallFile {
		_, err = io.CopyBuffer(struct{ io.Writer }{out}, io.LimitReader(in, file.size), buffer)
	} else {
		_, err = io.Copy(out, in)
	}
	return errors.Join(err, out.Chmod(file.mode), out.Close(), os.Chtimes(file.to, time.Time{}, file.mtime))
}

// retarget makes a link into the project point into the copy, and any other to where it pointed.
func (c *copier) retarget(link, target string) string {
	if !filepath.IsAbs(target) {
		if folder, inside := within(c.root, filepath.Dir(link)); inside && filepath.IsLocal(filepath.Join(folder, target)) {
			return target
		}
		target = filepath.Join(filepath.Dir(link), target)
	}
	for _, spelling := range []string{target, tree.Resolve(target)} {
		if rel, inside := within(c.root, spelling); inside {
			return filepath.Join(c.dest, rel)
		}
	}
	return target
}
