package tree

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
)

// config holds the settings of git that bear on which files are ignored.
type config struct {
	source    *source
	repo      Repo
	home      string
	filesRead int

	excludesFile string
	ignoreCase   bool
	sha256       bool
}

const (
	maxIncludeDepth = 10   // git's own limit, which ends a cycle of includes
	maxConfigFiles  = 1000 // a cycle that branches would still take for ever
)

func (r Repo) readConfig(from *source) config {
	vars := from.vars
	c := config{source: from, repo: r, home: cmp.Or(vars.Get("HOME"), vars.Get("USERPROFILE"))}
	c.read("/etc/gitconfig", 0)
	if xdg := cmp.Or(vars.Get("XDG_CONFIG_HOME"), c.path("", "~/.config")); xdg != "" {
		c.excludesFile = cmp.Or(c.excludesFile, filepath.Join(xdg, "git", "ignore"))
		c.read(filepath.Join(xdg, "git", "config"), 0)
	}
	c.read(c.path("", "~/.gitconfig"), 0)
	c.read(filepath.Join(r.CommonDir, "config"), 0)
	c.read(filepath.Join(r.GitDir, "config.worktree"), 0)
	return c
}

func (c *config) read(file string, depth int) {
	if c.filesRead++; depth > maxIncludeDepth || c.filesRead > maxConfigFiles {
		c.source.refuse(fmt.Errorf("%s is included more than %d deep, or among more than %d files", file, maxIncludeDepth, maxConfigFiles))
		return
	}
	text, _ := c.source.text(file)
	parsed := gitconfig.New()
	_ = gitconfig.NewDecoder(strings.NewReader(text)).Decode(parsed) // what precedes a fault still counts
	for _, section := range parsed.Sections {
		for _, option := range section.Options {
			switch value := option.Value; strings.ToLower(section.Name + "." + option.Key) {
			case "core.excludesfile":
				c.excludesFile = c.path(c.repo.Root, value)
			case "core.ignorecase":
				c.ignoreCase = slices.Contains([]string{"", "true", "yes", "on", "1"}, strings.ToLower(value))
			case "extensions.objectformat":
				c.sha256 = value == "sha256"
			case "include.path":
				c.read(c.path(filepath.Dir(file), value), depth+1)
			}
		}
		for _, conditional := range section.Subsections {
			if section.IsName("includeIf") && c.holds(conditional.Name, filepath.Dir(file)) {
				for _, included := range conditional.OptionAll("path") {
					c.read(c.path(filepath.Dir(file), included), depth+1)
				}
			}
		}
	}
}

// holds evaluates the gitdir conditions of includeIf, for a file in dir.
func (c *config) holds(condition, dir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if kind != "gitdir" && kind != "gitdir/i" {
		return false
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if strings.HasPrefix(pattern, "~/") || strings.HasPrefix(pattern, "./") || filepath.IsAbs(pattern) {
		pattern = filepath.ToSlash(Resolve(c.path(dir, pattern)))
	} else {
		pattern = "**/" + pattern
	}
	names := strings.FieldsFunc(filepath.ToSlash(c.repo.GitDir), func(r rune) bool { return r == '/' })
	rules := parseRules(pattern, 0, kind == "gitdir/i")
	return len(rules) == 1 && rules[0].matches(names, true)
}

// path expands the value of a setting. It gives "" if there is no such path.
func (c *config) path(dir, value string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		dir, value = c.home, rest
	}
	if dir == "" || value == "" {
		return ""
	}
	return relativeTo(dir, value)
}
