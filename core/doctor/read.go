package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"dshkit/core"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/patch"
	"dshkit/core/doctor/source"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	maxPatches    = 100
)

// readPlugin gathers what the checks share. What is wrong with it is theirs to report.
func readPlugin(pkg *source.Package, dsh *host.Host) *plugin {
	p := &plugin{Package: pkg, host: dsh}
	if p.readManifest(); !p.manifest.exists() {
		return p
	}
	p.name, p.version = p.manifest.get("name").text, p.manifest.get("version").text
	for i, named := range p.patchFields() {
		if i == maxPatches {
			p.unparsed = append(p.unparsed, named.finding(Skip, fmt.Sprintf("patches past the limit of %d were not read", maxPatches), "join them into fewer files"))
			break
		}
		if file, ok := inPackage(named.text); ok {
			p.readPatch(file)
		}
	}
	p.entries = p.entryPoints()
	return p
}

func (p *plugin) readManifest() {
	refuse := func(at field, message, fix string) {
		p.unreadable = append(p.unreadable, at.finding(Danger, message, fix))
	}
	data, err := core.ReadFound(p.Files, manifestFile, core.MaxSettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		refuse(field{}, "there is no package.json at the root", "name the folder or package that holds the plugin's own package.json")
		return
	} else if err != nil {
		refuse(field{}, "cannot read the manifest: "+err.Error(), "make package.json a small, readable file")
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

func (p *plugin) readPatch(file string) {
	data, err := core.ReadFound(p.Files, file, core.MaxSettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		p.unparsed = append(p.unparsed, Finding{Status: Skip, Message: "the patch " + file + " would not be installed, so it was not read"})
	} else if err != nil {
		p.unparsed = append(p.unparsed, unreadFile(file, err))
	} else if parsed, err := patch.Parse(p.name, file, data); err != nil {
		p.unparsed = append(p.unparsed, unparsedPatch(file, err, p.host.Rules().BadBundleFatal))
	} else {
		p.patches = append(p.patches, parsed)
	}
}

func unreadFile(file string, err error) Finding {
	return Finding{Status: Skip, File: file, Message: "it was not read: " + err.Error(), Fix: "make it a small, readable file"}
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
