package agent

import (
	"io/fs"
	"os"
	"path/filepath"

	"dshkit/core/llm"
)

// SkillTool names the tool that loads a skill.
const SkillTool = "skill"

// The sources of the messages that list the skills, and that begin and end planning.
const (
	FromSkillCatalog llm.Source = "skill-catalog"
	FromPlanMode     llm.Source = "plan-mode"
)

// ReadDir implements fs.ReadDirFS.
func (root projectFS) ReadDir(name string) ([]fs.DirEntry, error) {
	target, err := root.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(target)
}

// WithSkillsOf returns f with the skills of one more home, which rank last.
func (f Files) WithSkillsOf(home string) Files {
	if home != "" {
		f.SkillDirs = append(f.SkillDirs, filepath.Join(home, "skills"))
	}
	return f
}
