package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
)

// inertKeys are those that `git init`, `git clone` and a first commit need. None names a program.
var inertKeys = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|worktree|autocrlf|sparsecheckout(cone)?)` +
		`|extensions\.(objectformat|refstorage|worktreeconfig)|user\.(name|email)|remote\..+\.(url|fetch|tagopt|mirror|promisor|partialclonefilter)` +
		`|branch\..+\.(remote|merge)|submodule\.(.+\.)?(url|active))$`)
})

// disarm takes the hooks and the live settings out of a repository that appeared
// during the run. Its history stays, and so do copies of the user's own hooks and settings.
func (g *guard) disarm(dotGit string, log *ledger) {
	for _, dir := range gitDirsOf(dotGit) {
		if g.layout.gitDirs[dir] || !g.layout.exposed(dir) && g.layout.ruleFor(dir).Access != writable {
			continue
		}
		hooksDir := filepath.Join(dir, "hooks")
		unlock(dir)
		unlock(hooksDir)
		hooks := children(hooksDir)
		if resolved(hooksDir) != hooksDir {
			hooks = []string{hooksDir} // the link, not what it leads to
		}
		for _, hook := range hooks {
			if !strings.HasSuffix(hook, ".sample") && !g.isUsers(hook) {
				kept, err := g.setAside(hook)
				log.add(hook, kept, err)
			}
		}
		g.disarmConfig(filepath.Join(dir, "config"), log)
		g.disarmConfig(filepath.Join(dir, "config.worktree"), log)
	}
}

func (g *guard) isUsers(file string) bool {
	text := readText(file)
	return text != "" && g.trusted[text]
}

func (g *guard) disarmConfig(file string, log *ledger) {
	if !exists(file) || g.isUsers(file) {
		return
	}
	var settings []setting
	err := os.ErrInvalid // not a file that can be read
	if readText(file) != "" {
		settings, err = readConfig(file, g.vars)
	}
	inert := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return !inertKeys().MatchString(s.key) })
	if err == nil && len(inert) == len(settings) {
		return
	}
	kept, err := g.setAside(file)
	if err == nil && len(inert) > 0 {
		err = core.WriteFile(file, 0o644, formatConfig(inert))
	}
	log.add(file, kept, err)
}

func formatConfig(settings []setting) (text []byte) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, s := range settings {
		dot := strings.LastIndexByte(s.key, '.')
		section := s.key[:dot]
		if name, subsection, ok := strings.Cut(section, "."); ok {
			section = name + ` "` + escape(subsection) + `"`
		}
		text = fmt.Appendf(text, "[%s]\n\t%s = \"%s\"\n", section, s.key[dot+1:], escape(s.value))
	}
	return text
}
