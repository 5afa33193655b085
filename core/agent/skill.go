package agent

import (
	"fmt"
	"strings"

	"dshkit/core/llm"
)

// SkillTool names the tool that loads a skill.
const SkillTool = "skill"

// The sources of the messages that list the skills, and that begin and end planning.
const (
	FromSkillCatalog llm.Source = "skill-catalog"
	FromPlanMode     llm.Source = "plan-mode"
)

// Cassettes hold these, so their wording is part of that format.
const (
	skillOpen  = "Skill "
	skillFiles = "Its own files are beside "
)

// SkillText is a skill as the model reads it. The summary is one line.
func SkillText(name, summary, file, body string) string {
	return fmt.Sprintf("%s%s: %s\n%s%s.\n\n%s", skillOpen, name, summary, skillFiles, file, body)
}

// IsLoadedSkill reports whether a message is the result of a call that loaded a skill.
func IsLoadedSkill(m llm.Message) bool {
	if m.Role != llm.Tool || !strings.HasPrefix(m.Text, skillOpen) {
		return false
	}
	_, rest, _ := strings.Cut(m.Text, "\n")
	return strings.HasPrefix(rest, skillFiles)
}
