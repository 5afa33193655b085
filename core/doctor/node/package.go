// Package node finds modules as Node does, and reads their export names, over file systems and without running them.
// Start at Package.Resolve.
package node

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/doctor/script"
)

// ErrTypeScript is a file that is not read, as it is not JavaScript.
var ErrTypeScript = errors.New("it is TypeScript")

// Package is the files of one npm package. It is safe for concurrent use.
type Package struct {
	files    fs.FS
	manifest manifest
	scripts  memo[*script.File]
	exports  memo[exportList]
}

type manifest struct {
	Name    target `json:"name"`
	Type    target `json:"type"`
	Main    target `json:"main"`
	Exports target `json:"exports"`
	Imports target `json:"imports"`
}

// Open reads the package.json at the root of files.
func Open(files fs.FS) (*Package, error) {
	m, err := readManifest(files, ".")
	if err != nil {
		return nil, err
	}
	return &Package{files: files, manifest: m}, nil
}

func readManifest(files fs.FS, dir string) (manifest, error) {
	var m manifest
	data, err := core.ReadFound(files, path.Join(dir, "package.json"), core.MaxSettingsFile)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal([]byte(core.DecodeText(data)), &m, core.LenientJSON()); err != nil {
		return m, fmt.Errorf("package.json: %w", err)
	}
	return m, nil
}

// Script parses a file of the package, once however often it is asked for.
func (p *Package) Script(file string) (*script.File, error) {
	return p.scripts.get(file, func() (*script.File, error) {
		if IsTypeScript(file) {
			return nil, ErrTypeScript
		}
		text, err := core.ReadFound(p.files, file, script.MaxBytes)
		if err != nil {
			return nil, err
		}
		return script.Parse(text)
	})
}

// Format is the kind of module that Node takes a script for. If it is empty, Node goes by the syntax.
type Format string

// The formats, as "type" names them.
const (
	ESModule Format = "module"
	CommonJS Format = "commonjs"
)

// Format goes by a file's extension, and then by the nearest package.json.
func (p *Package) Format(file string) Format {
	switch path.Ext(file) {
	case ".mjs":
		return ESModule
	case ".cjs":
		return CommonJS
	}
	for dir := path.Dir(file); dir != path.Dir(dir); dir = path.Dir(dir) {
		if m, err := readManifest(p.files, dir); err == nil {
			return Format(m.Type.text)
		}
	}
	return Format(p.manifest.Type.text)
}

// IsScript reports whether Node reads the file as JavaScript.
func IsScript(file string) bool {
	switch path.Ext(file) {
	case ".js", ".mjs", ".cjs", "":
		return true
	}
	return false
}

// IsTypeScript reports whether the file is source that Node refuses to run from node_modules.
func IsTypeScript(file string) bool {
	switch path.Ext(file) {
	case ".ts", ".mts", ".cts", ".tsx":
		return true
	}
	return false
}

// Split cuts "@scope/name/sub" into "@scope/name" and "./sub". The subpath of a bare name is ".".
func Split(specifier string) (name, subpath string) {
	name, rest, found := strings.Cut(specifier, "/")
	if found && strings.HasPrefix(name, "@") {
		var second string
		second, rest, found = strings.Cut(rest, "/")
		name += "/" + second
	}
	if !found {
		return name, "."
	}
	return name, "./" + rest
}

// relative reports whether a specifier is a path from the importing file.
func relative(specifier string) bool {
	first, _, _ := strings.Cut(specifier, "/")
	return first == "." || first == ".."
}

// memo computes each key's value once, and different keys in parallel.
type memo[T any] struct{ entries sync.Map }

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	entry, _ := m.entries.LoadOrStore(key, sync.OnceValues(compute))
	once, _ := entry.(func() (T, error))
	return once()
}
