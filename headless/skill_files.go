package headless

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"gopkg.in/yaml.v3"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/headless/userfile"
)

const (
	maxSkillFile = 256 << 10
	maxSkills    = 1000
)

var kebabCase = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`) })

// skill is a set of instructions that the model gets only when they are called for.
type skill struct {
	Name          string `yaml:"name"`
	Description   string `yaml:"description"`
	WhenToUse     string `yaml:"whenToUse"`
	UserOnly      bool   `yaml:"disable-model-invocation"`
	UserInvocable bool   `yaml:"user-invocable"`

	Others map[string]yaml.Node `yaml:",inline"` // the keys of other programs, and slips

	file, body string
}

// skillFolder is a place that holds skills.
type skillFolder struct {
	fsys  fs.FS
	dir   string // within fsys
	shown string // as a tool would be given it
}

// skillFolders are in dsh's order of rank.
func skillFolders(files agent.Files) (folders []skillFolder) {
	if files.Project != nil {
		for _, dir := range []string{".dsh/skills", ".agents/skills"} {
			fromWorkspace, _ := filepath.Rel(files.Dir, dir) // both are local to the project
			folders = append(folders, skillFolder{files.Project, dir, filepath.ToSlash(fromWorkspace)})
		}
	}
	if !files.Shared {
		for _, dir := range files.SkillDirs {
			folders = append(folders, skillFolder{os.DirFS(dir), ".", filepath.ToSlash(dir)})
		}
	}
	return folders
}

// findSkills returns the highest in rank of each name, sorted by name.
func findSkills(task agent.Task) (found skills) {
	skipped := func(file string, err error) {
		// The first agent has said it for all.
		if task.Lane == "" && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			task.Emit(agent.Warned{Message: fmt.Sprintf("%s was skipped: %v", file, err)})
		}
	}
	for _, folder := range skillFolders(task.Files) {
		entries, err := fs.ReadDir(folder.fsys, folder.dir)
		if err != nil {
			skipped(folder.shown, err)
		}
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasPrefix(name, ".") {
				continue
			}
			if entry.IsDir() || path.Ext(name) != ".md" {
				name = path.Join(name, "SKILL.md")
			}
			if len(found) == maxSkills {
				skipped("the rest of "+folder.shown, fmt.Errorf("there are more than %d skills", maxSkills))
				break
			}
			if s, err := folder.read(name); err != nil {
				skipped(path.Join(folder.shown, name), err)
			} else if found.named(s.Name) == nil {
				found = append(found, s)
			}
		}
	}
	slices.SortFunc(found, func(a, b skill) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

func (f skillFolder) read(name string) (skill, error) {
	s := skill{file: path.Join(f.shown, name), UserInvocable: true}
	data, err := userfile.Read(f.fsys, path.Join(f.dir, name), maxSkillFile)
	if err != nil {
		return s, err
	}
	lines := strings.Split(core.DecodeText(data), "\n")
	isFence := func(line string) bool { return strings.TrimRight(line, " \t") == "---" }
	start := max(0, slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" }))
	end := start + 1 + slices.IndexFunc(lines[start+1:], isFence)
	if !isFence(lines[start]) || end == start {
		return s, errors.New("it does not begin with front matter between two lines of ---")
	}
	s.body = strings.TrimSpace(strings.Join(lines[end+1:], "\n"))
	frontMatter := strings.Join(lines[:end], "\n")
	if err := yaml.Unmarshal([]byte(frontMatter), &s); err != nil {
		line, cause := core.YAMLFault(frontMatter, err)
		return s, fmt.Errorf("line %d: its front matter is not valid: %s", line, cause)
	}
	return s, s.check()
}

func (s skill) check() error {
	for _, key := range slices.Sorted(maps.Keys(s.Others)) {
		if meant := userfile.Misspelt(key, "name", "description", "disable-model-invocation", "user-invocable"); meant != "" {
			return fmt.Errorf("line %d: there is no key %q; did you mean %s?", s.Others[key].Line, key, meant)
		}
	}
	switch {
	case !kebabCase().MatchString(s.Name):
		return fmt.Errorf("it needs a name such as release-notes, and has %q", s.Name)
	case strings.TrimSpace(s.Description) == "":
		return errors.New("it has no description")
	}
	return nil
}
