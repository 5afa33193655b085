// Package host describes the dsh that a plugin is judged against, without running it. Start at Find and Fetch.
package host

import (
	"io/fs"
	"strings"
	"sync"

	"dshkit/core/doctor/semver"
)

// Name is dsh's own package.
const Name = "@deepseek-ai/dsh"

// Host is one version of dsh. The zero value is an unknown one. It is safe for concurrent use.
type Host struct {
	Version string // empty when unknown
	Source  string // flag, dir, path, home, fetched or none
	Dir     string // of dsh's own package

	packages provider // nil without an installation
	modules  moduleCache
	bundles  sync.Map // name to func() []*patch.Patch
}

type provider func(name string) (fs.FS, bool)

// Known reports whether there is a version to judge by.
func (h *Host) Known() bool { return h.Version != "" }

// Installed reports whether the host's files are at hand. If not, what Package lacks is unknown, not absent.
func (h *Host) Installed() bool { return h.packages != nil }

// Package gives the files of a package that the installation provides to plugins.
func (h *Host) Package(name string) (fs.FS, bool) {
	if !h.Installed() {
		return nil, false
	}
	return h.packages(name)
}

// Provides reports whether the installation has a package.
func (h *Host) Provides(name string) bool {
	_, found := h.Package(name)
	return found
}

// TracksVersion reports whether a package shares dsh's version, and so counts at the gate.
func TracksVersion(name string) bool { return name == Name || strings.HasPrefix(name, Name+"-") }

// Owns reports whether a package must exist only once, in the host.
func Owns(name string) bool { return TracksVersion(name) || name == "@deepseek-ai/cordis" }

// Rules are how a version treats plugins. An unknown version has the oldest.
type Rules struct {
	PeerGate         bool // dsh peers must admit the version; compatibility.json exempts
	EnginesGate      bool // engines.dsh, where present, decides in their place
	PatchList        bool // dsh.bundle.patch may be a list
	LoadFailureFatal bool // a plugin that fails to load stops the boot; else it is inactive
	BadBundleFatal   bool // an unreadable bundle stops the boot; else it is skipped
	DuplicateFatal   bool // a duplicate row id stops the boot; else it does, or the later row wins
}

// Rules gives those of h's version.
func (h *Host) Rules() Rules {
	return Rules{
		PeerGate:         h.since("0.1.7-rc.1"),
		EnginesGate:      h.since("0.2.1-alpha.4"),
		PatchList:        h.since("0.1.7-alpha.1"),
		LoadFailureFatal: !h.since("0.1.6-alpha.1"),
		BadBundleFatal:   !h.since("0.1.7-alpha.1"),
		DuplicateFatal:   !h.since("0.1.6-alpha.1"),
	}
}

func (h *Host) since(release string) bool { return semver.Compare(h.Version, release) >= 0 }
