package headless

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

const maxSkillSummary = 500 // characters

// skills are read once, so the model gets what the catalogue promised.
type skills []skill

// loadSkills finds the skills of a coding agent, and checks those that the user asked for.
func loadSkills(task agent.Task) (skills, error) {
	if task.System != "" || task.Tools != nil {
		return nil, nil
	}
	found := findSkills(task)
	for _, name := range task.Spec.Skills {
		if s := found.named(name); s == nil {
			hint := "the skills are: " + cmp.Or(found.names(), "none; write one in .dsh/skills/NAME/SKILL.md")
			if task.Files.Shared {
				hint += " (a cassette uses only the project's)"
			}
			return nil, core.Errorf(core.NotFound, "there is no skill %q", name).WithHint("%s", hint)
		} else if !s.UserInvocable {
			return nil, core.Errorf(core.Usage, "%s says user-invocable: false", s.file).WithHint("leave out --skill, and the model loads it when it fits")
		}
	}
	return found, nil
}

func (all skills) named(name string) *skill {
	if i := slices.IndexFunc(all, func(s skill) bool { return s.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (all skills) names() string {
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}

func (all skills) forModel() skills {
	return slices.DeleteFunc(slices.Clone(all), func(s skill) bool { return s.UserOnly })
}

// opening returns the catalogue, if the model does not have it yet, and the skills that the user asked for.
func (all skills) opening(task agent.Task) (messages []llm.Message) {
	const noneLeft = "There are no skills any more."
	if catalogue := cmp.Or(all.catalogue(), noneLeft); catalogue != cmp.Or(lastFrom(agent.FromSkillCatalog, task.History), noneLeft) {
		messages = append(messages, llm.Message{Role: llm.User, Source: agent.FromSkillCatalog, Text: catalogue})
	}
	for _, s := range all {
		if slices.Contains(task.Spec.Skills, s.Name) {
			messages = append(messages, agent.Instructions(s.file, s.text()))
		}
	}
	return messages
}

func (all skills) catalogue() string {
	var list strings.Builder
	for _, s := range all.forModel() {
		summary := s.summary()
		if runes := []rune(summary); len(runes) > maxSkillSummary {
			summary = string(runes[:maxSkillSummary-1]) + "…"
		}
		fmt.Fprintf(&list, "\n- %s: %s", s.Name, summary)
	}
	if list.Len() == 0 {
		return ""
	}
	return "When one of these skills fits the work, load it with the skill tool first, and follow it." + list.String()
}

func (s skill) summary() string {
	return strings.Join(strings.Fields(s.Description+" "+s.WhenToUse), " ")
}

func (s skill) text() string { return agent.SkillText(s.Name, s.summary(), s.file, s.body) }

// offeredWith adds the skill tool to tools, if there is a skill for it to load.
func (all skills) offeredWith(tools agent.Toolbox) agent.Toolbox {
	if offered := all.forModel(); len(offered) > 0 {
		return skillBox{agent.Layer{Toolbox: tools}, offered}
	}
	return tools
}

type skillBox struct {
	agent.Layer
	skills skills
}

func (b skillBox) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	specs, err := b.Toolbox.Specs(ctx)
	return append(slices.Clip(specs), llm.ToolSpec{
		Name: agent.SkillTool, Description: "Load the instructions of a listed skill.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`),
	}), err
}

func (b skillBox) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if call.Name != agent.SkillTool {
		return b.Toolbox.Call(ctx, call)
	}
	name := gjson.Get(call.Arguments, "name").Str
	if s := b.skills.named(name); s != nil {
		return agent.Output{Text: s.text()}, nil
	}
	return agent.Output{IsError: true, Text: fmt.Sprintf("Error: there is no skill %q. The skills are: %s", name, b.skills.names())}, nil
}
