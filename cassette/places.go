package cassette

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/core/tree"
)

// Places are the folders of this machine that a cassette names by placeholder.
// Text that only looks like a placeholder is stored with "{{=" for its "{{".
type Places struct {
	folders  []place // longest first
	escaper  *strings.Replacer
	expander *strings.Replacer
}

type place struct{ placeholder, path string }

// PlacesOf returns the places that a task's text may mention.
func PlacesOf(task agent.Task) Places {
	return newPlaces([]place{
		{"{{cwd}}", task.Dir},
		{"{{cwd}}", task.Root},
		{"{{project}}", tree.ProjectRoot(task.Dir)},
		{"{{tmp}}", task.Temp},
		{"{{cache}}", task.CacheDir()},
		{"{{state}}", task.Grant.Home},
		{"{{home}}", task.Grant.Vars.Get("HOME")},
	})
}

func newPlaces(folders []place) Places {
	escapes, expansions := []string{"{{=", "{{=="}, []string{"{{=", "{{"}
	for _, folder := range folders {
		escapes = append(escapes, folder.placeholder, "{{="+folder.placeholder[2:])
		expansions = append(expansions, folder.placeholder, folder.path)
	}
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder place) bool { return filepath.Dir(folder.path) == folder.path || folder.path == "" })
	slices.SortStableFunc(folders, func(a, b place) int { return cmp.Compare(len(b.path), len(a.path)) })
	return Places{folders: folders, escaper: strings.NewReplacer(escapes...), expander: strings.NewReplacer(expansions...)}
}

// standingFor returns places whose every placeholder expands to text.
func standingFor(text string) Places {
	var folders []place
	for _, name := range []string{"cwd", "project", "tmp", "cache", "state", "home"} {
		folders = append(folders, place{"{{" + name + "}}", text})
	}
	return newPlaces(folders)
}

// Hide replaces this machine's folders by placeholders.
func (p Places) Hide(text string) string { return p.hide(text, false) }

// hideInFile is Hide for the content of a file. A top-level folder such as /app
// stays: it tells nothing of the machine, and is likelier a route or a line of a
// Dockerfile, which a replay elsewhere must not rewrite.
func (p Places) hideInFile(text string) string { return p.hide(text, true) }

func (p Places) hide(text string, keepTopLevel bool) string {
	if strings.Contains(text, "{{") {
		text = p.escaper.Replace(text)
	}
	for _, folder := range p.folders {
		if !keepTopLevel || strings.Count(filepath.ToSlash(folder.path), "/") > 1 {
			text = replaceWholePath(text, folder.path, folder.placeholder)
		}
	}
	return text
}

// Expand undoes Hide, with this machine's folders.
func (p Places) Expand(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	return p.expander.Replace(text)
}

// replaceWholePath leaves path alone where it is part of another, as /srv/app is of /srv/app2 and /old/srv/app.
func replaceWholePath(text, path, placeholder string) string {
	if !strings.Contains(text, path) {
		return text
	}
	parts := strings.Split(text, path)
	var out strings.Builder
	out.WriteString(parts[0])
	for i, after := range parts[1:] {
		if endsInName(parts[i]) || continuesName(after) {
			out.WriteString(path)
		} else {
			out.WriteString(placeholder)
		}
		out.WriteString(after)
	}
	return out.String()
}

func endsInName(text string) bool {
	last := len(text) - 1
	if last < 0 || (last > 0 && strings.IndexByte(`-\`, text[last-1]) >= 0) { // -I/srv/app, \n/srv/app
		return false
	}
	return isNameByte(text[last]) || text[last] == '.' || strings.HasSuffix(text, "}}")
}

func continuesName(text string) bool {
	text = strings.TrimLeft(text, ".") // a full stop ends a sentence, not a name
	return text != "" && isNameByte(text[0])
}

func isNameByte(b byte) bool {
	return b == '_' || b == '-' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// StoreCall returns a call as a cassette keeps it.
func (p Places) StoreCall(call llm.ToolCall) StoredCall {
	arguments := jsontext.Value(call.Arguments)
	if arguments.Kind() != '{' || !arguments.IsValid(core.LenientJSON()) {
		arguments, _ = json.Marshal(call.Arguments, core.LenientJSON()) // any string can be encoded
	}
	return StoredCall{Name: call.Name, Arguments: core.MapStrings(arguments, func(key, text string) string {
		return p.hide(text, key == "content" || key == "old_string" || key == "new_string")
	})}
}

// RestoreCall undoes StoreCall.
func (p Places) RestoreCall(call StoredCall, id string) llm.ToolCall {
	restored := llm.ToolCall{ID: id, Name: call.Name, Arguments: string(call.Arguments)}
	if strings.Contains(restored.Arguments, "{{") {
		restored.Arguments = string(core.MapStrings(call.Arguments, func(_, text string) string { return p.Expand(text) }))
	}
	if call.Arguments.Kind() == '"' {
		_ = json.Unmarshal([]byte(restored.Arguments), &restored.Arguments, core.LenientJSON()) // a string, as just seen
	}
	return restored
}
