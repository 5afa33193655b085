package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

const (
	maxDeclarationSize = 4 << 20 // of a manifest or a patch
	byteOrderMark      = "\xef\xbb\xbf"
)

// readPlugin gathers what the checks share. What is wrong with it is theirs to report.
func readPlugin(pkg *source.Package, dsh *host.Host) *plugin {
	p := &plugin{Package: pkg, host: dsh}
	if p.readManifest(); !p.manifest.exists() {
		return p
	}
	p.name, p.version = p.manifest.get("name").text, p.manifest.get("version").text
	for _, named := range p.patchFields() {
		file, ok := inPackage(named.text)
		if !ok || !hasFile(p.Files, file) {
			continue
		}
		if data, err := readDeclaration(p.Files, file); err != nil {
			p.unreadable = append(p.unreadable, named.finding(Skip, "cannot read the patch: "+err.Error(), ""))
		} else {
			p.patches = append(p.patches, patchFile{path: file, data: data})
		}
	}
	p.entries = p.entryPoints()
	return p
}

func (p *plugin) readManifest() {
	refuse := func(at field, message, fix string) {
		p.unreadable = append(p.unreadable, at.finding(Danger, message, fix))
	}
	data, err := readDeclaration(p.Files, manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		refuse(field{}, "there is no package.json at the root", "name the folder or package that holds the plugin's own package.json")
		return
	} else if err != nil {
		refuse(field{}, "cannot read the manifest: "+err.Error(), "make package.json an ordinary, readable file")
		return
	}
	data, marked := bytes.CutPrefix(data, []byte(byteOrderMark))
	if marked {
		refuse(field{line: 1}, "it starts with a byte order mark, which dsh cannot parse", "save it as UTF-8 without BOM")
	}
	if manifest, err := parseManifest(data); err != nil {
		refuse(manifest, "dsh cannot parse it: "+err.Error(), "make it one JSON object in UTF-8, with no comments or trailing commas")
	} else {
		p.manifest = manifest
	}
}

func readDeclaration(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDeclarationSize+1))
	if len(data) > maxDeclarationSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxDeclarationSize>>20)
	}
	return data, err
}

// patchFields gives the paths in dsh.bundle.patch, which is one or a list.
func (p *plugin) patchFields() []field {
	declared := p.manifest.get("dsh", "bundle", "patch")
	if declared.isList() || !declared.exists() {
		return declared.children
	}
	return []field{declared}
}

// inPackage cleans a path from a manifest. It fails for one that leaves the package on any system.
func inPackage(written string) (name string, ok bool) {
	name = path.Clean(written)
	hasDrive := len(name) > 1 && name[1] == ':'
	return name, written != "" && !hasDrive && fs.ValidPath(name) && fs.ValidPath(path.Clean(strings.ReplaceAll(name, `\`, "/")))
}

func hasFile(files fs.FS, name string) bool {
	info, err := fs.Stat(files, name)
	return err == nil && info.Mode().IsRegular()
}
