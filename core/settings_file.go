package core

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// fromFiles returns what the settings files say, lowest first.
func (l *settingLoader) fromFiles(home string) ([]choice, error) {
	choices, err := readSettings(filepath.Join(home, "config.yaml"), readSmallFile)
	if err != nil && !HasCode(err, NotFound) {
		return nil, err
	}
	if path := projectFile(l.Dir); path != "" && !sameFile(path, l.Config) {
		proposed, err := readSettings(path, readSmallFile)
		if err != nil && !HasCode(err, NotFound) {
			return nil, err
		}
		for _, next := range proposed {
			next.untrusted = true
			choices = append(choices, next)
		}
	}
	if l.Config == "" {
		return choices, nil
	}
	named, err := readSettings(l.Config, readSmallInput)
	return append(choices, named...), err
}

// projectFile returns the nearest .dshkit.yaml from dir up to the root of its
// repository. Outside a repository only dir counts: a parent such as /tmp is anybody's.
func projectFile(dir string) string {
	nearest := ""
	for at := dir; ; at = filepath.Dir(at) {
		if path := filepath.Join(at, ".dshkit.yaml"); nearest == "" && exists(path) {
			nearest = path
		}
		if filepath.Dir(nearest) == dir || exists(filepath.Join(at, ".git")) {
			return nearest
		}
		if at == filepath.Dir(at) {
			return ""
		}
	}
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func readSettings(path string, read func(string) (string, error)) ([]choice, error) {
	text, err := read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Errorf(NotFound, "the settings file %s does not exist", path).WithHint("check the path given to --config")
	case HasCode(err, TooLarge):
		return nil, err
	case err != nil:
		return nil, Errorf(BadConfig, "cannot read settings: %w", err).WithHint("make the file readable, or remove it")
	}
	entries, err := yamlEntries(text)
	if err != nil {
		return nil, Errorf(BadConfig, "%s:%w", path, err).WithHint("write one setting a line, such as `timeout: 30m`")
	}
	var choices []choice
	for entry := range slices.Chunk(entries, 2) {
		origin, err := readEntry(fmt.Sprintf("%s:%d", path, entry[0].Line), entry[0].Value, entry[1])
		if err != nil {
			return nil, err
		}
		if earlier := slices.IndexFunc(choices, func(c choice) bool { return c.Setting.Name == origin.Setting.Name }); earlier >= 0 {
			return nil, Errorf(BadConfig, "%s: %s is set twice", origin.Source, origin.Setting.Name).WithHint("remove this one or the one at %s", choices[earlier].Source)
		}
		if origin.Values != nil {
			choices = append(choices, choice{Origin: origin, base: filepath.Dir(path)})
		}
	}
	return choices, nil
}

// yamlEntries returns keys and values in turn. Nodes keep their line and their
// spelling, where decoding would turn the model 1.10 into 1.1. An error starts with its line number.
func yamlEntries(text string) ([]*yaml.Node, error) {
	var entries []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			line, cause := YAMLFault(text, err)
			return nil, fmt.Errorf("%d: %s", line, cause)
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && root.Tag != "!!null" {
			return nil, fmt.Errorf("%d: expected names and values", root.Line)
		}
		entries = append(entries, root.Content...)
	}
}

// readEntry leaves Values nil for a key with no value.
func readEntry(source, key string, value *yaml.Node) (Origin, error) {
	setting, known := findSetting(key)
	if !known {
		return Origin{}, Errorf(BadConfig, "%s: there is no setting %q", source, key).WithHint("%s", settingHint(key))
	}
	origin := Origin{Setting: setting, Source: source}
	items := []*yaml.Node{unaliased(value)}
	if setting.List && items[0].Kind == yaml.SequenceNode {
		items, origin.Values = items[0].Content, []string{}
	}
	for _, item := range items {
		if item = unaliased(item); item.Kind != yaml.ScalarNode {
			return Origin{}, Errorf(BadConfig, "%s: %s must be a plain value", source, setting.Name).WithHint("write it as `%s: %s`", setting.Name, setting.Placeholder)
		}
		if text := strings.TrimSpace(item.Value); item.Tag != "!!null" && text != "" {
			origin.Values = append(origin.Values, text)
		}
	}
	return origin, nil
}

func unaliased(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

// findSetting takes max-steps, max_steps and maxSteps for the same key.
func findSetting(key string) (Setting, bool) {
	for _, setting := range SettingTable() {
		if foldKey(setting.Name) == foldKey(key) {
			return setting, true
		}
	}
	return Setting{}, false
}

func foldKey(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "-", ""), "_", ""))
}

func suggestSetting(key string) string {
	var names []string
	for _, setting := range SettingTable() {
		names = append(names, setting.Name)
	}
	return Suggest(strings.ReplaceAll(key, "_", "-"), names)
}

func settingHint(key string) string {
	if strings.HasSuffix(foldKey(key), "key") {
		return "the key is no setting: put it in " + KeyVariable
	}
	if meant := suggestSetting(key); meant != "" {
		return "did you mean " + meant + "?"
	}
	return "`dshkit config --help` lists the settings"
}
