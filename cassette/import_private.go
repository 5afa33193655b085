package cassette

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core/agent"
	"dshkit/core/session"
	"dshkit/core/tree"
)

// outputOf works out from a logged result what the tools would have told the recorder.
func (im *importer) outputOf(result *session.Result) agent.Output {
	arguments := gjson.Parse(result.Call.Arguments)
	output := agent.Output{
		Text: result.Text, IsError: result.IsError, Code: result.Code,
		Private: im.showsPrivate(*result), Background: !result.IsError && arguments.Get("run_in_background").Bool(),
	}
	if !result.IsError && slices.Contains([]string{"read", "write", "edit"}, result.Call.Name) {
		output.Path, _ = im.locate(arguments.Get("file_path").Str, result.Dir)
	}
	return output
}

// showsPrivate reports whether a result shows what is in an ignored file, or in one outside the workspace.
func (im *importer) showsPrivate(result session.Result) bool {
	arguments := gjson.Parse(result.Call.Arguments)
	named := cmp.Or(arguments.Get("file_path").Str, arguments.Get("path").Str)
	private := func(file string) bool { return im.isPrivate(file, result.Dir) }
	switch tool := result.Call.Name; {
	case slices.ContainsFunc(result.Nested, im.showsPrivate):
		return true
	case tool == "write" || tool == "glob" || strings.HasPrefix(tool, "mcp__"):
		return false
	case tool == "edit": // a miss quotes the nearest text
		return result.Code == "FS_EDIT_NOT_FOUND" && private(named)
	case result.IsError:
		return false
	case tool == "grep":
		return slices.ContainsFunc(filesListed(result.Text), private)
	case tool == "skill": // it names its folder, which may be in the user's home
		return im.task.Dir == im.task.Grant.Vars.Get("HOME") || !strings.Contains(result.Text, im.task.Dir+string(filepath.Separator))
	case strings.HasPrefix(tool, "session_"): // logs hold the user's own instructions
		return true
	}
	return named != "" && private(named)
}

// filesListed returns the names under which a search groups its matches.
func filesListed(text string) (files []string) {
	lines := strings.Split(text, "\n")
	for i := 1; i < len(lines); i++ {
		if strings.HasPrefix(lines[i], "Line ") && !strings.HasPrefix(lines[i-1], "Line ") {
			files = append(files, lines[i-1])
		}
	}
	return files
}

func (im *importer) isPrivate(file, dir string) bool {
	name, inside := im.locate(file, dir)
	if !inside || im.tree.Ignored(name, false) {
		return true
	}
	// The rules of a workspace that is not here are unknown, so these stand in for them.
	return im.elsewhere && (isDotenv(name) || strings.HasSuffix(name, ".local.md"))
}

// locate names a file of the log within the workspace, as change.Edit does. The log may be from another system.
func (im *importer) locate(file, dir string) (name string, inside bool) {
	slashed := func(name string) string { return strings.ReplaceAll(name, `\`, "/") }
	file, root := slashed(file), path.Clean(slashed(im.task.Dir))
	first, _, _ := strings.Cut(file, "/")
	if first == "~" || strings.HasPrefix(first, "$") {
		return "", false
	}
	if rootsFirst, _, _ := strings.Cut(root, "/"); first != "" && first != rootsFirst && !strings.HasSuffix(first, ":") {
		file = path.Join(slashed(cmp.Or(dir, root)), file)
	}
	if file = path.Clean(file); !im.elsewhere {
		file, root = filepath.ToSlash(tree.Resolve(file)), filepath.ToSlash(im.task.Root)
	}
	if file == root {
		return ".", true
	}
	if name, inside = strings.CutPrefix(file, strings.TrimSuffix(root, "/")+"/"); !inside {
		return "", false
	}
	return name, true
}
