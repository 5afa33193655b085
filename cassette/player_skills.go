package cassette

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// loadsSkill reports whether a result is a skill's text. An imported one is in another program's words.
func (p *player) loadsSkill(recorded *result) bool {
	return recorded.Name == agent.SkillTool && !recorded.IsError && !p.run.start.ByOrder
}

// checkSkill holds a skill to its recorded text, as instruction files are. A live model gets today's.
func (p *player) checkSkill(ctx context.Context, live agent.Toolbox, call llm.ToolCall, recorded *result) (agent.Output, error) {
	output, err := live.Call(ctx, call)
	if err != nil || p.live.Model {
		return output, err
	}
	if _, diff, differs := p.matcher.Difference(recorded.Result, output.Text); differs {
		where := "skill: " + gjson.Get(call.Arguments, "name").Str
		err = p.differ(Divergence{Lane: p.acting, Step: recorded.Step, Kind: OtherResult, Where: where, Diff: diff})
	}
	return p.output(recorded), err
}

// ReadDir implements fs.ReadDirFS. It also lists what the run has since removed;
// what the run is yet to make is listed too, and fails to open.
func (f *playedFiles) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f.task.Files.Project, dir)
	touched := fstest.MapFS{}
	for name, version := range f.current {
		if version != nil && strings.HasPrefix(name, path.Clean(dir)+"/") {
			touched[name] = &fstest.MapFile{}
		}
	}
	if len(touched) == 0 {
		return entries, err
	}
	recorded, err := touched.ReadDir(dir)
	entries = append(entries, recorded...)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(entries, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }), err
}
