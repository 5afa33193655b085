package host

import (
	"io/fs"
	"path"
	"sync"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/doctor/patch"
)

// The bundles that dsh's profiles start from.
const (
	Base     = Name + "-base"
	Web      = Name + "-web-app"
	Headless = Name + "-headless"
)

// Layers gives the patches of built-in bundles, in order.
// If they cannot all be read, complete is false and one patch stands in, with the ids known for this version.
func (h *Host) Layers(bundles ...string) (layers []*patch.Patch, complete bool) {
	for _, name := range bundles {
		patches := h.Bundle(name)
		if patches == nil {
			return []*patch.Patch{h.knownRows()}, false
		}
		layers = append(layers, patches...)
	}
	return layers, true
}

func (h *Host) knownRows() *patch.Patch {
	known := &patch.Patch{Owner: Name, Entries: []patch.Entry{{Inserts: true}}}
	for _, row := range releases().Rows {
		if h.since(row.Since) {
			known.Entries[0].Insert = append(known.Entries[0].Insert, patch.Row{ID: row.ID, Patch: known})
		}
	}
	return known
}

// Bundle gives the patches of a built-in bundle, or nil if there is no such bundle to read.
func (h *Host) Bundle(name string) []*patch.Patch {
	files, found := h.Package(name)
	if !found {
		return nil
	}
	read, _ := h.bundles.LoadOrStore(name, sync.OnceValue(func() []*patch.Patch { return readBundle(name, files) }))
	return read.(func() []*patch.Patch)()
}

func readBundle(name string, files fs.FS) (patches []*patch.Patch) {
	paths := []string{""}
	if declared := readManifest(files).Dsh.Bundle.Patch; json.Unmarshal(declared, &paths[0]) != nil && json.Unmarshal(declared, &paths) != nil {
		return nil
	}
	for _, file := range paths {
		data, err := core.ReadFound(files, path.Clean(file), core.MaxSettingsFile)
		if err != nil {
			return nil
		}
		parsed, err := patch.Parse(name, path.Clean(file), data)
		if err != nil {
			return nil
		}
		patches = append(patches, parsed)
	}
	return patches
}
