package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"dshkit/core"
	"dshkit/core/proc"
)

// withCaches points build tools at the project's own cache. The user's caches
// stay read-only, because builds outside the sandbox trust what is in them.
func withCaches(env core.Vars, policy Policy) (core.Vars, error) {
	if err := os.MkdirAll(policy.Cache, core.PrivateDir); err != nil {
		return nil, fmt.Errorf("make the build cache: %w", err)
	}
	// Commands write here too, so a link of theirs must not lead our writes out.
	cache, err := os.OpenRoot(policy.Cache)
	if err != nil {
		return nil, fmt.Errorf("open the build cache: %w", err)
	}
	defer cache.Close()
	lendCargoHome(cache, cmp.Or(env.Get("CARGO_HOME"), filepath.Join(env.Get("HOME"), ".cargo")), policy.Workspace)

	in := func(name string) string { return filepath.Join(policy.Cache, name) }
	env = env.With(goVars(env, in("go"))...).Without(func(name string) bool { return strings.EqualFold(name, "npm_config_cache") })
	if target := env.Get("CARGO_TARGET_DIR"); filepath.IsAbs(target) && !within(target, policy.Workspace) {
		env = env.With("CARGO_TARGET_DIR=" + in("cargo-target"))
	}
	return env.With(
		"XDG_CACHE_HOME="+in("xdg"), "GOCACHE="+in("go-build"), "GOTMPDIR="+policy.Temp, "CARGO_HOME="+in("cargo"),
		"npm_config_cache="+in("npm"), "npm_config_update_notifier=false", "YARN_CACHE_FOLDER="+in("yarn"),
		"PIP_CACHE_DIR="+in("pip"), "UV_CACHE_DIR="+in("uv"), "CCACHE_DIR="+in("ccache"),
	), nil
}

// goVars gives Go a module cache of its own, which fills from the user's before it asks the network.
func goVars(env core.Vars, goPath string) []string {
	configDir := cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Get("HOME"), ".config"))
	if runtime.GOOS == "darwin" {
		configDir = filepath.Join(env.Get("HOME"), "Library", "Application Support")
	}
	files := readText(goDefaults(env)) + "\n" + readText(cmp.Or(env.Get("GOENV"), filepath.Join(configDir, "go", "env")))
	written := core.Vars(strings.Split(files, "\n"))
	setting := func(name, fallback string) string { return cmp.Or(env.Get(name), written.Get(name), fallback) }

	userPath := filepath.SplitList(setting("GOPATH", filepath.Join(env.Get("HOME"), "go")))[0]
	downloads := filepath.Join(setting("GOMODCACHE", filepath.Join(userPath, "pkg", "mod")), "cache", "download")
	vars := []string{
		"GOPATH=" + goPath, "GOMODCACHE=" + filepath.Join(goPath, "pkg", "mod"),
		"GOFLAGS=" + strings.TrimSpace("-modcacherw "+setting("GOFLAGS", "")), // so that the cache can be deleted
	}
	if filepath.IsAbs(downloads) && isDir(downloads) {
		local := strings.ReplaceAll((&url.URL{Scheme: "file", Path: downloads}).String(), ",", "%2C")
		if proxy := setting("GOPROXY", ""); proxy != "" && !urlWithPassword().MatchString(proxy) {
			vars = append(vars, "GOPROXY="+local+","+proxy)
		}
	}
	return vars
}

// goDefaults names the file in which Go's installation keeps its default settings.
func goDefaults(env core.Vars) string {
	program, err := proc.LookPath("go", env)
	if err != nil {
		return ""
	}
	return filepath.Join(cmp.Or(env.Get("GOROOT"), filepath.Dir(filepath.Dir(resolved(program)))), "go.env")
}

// lendCargoHome links the user's settings and downloaded crates into the cache.
// It is only a head start, so failures are left for cargo to make up.
func lendCargoHome(cache *os.Root, userHome, workspace string) {
	lend := func(path string) {
		name := filepath.Join("cargo", strings.TrimPrefix(path, userHome))
		if _, err := cache.Lstat(name); err != nil && exists(path) {
			_ = cache.MkdirAll(filepath.Dir(name), core.PrivateDir)
			_ = cache.Symlink(path, name)
		}
	}
	if !filepath.IsAbs(userHome) {
		return
	}
	// Cargo reads a .cargo above the workspace by itself, and would apply its lists twice.
	if filepath.Base(userHome) != ".cargo" || !within(workspace, filepath.Dir(userHome)) {
		lend(filepath.Join(userHome, "config.toml"))
		lend(filepath.Join(userHome, "config"))
	}
	if !exists(filepath.Join(workspace, "Cargo.toml")) {
		return
	}
	for _, part := range []string{"cache", "index"} {
		_ = filepath.WalkDir(filepath.Join(userHome, "registry", part), func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && isDotGit(entry.Name()) {
				return fs.SkipDir
			}
			if entry != nil && entry.Type().IsRegular() {
				lend(path)
			}
			return nil
		})
	}
}
