package commands

import (
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
)

const maxTemplate = 1 << 20

// fillTemplate makes one pass, so nothing in a value is ever taken for a variable.
func fillTemplate(in *invocation, files agent.Files) (string, error) {
	values, err := templateValues(in)
	if err != nil {
		return "", err
	}
	name := in.flags.String("template")
	text, err := readTemplate(files, name)
	if err != nil {
		return "", err
	}

	missing, unused, room := map[string]string{}, maps.Clone(values), maxTaskBytes-len(text)
	text = regexp.MustCompile(`\\?\{\{ *[\pL_][\pL\pN_-]* *\}\}`).ReplaceAllStringFunc(text, func(written string) string {
		if literal, escaped := strings.CutPrefix(written, `\`); escaped {
			return literal
		}
		key := strings.Trim(written, "{ }")
		if _, given := values[key]; !given {
			missing[key] = written
		}
		delete(unused, key)
		if room -= len(values[key]); room < 0 {
			return ""
		}
		return values[key]
	})
	keys := func(of map[string]string) string { return strings.Join(slices.Sorted(maps.Keys(of)), ", ") }
	switch {
	case room < 0:
		return "", core.Errorf(core.TooLarge, "with its values, the template %s is larger than %d MiB", name, maxTaskBytes>>20).WithHint("give long texts with --attach")
	case len(missing) > 0:
		return "", core.Errorf(core.Usage, "the template %s needs a value for %s", name, keys(missing)).
			WithHint(`give each as --var K=V, or write \{{K}} to keep the braces`)
	case len(unused) > 0:
		return "", core.Errorf(core.Usage, "the template %s does not use %s", name, keys(unused)).WithHint("check the spelling, or leave out that --var")
	case strings.TrimSpace(text) == "":
		return "", core.Errorf(core.Usage, "the template %s gives an empty task", name).WithHint("write the task in it")
	}
	return text, nil
}

func templateValues(in *invocation) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range in.flags.StringSlice("var") {
		key, value, ok := strings.Cut(pair, "=")
		if _, twice := values[key]; twice {
			return nil, in.command.usageError("--var gives %s twice", key)
		} else if !ok || key == "" {
			return nil, in.command.usageError("--var takes K=V, not %q", pair)
		}
		values[key] = value
	}
	return values, nil
}

func readTemplate(files agent.Files, name string) (string, error) {
	file := "prompts/" + strings.TrimSuffix(name, ".md") + ".md"
	if !fs.ValidPath(file) {
		return "", core.Errorf(core.Usage, "--template takes a name, not the path %q", name).WithHint("for a file elsewhere: dshkit run - < FILE")
	}
	project, _ := fs.Sub(files.Project, ".dsh") // the name is valid
	for _, folder := range slices.Concat([]fs.FS{project}, files.Homes) {
		switch data, err := core.ReadFound(folder, file, maxTemplate); {
		case errors.Is(err, fs.ErrNotExist):
		case core.HasCode(err, core.TooLarge):
			return "", core.Errorf(core.TooLarge, "cannot read the template %s: %w", name, err).WithHint("give long texts with --attach")
		case err != nil:
			return "", core.Errorf(core.NotFound, "cannot read the template %s: %w", name, err).WithHint("make %s a text file", file)
		default:
			return strings.TrimSpace(core.DecodeText(data)), nil
		}
	}
	return "", core.Errorf(core.NotFound, "there is no template %q", name).WithHint("write it in .dsh/%s at the project's root", file)
}
