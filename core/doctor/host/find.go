package host

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/doctor/semver"
)

// Options say which dsh is meant. With neither Version nor Dir it is this machine's.
type Options struct {
	Version string // --dsh-version
	Dir     string // --dsh-dir, absolute: dsh's package, or a folder with it in node_modules
	Home    string // dsh's home
	Vars    core.Vars
}

// Find returns the host. If this machine has none, that is an unknown Host and no error.
func Find(opts Options) (*Host, error) {
	if opts.Dir != "" {
		if h := open("dir", opts.Dir, filepath.Join(opts.Dir, "node_modules", Name), filepath.Join(opts.Dir, Name)); h != nil {
			return h, nil
		}
		return nil, core.Errorf(core.NotFound, "no dsh is installed in %s", opts.Dir).
			WithHint("name the folder that holds node_modules/%s, or pass --dsh-version", Name)
	}
	if opts.Version == "" {
		return local(opts), nil
	}
	version := strings.TrimPrefix(opts.Version, "v")
	if !semver.Valid(version) {
		return nil, core.Errorf(core.Usage, "%q is not a version of dsh", opts.Version).
			WithHint("give an exact one, such as --dsh-version %s", Newest().Version)
	}
	h := local(opts)
	if h.Version != version {
		h = &Host{Version: version}
	}
	h.Source = "flag"
	return h, nil
}

func local(opts Options) *Host {
	for _, dir := range filepath.SplitList(opts.Vars.Get("PATH")) {
		for _, name := range []string{"dsh", "dsh.cmd"} {
			if h := open("path", rootsOf(filepath.Join(dir, name))...); h != nil {
				return h
			}
		}
	}
	if opts.Home != "" {
		if h := open("home", filepath.Join(opts.Home, "profiles", "node_modules", Name)); h != nil {
			return h
		}
	}
	return &Host{Source: "none"}
}

var shimTarget = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$basedir\w*|%~?dp0%?)/?([^"\n]*?@deepseek-ai/dsh)/lib/bin\.js`)
})

// rootsOf lists where the package behind a link or a shim script may be.
func rootsOf(command string) []string {
	target, err := filepath.EvalSymlinks(command)
	if err != nil || !filepath.IsAbs(target) {
		return nil
	}
	roots := []string{filepath.Dir(filepath.Dir(target))}
	file, err := os.Open(target)
	if err != nil {
		return roots
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	if match := shimTarget().FindStringSubmatch(strings.ReplaceAll(string(head), `\`, "/")); match != nil {
		roots = append(roots, filepath.Join(filepath.Dir(target), match[1]))
	}
	return roots
}

type manifest struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Dependencies map[string]string `json:"dependencies"`
	Peers        map[string]string `json:"peerDependencies"`
	PeersMeta    map[string]struct {
		Optional bool `json:"optional"`
	} `json:"peerDependenciesMeta"`
	Dsh struct {
		Bundle struct {
			Patch jsontext.Value `json:"patch"` // a path or a list of them
		} `json:"bundle"`
	} `json:"dsh"`
}

// readManifest gives what can be read: a package with a broken manifest is still there.
func readManifest(files fs.FS) (m manifest) {
	if data, err := core.ReadFound(files, "package.json", core.MaxSettingsFile); err == nil {
		_ = json.Unmarshal(data, &m, core.LenientJSON())
	}
	return m
}

// open takes the first of the folders that is dsh's package.
func open(source string, folders ...string) *Host {
	for _, folder := range folders {
		root, err := filepath.EvalSymlinks(folder)
		if err != nil {
			continue
		}
		if m := readManifest(os.DirFS(root)); m.Name == Name && m.Version != "" {
			return &Host{Version: m.Version, Source: source, Dir: root, packages: installedAt(root)}
		}
	}
	return nil
}

func installedAt(root string) provider {
	return (&closure{found: map[string]string{Name: root}, queue: []string{root}}).files
}

// A closure finds what dsh depends on as dsh does: breadth first, and the first hit wins.
// It goes only as far as it is asked to, since the whole is hundreds of manifests.
type closure struct {
	mu    sync.Mutex
	found map[string]string // the folder of each name
	queue []string          // folders whose manifests are unread
}

func (c *closure) files(name string) (fs.FS, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; c.found[name] == ""; c.queue = c.queue[1:] {
		if len(c.queue) == 0 {
			return nil, false
		}
		c.addNeedsOf(c.queue[0])
	}
	return os.DirFS(c.found[name]), true
}

func (c *closure) addNeedsOf(folder string) {
	m := readManifest(os.DirFS(folder))
	for _, name := range append(slices.Sorted(maps.Keys(m.Dependencies)), slices.Sorted(maps.Keys(m.Peers))...) {
		if c.found[name] != "" {
			continue
		}
		if dir := lookUp(folder, name); dir != "" {
			c.found[name], c.queue = dir, append(c.queue, dir)
		}
	}
}

func lookUp(from, name string) string {
	for last := ""; from != last && filepath.IsLocal(name); last, from = from, filepath.Dir(from) {
		dir := filepath.Join(from, "node_modules", name)
		if _, err := os.Stat(dir); err == nil {
			dir, _ = filepath.EvalSymlinks(dir)
			return dir
		}
	}
	return ""
}
