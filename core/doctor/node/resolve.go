package node

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strings"
)

// Mode is how a module is loaded, and the condition that selects it.
type Mode string

// Import takes a path as written; Require also tries extensions and folders.
const (
	Import  Mode = "import"
	Require Mode = "require"
)

// ErrNotExported is a subpath that `exports`, or a "#name" that `imports`, does not map.
var ErrNotExported = errors.New("not exported")

// MissingError is a path at which the package has no file.
type MissingError struct{ Path string }

func (e *MissingError) Error() string { return e.Path + " does not exist" }

// Export finds the file for a subpath such as "." or "./client".
func (p *Package) Export(subpath string, mode Mode) (string, error) {
	exports := p.manifest.Exports
	if !exports.present() {
		if subpath == "." {
			return p.folder(".", p.manifest)
		}
		return p.File("package.json", subpath, mode)
	}
	if len(exports.keys) == 0 || !strings.HasPrefix(exports.keys[0], ".") {
		exports = target{keys: []string{"."}, values: []target{exports}}
	}
	file := exports.lookup(subpath, mode)
	if !strings.HasPrefix(file, "./") {
		return "", ErrNotExported
	}
	return p.File("package.json", file, Import)
}

// File finds the file that a relative specifier names.
func (p *Package) File(from, specifier string, mode Mode) (string, error) {
	if mode == Import {
		if address, err := url.Parse(specifier); err == nil {
			specifier = address.Path
		}
		return p.first(path.Join(path.Dir(from), specifier))
	}
	name := path.Join(path.Dir(from), specifier)
	if file, err := p.first(name, name+".js", name+".json", name+".node"); err == nil && !strings.HasSuffix(specifier, "/") {
		return file, nil
	}
	inner, _ := readManifest(p.files, name) // most folders have none
	if file, err := p.folder(name, inner); err == nil {
		return file, nil
	}
	return "", &MissingError{name}
}

// Resolve finds what a specifier in the file from names: a file of this package, or else a specifier for
// another package or for Node to answer.
func (p *Package) Resolve(from, specifier string, mode Mode) (file, external string, err error) {
	if relative(specifier) {
		file, err = p.File(from, specifier, mode)
		return file, "", err
	}
	if strings.HasPrefix(specifier, "#") {
		if specifier = p.manifest.Imports.lookup(specifier, mode); specifier == "" {
			return "", "", ErrNotExported
		}
		if relative(specifier) {
			file, err = p.File("package.json", specifier, Import)
			return file, "", err
		}
	}
	// Without `exports` an installed package still finds itself, in the node_modules above it.
	if name, subpath := Split(specifier); name == p.manifest.Name.text && !Builtin(specifier) {
		file, err = p.Export(subpath, mode)
		return file, "", err
	}
	return "", specifier, nil
}

func (p *Package) folder(dir string, m manifest) (string, error) {
	var names []string
	if m.Main.text != "" {
		main := path.Join(dir, m.Main.text)
		names = []string{main, main + ".js", main + ".json", main + ".node", path.Join(main, "index.js"), path.Join(main, "index.json")}
	}
	return p.first(append(names, path.Join(dir, "index.js"), path.Join(dir, "index.json"), path.Join(dir, "index.node"))...)
}

func (p *Package) first(names ...string) (string, error) {
	for _, name := range names {
		if info, err := fs.Stat(p.files, name); err == nil && info.Mode().IsRegular() {
			return name, nil
		}
	}
	return "", &MissingError{names[0]}
}
