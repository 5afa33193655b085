package batch

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"dshkit/core"
)

func listIn(file, text string) ([]*yaml.Node, error) {
	const shape = "write a list, as in: - {id: lint, task: fix the warnings}"
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, notYAML(file, text, err)
	case len(second.Content) > 0 && second.Content[0].Tag != "!!null":
		return nil, errorAt(file, second.Line, "a second document begins").WithHint("keep all tasks in one list")
	case len(document.Content) == 0:
		return nil, errorAt(file, 1, "there are no tasks").WithHint(shape)
	}
	list := document.Content[0]
	switch {
	case list.Kind != yaml.SequenceNode:
		return nil, errorAt(file, list.Line, "this is not a list of tasks").WithHint(shape)
	case len(list.Content) > maxTasks:
		return nil, core.Errorf(core.TooLarge, "%s has more than %d tasks", file, maxTasks).WithHint("split it")
	}
	var lines [][]rune
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		lines = append(lines, []rune(line))
	}
	return list.Content, refuseLostText(file, list, lines)
}

// refuseLostText finds what YAML would silently drop: the ! of `verify: ! grep x`, which only
// the lines show, and the end of `task: fix bug #12`.
func refuseLostText(file string, node *yaml.Node, lines [][]rune) error {
	if row, column := node.Line-1, node.Column-1; row < len(lines) && column < len(lines[row]) && lines[row][column] == '!' {
		return errorAt(file, node.Line, "YAML takes the ! that begins this value for a tag").WithHint("put the value in quotes")
	}
	word, _, _ := strings.Cut(node.LineComment, " ")
	if node.Kind == yaml.ScalarNode && node.Style == 0 && strings.Contains(node.Value, " ") && strings.Trim(word, "#") != "" {
		return errorAt(file, node.Line, "YAML takes %s for the start of a comment", word).WithHint("put the value in quotes, or a space after the # of a comment")
	}
	for _, child := range node.Content {
		if err := refuseLostText(file, child, lines); err != nil {
			return err
		}
	}
	return nil
}

// textsOf keeps values as they are written, so that 1.10 stays 1.10. A mapping is a list of NAME=value.
func textsOf(node *yaml.Node, kind Kind) (texts []string, err error) {
	switch {
	case kind == Switch:
		var on bool
		if node.Tag == "!!null" || node.Decode(&on) != nil {
			return nil, errors.New("must be true or false")
		} else if on {
			texts = []string{"true"}
		}
	case kind == List && node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			text, err := textOf(item)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
	case kind == List && node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			name, nameErr := textOf(pair[0])
			text, err := textOf(pair[1])
			if err = cmp.Or(nameErr, err); err != nil {
				return nil, err
			}
			texts = append(texts, name+"="+text)
		}
	default:
		text, err := textOf(node)
		return []string{text}, err
	}
	return texts, nil
}

func textOf(node *yaml.Node) (string, error) {
	switch node = resolved(node); {
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("takes text, not a list or a mapping")
	case node.Tag == "!!null" || strings.TrimSpace(node.Value) == "":
		return "", errors.New("needs a value")
	}
	return node.Value, nil
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// lineOfKey is 0 for a key that was merged in from elsewhere.
func lineOfKey(mapping *yaml.Node, key string) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return 0
}

func notYAML(file, text string, err error) error {
	line, cause := core.YAMLFault(text, err)
	return errorAt(file, line, "%s", cause).WithHint("a batch file is YAML: indent with spaces, and quote text that holds a colon")
}
