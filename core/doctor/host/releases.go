package host

import (
	_ "embed" // for releases.json
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"dshkit/core/doctor/node"
)

//go:embed releases.json
var releasesJSON []byte

// Release is a version of dsh and its day.
type Release struct {
	Version string `json:"version"`
	Date    string `json:"date"`
}

// Removal is something that a release took away: a package, one of its exports, a subpath of every package, or a service.
type Removal struct {
	Since   string `json:"since"`
	Package string `json:"package"`
	Export  string `json:"export"`
	Subpath string `json:"subpath"`
	Service string `json:"service"`
	Instead string `json:"instead"` // may be empty
}

type history struct {
	Reaches    Release   `json:"reaches"`
	Unbootable []string  `json:"unbootable"`
	Removed    []Removal `json:"removed"`
	Rows       []struct {
		Since string `json:"since"`
		ID    string `json:"id"`
	} `json:"rows"`
}

var releases = sync.OnceValue(func() (known history) {
	if err := json.Unmarshal(releasesJSON, &known, json.RejectUnknownMembers(true)); err != nil {
		panic(err)
	}
	return known
})

// Newest is the last release that the built-in data covers.
func Newest() Release { return releases().Reaches }

// BeyondData reports whether h is newer than Newest.
func (h *Host) BeyondData() bool { return h.Version != Newest().Version && h.since(Newest().Version) }

// Unbootable reports whether this release is known not to start at all.
func (h *Host) Unbootable() bool { return slices.Contains(releases().Unbootable, h.Version) }

// Removed finds the known removal of a package or subpath, such as "@deepseek-ai/dsh-llm/invariant".
func (h *Host) Removed(specifier string) (Removal, bool) {
	name, subpath := node.Split(specifier)
	return h.removal(func(r Removal) bool {
		return r.Package == name && r.Export == "" || r.Subpath != "" && "./"+r.Subpath == subpath && TracksVersion(name)
	})
}

// RemovedExport finds the known removal of a name from a package's main entry.
func (h *Host) RemovedExport(pkg, name string) (Removal, bool) {
	return h.removal(func(r Removal) bool { return r.Export != "" && r.Package == pkg && r.Export == name })
}

// RemovedService finds the known removal of a service.
func (h *Host) RemovedService(name string) (Removal, bool) {
	return h.removal(func(r Removal) bool { return r.Service != "" && r.Service == name })
}

func (h *Host) removal(matches func(Removal) bool) (Removal, bool) {
	for _, r := range releases().Removed {
		if matches(r) && h.since(r.Since) {
			return r, true
		}
	}
	return Removal{}, false
}
