package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/charlievieth/fastwalk"

	"dshkit/core"
	"dshkit/core/proc"
)

// protectGit finds every repository in or above the writable folders, and
// protects whatever can make git start a program there.
func (l *layout) protectGit(vars core.Vars) error {
	if len(l.roots) == 0 {
		return nil
	}
	userHooks, err := l.protectConfigs(userConfigs(vars), vars)
	if err != nil {
		return err
	}
	dotGits := l.findDotGits()
	for _, root := range l.roots {
		for _, dir := range lineage(root)[1:] {
			dotGits = append(dotGits, filepath.Join(dir, ".git"))
		}
	}
	for _, dotGit := range slices.DeleteFunc(dotGits, func(path string) bool { return !exists(path) }) {
		hooks, err := l.protectRepository(dotGit, vars)
		if err != nil {
			return err
		}
		for _, dir := range slices.Concat(userHooks, hooks) {
			l.protectHooks(from(filepath.Dir(dotGit), dir))
		}
	}
	for _, dir := range userHooks {
		l.protectHooks(from(l.workspace, dir))
	}
	return nil
}

// protectRepository returns the values of core.hooksPath.
func (l *layout) protectRepository(dotGit string, vars core.Vars) (hooks []string, err error) {
	if info, err := os.Lstat(dotGit); err == nil && !info.IsDir() {
		l.protect(dotGit)
	}
	var configs []string
	for _, dir := range gitDirsOf(dotGit) {
		l.gitDirs[dir] = true
		if l.exposed(dir) && dir != l.ownGitDir {
			l.add(dir, gitOwned)
		}
		configs = append(configs, filepath.Join(dir, "config"), filepath.Join(dir, "config.worktree"))
		l.protect(filepath.Join(dir, "commondir"))
		l.protect(filepath.Join(dir, "info", "attributes"))
		l.protectHooks(filepath.Join(dir, "hooks"))
	}
	return l.protectConfigs(configs, vars)
}

// protect covers a path whether or not it exists, and the links that lead to it.
func (l *layout) protect(path string) {
	target, links, _ := resolve(path)
	l.watch(links...)
	if !l.exposed(target) || l.gitDirs[target] || isDir(target) && isDotGit(filepath.Base(path)) {
		return
	}
	l.watch(target)
	if l.ruleFor(target).Access != gitOwned {
		l.add(target, gitOwned)
	}
}

func (l *layout) protectHooks(dir string) {
	if filepath.Base(dir) == "_" { // husky's hooks only run the scripts in the folder above
		dir = filepath.Dir(dir)
	}
	l.protect(dir)
	for _, hook := range children(resolved(dir)) {
		if resolved(hook) != hook {
			l.protect(hook)
		}
	}
}

// protectConfigs also protects the files that these include, under any condition,
// and returns the values of core.hooksPath.
func (l *layout) protectConfigs(files []string, vars core.Vars) (hooks []string, err error) {
	for seen := map[string]bool{}; len(files) > 0; files = files[1:] {
		file := files[0]
		l.protect(file)
		text := strings.ToLower(readText(file))
		if seen[resolved(file)] || !strings.Contains(text, "include") && !strings.Contains(text, "hookspath") {
			continue
		}
		seen[resolved(file)] = true
		settings, err := readConfig(file, vars)
		if err != nil && !errors.Is(err, exec.ErrNotFound) {
			return nil, err
		}
		for _, s := range settings {
			path := s.value
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = filepath.Join(vars.Get("HOME"), rest)
			}
			switch {
			case path == "":
			case s.key == "core.hookspath":
				hooks = append(hooks, path)
			case strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path"):
				files = append(files, from(filepath.Dir(file), path))
			}
		}
	}
	return hooks, nil
}

func userConfigs(vars core.Vars) []string {
	home := vars.Get("HOME")
	files := []string{
		"/etc/gitconfig", vars.Get("GIT_CONFIG_SYSTEM"), vars.Get("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"),
		filepath.Join(cmp.Or(vars.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"),
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}

type setting struct{ key, value string }

// readConfig asks git itself, since another parser could be made to miss a key.
func readConfig(file string, vars core.Vars) (settings []setting, err error) {
	var listing, complaint strings.Builder
	exit, err := proc.Run(context.Background(), proc.Command{
		Args: []string{"git", "config", "--file", file, "--no-includes", "--null", "--list"},
		Dir:  separator, Env: core.Vars{"PATH=" + vars.Get("PATH")}, Stdout: &listing, Stderr: &complaint,
	})
	if err != nil {
		return nil, err
	}
	if exit.Code != 0 {
		return nil, fmt.Errorf("cannot tell which hooks %s names: %s", file, strings.TrimSpace(complaint.String()))
	}
	for entry := range strings.SplitSeq(listing.String(), "\x00") {
		if key, value, _ := strings.Cut(entry, "\n"); key != "" {
			settings = append(settings, setting{key, value})
		}
	}
	return settings, nil
}

// findDotGits walks the writable folders for entries named .git.
func (l *layout) findDotGits() (found []string) {
	var mu sync.Mutex
	for _, root := range l.roots {
		_ = fastwalk.Walk(nil, root, func(path string, entry fs.DirEntry, _ error) error {
			if entry == nil {
				return nil
			}
			dotGit := isDotGit(entry.Name())
			if dotGit {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, path)
			}
			// Home is not writable, and Temp and other roots are not this walk's business.
			access, ruled := l.rules[path]
			if entry.IsDir() && (dotGit || ruled && path != root && access != gitOwned || path == "/proc" || path == "/sys") {
				return fs.SkipDir
			}
			return nil
		})
	}
	slices.Sort(found)
	return found
}

// gitDirsOf lists the git directories that a .git entry leads to: its own, the
// common one, and those of submodules and linked worktrees.
func gitDirsOf(dotGit string) (dirs []string) {
	first := dotGit
	if target, ok := strings.CutPrefix(readText(dotGit), "gitdir:"); ok {
		first = from(filepath.Dir(dotGit), strings.TrimSpace(target))
	}
	for queue := []string{first}; len(queue) > 0; queue = queue[1:] {
		dir := resolved(queue[0])
		if slices.Contains(dirs, dir) || !isDir(dir) {
			continue
		}
		// A pointer can lead anywhere, and only a real git directory is ours to touch.
		if !exists(filepath.Join(dir, "HEAD")) && !isDir(filepath.Join(dir, "objects")) && !isDotGit(filepath.Base(dir)) {
			continue
		}
		dirs = append(dirs, dir)
		if common := strings.TrimSpace(readText(filepath.Join(dir, "commondir"))); common != "" {
			queue = append(queue, from(dir, common))
		}
		queue = slices.Concat(queue, children(filepath.Join(dir, "worktrees")), moduleDirs(filepath.Join(dir, "modules")))
	}
	return dirs
}

// moduleDirs looks deep, because a submodule's name may have slashes.
func moduleDirs(modules string) (dirs []string) {
	_ = filepath.WalkDir(modules, func(path string, _ fs.DirEntry, _ error) error {
		if isDir(path) && exists(filepath.Join(path, "HEAD")) {
			dirs = append(dirs, path)
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}

// readText is "" for anything but a regular file of a sane size: reading a FIFO would hang.
func readText(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxWatchedSize {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}
