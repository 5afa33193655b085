package host

import (
	"bytes"
	"sync"

	"dshkit/core"
	"dshkit/core/doctor/node"
	"dshkit/core/doctor/script"
)

type moduleCache struct {
	once     sync.Once
	library  *node.Library
	services sync.Map // name to bool
}

// Modules reads the installation's packages, each file once for all plugins.
func (h *Host) Modules() *node.Library {
	h.modules.once.Do(func() { h.modules.library = node.NewLibrary(h.Package) })
	return h.modules.library
}

// NamesService reports whether the module of any built-in row spells out a service's name, as one that provides or
// injects it does. Parsing them all would be exact, but takes many times as long as a whole check.
func (h *Host) NamesService(service string) (named, known bool) {
	layers, complete := h.Layers(Base, Web, Headless)
	if !complete {
		return false, false
	}
	if found, ok := h.modules.services.Load(service); ok {
		return found == true, true
	}
	for _, layer := range layers {
		for _, row := range layer.Inserted() {
			named = named || h.spells(row.Name, service)
		}
	}
	h.modules.services.Store(service, named)
	return named, true
}

func (h *Host) spells(specifier, word string) bool {
	name, subpath := node.Split(specifier)
	pkg, err := h.Modules().Package(name)
	if err != nil {
		return false
	}
	file, err := pkg.Export(subpath, node.Import)
	if err != nil {
		return false
	}
	files, _ := h.Package(name)
	text, err := core.ReadFound(files, file, script.MaxBytes)
	return err == nil && (bytes.Contains(text, []byte(`"`+word+`"`)) || bytes.Contains(text, []byte(`'`+word+`'`)))
}
