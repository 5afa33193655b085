// Package source fetches a plugin from wherever dsh can install one, and runs nothing of it. Start at Fetch.
package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/doctor/packlist"
	"dshkit/core/tree"
)

// The limits on one package.
const (
	maxBytes   = 256 << 20
	maxFetched = 1 << 30 // by git, which may bring a whole history
	maxEntries = 100_000
	maxDepth   = 100
	timeLimit  = 2 * time.Minute
)

// Kind says where a package comes from.
type Kind string

// The kinds of package.
const (
	KindFolder    Kind = "folder"
	KindTarball   Kind = "tarball"
	KindRegistry  Kind = "registry"
	KindGit       Kind = "git"
	KindInstalled Kind = "installed"
)

// Options locate the user's files and settings.
type Options struct {
	Dir  string // the working directory, absolute
	Vars core.Vars
}

// Package is the files of one package. It is safe for concurrent use.
type Package struct {
	Spec      string // as given, less any credentials
	Kind      Kind
	Dir       string // where a folder or an installed package is
	Files     fs.FS  // what an install would bring
	Committed fs.FS  // all of the source, packed or not
	Present   fs.FS  // Committed and, in a folder, what git ignores

	root *os.Root // nil if the files are in memory
}

// Close releases the package's files.
func (p *Package) Close() error {
	if p.root == nil {
		return nil
	}
	return p.root.Close()
}

// Fetch reads the package that spec names.
func Fetch(ctx context.Context, spec string, options Options) (*Package, error) {
	t, err := parseSpec(spec, options)
	if err != nil {
		return nil, err
	}
	return inTime(ctx, Redact(spec), func(ctx context.Context) (*Package, error) {
		switch t.kind {
		case KindRegistry:
			return NewRegistry(options).fetch(ctx, t.location, t.wanted)
		case KindGit:
			return fetchGit(ctx, t, options)
		case KindTarball:
			return fetchTarball(ctx, t.location, options)
		default:
			return readFolder(ctx, t.location, options.Vars)
		}
	})
}

// inTime runs fetch under the time limit, and names its package spec.
func inTime(ctx context.Context, spec string, fetch func(context.Context) (*Package, error)) (*Package, error) {
	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	p, err := fetch(limited)
	switch {
	case err == nil:
		p.Spec = spec
		return p, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, core.Errorf(core.Transport, "%s did not arrive within %s", spec, timeLimit).WithHint("check the connection, or download it and name the file")
	}
	return nil, err
}

// Installed reads a package as it stands in dir. No link leads out of it.
func Installed(dir string) (*Package, error) {
	root, err := os.OpenRoot(dir + string(os.PathSeparator)) // without the slash, a pipe would be opened and waited for
	if err != nil {
		return nil, unreadable(dir, err)
	}
	return &Package{Spec: dir, Kind: KindInstalled, Dir: dir, Files: root.FS(), Committed: root.FS(), Present: root.FS(), root: root}, nil
}

func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return core.Errorf(core.NotFound, "%s does not exist", path).WithHint("check the path; a repository is written as github:OWNER/REPO")
	}
	return core.Errorf(core.IO, "cannot read the package: %w", err).WithHint("name a readable folder or .tgz file")
}

// readFolder takes what git tracks or would add as committed.
func readFolder(ctx context.Context, dir string, vars core.Vars) (*Package, error) {
	p, err := Installed(dir)
	if err != nil {
		return nil, err
	}
	committed, err := listFolder(ctx, p, vars)
	if err == nil {
		p.Kind, p.Committed = KindFolder, committed
		p.Files, err = packed(committed)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func listFolder(ctx context.Context, p *Package, vars core.Vars) (*fileSet, error) {
	names, err := tree.Open(p.Dir, vars).Files(ctx, ".")
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "node_modules/") }) // never packed, and often vast
	if len(names) > maxEntries {
		return nil, tooLarge()
	}
	files := newFileSet()
	for _, name := range names {
		info, err := p.root.Lstat(name)
		if err != nil || !info.Mode().IsRegular() { // packing drops links, and a deleted file will not be committed
			continue
		}
		if err := files.add(name, info.Size(), func() (io.ReadCloser, error) { return p.root.Open(name) }); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func packed(committed *fileSet) (*fileSet, error) {
	names, err := packlist.Files(committed)
	if err != nil {
		return nil, core.Errorf(core.IO, "cannot tell which files would be packed: %w", err).WithHint("make that file readable, and no larger than the limit")
	}
	files := newFileSet()
	for _, name := range names {
		file := committed.nodes[name]
		if err := files.add(name, file.size, file.open); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func tooLarge() error {
	return core.Errorf(core.TooLarge, "the package is past the limit of %d MiB or %s", maxBytes>>20, core.Counted(maxEntries, "file")).
		WithHint("name the plugin's own folder, or a package with less in it")
}
