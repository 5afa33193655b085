package doctor

import (
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/patch"
	"dshkit/core/doctor/source"
)

// A plugin is what every check reads. One goroutine runs its checks, in order.
type plugin struct {
	*source.Package
	name, version string
	manifest      field // its package.json
	host          *host.Host
	patches       []*patch.Patch // those that parse, in the manifest's order
	unparsed      []Finding      // one for each other patch
	entries       []entryPoint   // whether or not they arrive; artifacts reports those that do not
	unreadable    []Finding      // what kept the manifest from being read
	graph         *importGraph   // nil until a check asks for it
}

// A check returns its findings: none if all is well, and one of status Skip for what it
// could not tell. They are named checkPatch, checkImports and so on, after their ids.
type check func(*plugin) []Finding

// An entryPoint is a file of the plugin that dsh loads.
type entryPoint struct {
	role    role
	subpath string // such as "." or "./client"
	path    string // from the package's root; empty if the subpath is not exported
	line    int    // in the manifest
	outside string // the path as written, if it leaves the package; path is then empty
}

type role string

const (
	roleRoot   role = "root"   // the package itself
	roleRow    role = "row"    // a subpath that an inserted row names
	roleClient role = "client" // the half that runs in the browser
)
