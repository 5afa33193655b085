package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// readable spreads JSON over lines, a line for each value and whatever the order of its keys, so that a diff shows what changed.
func readable(value jsontext.Value) string {
	var text strings.Builder
	spread(&text, "", value)
	return text.String()
}

// longestPath is where spread stops and gives the rest on one line, since each level reads all that is below it again.
const longestPath = 200

func spread(text *strings.Builder, path string, value jsontext.Value) {
	var members map[string]jsontext.Value
	var items []jsontext.Value
	var content string
	switch decode := func(into any) bool {
		return len(path) < longestPath && json.Unmarshal(value, into, core.LenientJSON()) == nil
	}; {
	case value.Kind() == '{' && decode(&members) && len(members) > 0:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			spread(text, strings.TrimPrefix(path+"."+cmp.Or(key, `""`), "."), members[key])
		}
	case value.Kind() == '[' && decode(&items) && len(items) > 0:
		for _, item := range items {
			spread(text, path+"[]", item)
		}
	case value.Kind() == '"' && decode(&content) && strings.Contains(content, "\n"):
		for line := range strings.SplitSeq(content, "\n") {
			fmt.Fprintf(text, "%s| %s\n", path, line)
		}
	case len(value) > 0:
		fmt.Fprintf(text, "%s: %s\n", path, plain(value))
	}
}

// plain undoes the escapes that one JSON tool writes and another does not.
func plain(value jsontext.Value) jsontext.Value {
	return core.MapStrings(value, func(_, text string) string { return text })
}

func readableIfJSON(text string) string {
	if value := jsontext.Value(text); value.Kind() == '{' && value.IsValid(core.LenientJSON()) {
		return readable(value)
	}
	return text
}
