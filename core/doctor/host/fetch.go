package host

import (
	"context"
	"io/fs"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/doctor/semver"
	"dshkit/core/doctor/source"
)

const (
	parallelFetches = 16
	maxPackages     = 2000
)

// Fetch reads a version of dsh from the registry: its own package, all that it needs of its own scope,
// and what those depend on directly. Any failure is an error, since a gap would pass for a removal.
func Fetch(ctx context.Context, registry *source.Registry, version string) (*Host, error) {
	fetched := &download{registry: registry, version: version, files: map[string]fs.FS{}}
	asked := map[string]bool{Name: true}
	for level := map[string]string{Name: version}; len(level) > 0; {
		needed, err := fetched.level(ctx, level)
		if err != nil {
			return nil, err
		}
		level = map[string]string{}
		for name, wanted := range needed {
			if !asked[name] {
				asked[name], level[name] = true, wanted
			}
		}
		if len(asked) > maxPackages {
			return nil, core.Errorf(core.TooLarge, "dsh %s needs more than %d packages", version, maxPackages).
				WithHint("install it, and pass --dsh-dir")
		}
	}
	packages := func(name string) (fs.FS, bool) { return fetched.files[name], fetched.files[name] != nil }
	return &Host{Version: version, Source: "fetched", packages: packages}, nil
}

type download struct {
	registry *source.Registry
	version  string
	mu       sync.Mutex
	files    map[string]fs.FS
}

// level fetches packages by name and range, and returns what they need.
func (d *download) level(ctx context.Context, ranges map[string]string) (map[string]string, error) {
	needed := map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for name, wanted := range ranges {
		if TracksVersion(name) {
			wanted = d.version
		}
		group.Go(func() error {
			pkg, err := d.registry.Package(ctx, name, wanted)
			if err != nil {
				return err
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			d.files[name] = pkg.Files
			if inScope(name) {
				addNeeds(needed, pkg.Files)
			}
			return nil
		})
	}
	return needed, group.Wait()
}

func inScope(name string) bool { return strings.HasPrefix(name, "@deepseek-ai/") }

func addNeeds(needed map[string]string, files fs.FS) {
	m := readManifest(files)
	for name, wanted := range m.Peers {
		if inScope(name) && !m.PeersMeta[name].Optional {
			needed[name] = wanted
		}
	}
	for name, wanted := range m.Dependencies {
		if inScope(name) || semver.ValidRange(wanted) {
			needed[name] = wanted
		}
	}
}
