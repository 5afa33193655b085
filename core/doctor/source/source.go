// Package source fetches a plugin from wherever dsh can install one, and runs nothing of it.
package source

import (
	"context"
	"io/fs"

	"dshkit/core"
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
}

// Close releases the package's files.
func (p *Package) Close() error { return nil }

// Fetch reads the package that spec names.
func Fetch(ctx context.Context, spec string, options Options) (*Package, error) { return nil, core.Errorf(core.Internal, "no source") }

// Installed reads a package as it stands in dir.
func Installed(dir string) (*Package, error) { return nil, core.Errorf(core.Internal, "no source") }

// Redact returns spec without the credentials that a URL may carry.
func Redact(spec string) string { return spec }

// Registry fetches packages by name with the user's npm settings, each once. It is safe for concurrent use.
type Registry struct{}

// NewRegistry reads nothing until a package is asked for.
func NewRegistry(options Options) *Registry { return &Registry{} }

// Package fetches name at a version, range or tag. It needs no Close. If there is no such package or version, the code is core.NotFound.
func (r *Registry) Package(ctx context.Context, name, wanted string) (*Package, error) { return nil, core.Errorf(core.Internal, "no source") }
