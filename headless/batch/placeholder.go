package batch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"dshkit/core"
)

// varKey is the one key besides task whose values are only ever text for the model.
const varKey = "var"

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\\$]?\{\{ *[\pL\pN_-]+(\.[\pL\pN_-]+)* *\}\}`)
})

// expand replaces each placeholder, given as its dotted parts. What it puts in is not looked at again.
func expand(text string, valueOf func(parts []string) (string, error)) (_ string, err error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	return placeholderPattern().ReplaceAllStringFunc(text, func(written string) string {
		if written[0] != '{' { // ${{ belongs to a CI system
			return strings.TrimPrefix(written, `\`)
		}
		value, failure := valueOf(strings.Split(strings.Trim(written, "{ }"), "."))
		err = cmp.Or(err, failure)
		return value
	}), err
}

func written(parts []string) string { return "{{" + strings.Join(parts, ".") + "}}" }

func (t *Task) checkPlaceholders(byID map[string]*Task) error {
	for _, option := range append([]Option{{"task", t.Text, t.textLine}}, t.Options...) {
		name, _, _ := strings.Cut(option.Value, "=")
		isText := option.Key == "task" || option.Key == varKey && !strings.Contains(name, "{{")
		_, err := expand(option.Value, func(parts []string) (string, error) {
			switch source := byID[parts[0]]; {
			case isText:
				return "", t.checkPlaceholder(option.Line, parts, source)
			case source != nil || option.Key == varKey:
				return "", t.errorAt(option.Line, "%s cannot stand here: an answer is only ever text for the model", written(parts)).
					WithHint("use it in task, or as the value of a var")
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) checkPlaceholder(line int, parts []string, source *Task) error {
	switch {
	case source == nil || len(parts) < 2 || parts[1] != "output" && (parts[1] != "answer" || len(parts) > 2):
		return t.errorAt(line, "%s is not a known placeholder", written(parts)).
			WithHint(`write {{ID.answer}}, {{ID.output}} or {{ID.output.FIELD}} with the id of a task, or \%s for that very text`, written(parts))
	case !t.Follows(source):
		return t.errorAt(line, "%s uses %s, but does not need %s", t.ID, written(parts), source.ID).WithHint("add %s to its needs", source.ID)
	case parts[1] == "output" && !slices.ContainsFunc(source.Options, func(o Option) bool { return o.Key == "schema" }):
		return t.errorAt(line, "%s has no schema, and so no %s", source.ID, written(parts)).WithHint("give it one, or use {{%s.answer}}", source.ID)
	}
	return nil
}

// filled returns a copy of t with the results of earlier tasks in place of its placeholders.
func (t *Task) filled(resultOf func(id string) []byte) (*Task, error) {
	valueOf := func(parts []string) (string, error) {
		value := gjson.GetBytes(resultOf(parts[0]), strings.Join(parts[1:], "."))
		switch {
		case !value.Exists():
			return "", core.Errorf(core.NotFound, "the result of %s has nothing for %s", parts[0], written(parts)).
				WithHint("make its schema require that field")
		case value.Type == gjson.String || parts[1] == "answer":
			return value.Str, nil
		}
		return value.Raw, nil
	}
	room := MaxFileBytes
	bounded := func(parts []string) (string, error) {
		value, err := valueOf(parts)
		if room -= len(value); room < 0 {
			return "", core.Errorf(core.TooLarge, "the answers that %s quotes are larger than %d MiB", t.ID, MaxFileBytes>>20).WithHint("have the earlier tasks write files instead")
		}
		return value, err
	}
	filled := *t
	filled.Options = slices.Clone(t.Options)
	var err error
	filled.Text, err = expand(t.Text, bounded)
	for i, option := range t.Options {
		if option.Key == varKey && err == nil {
			filled.Options[i].Value, err = expand(option.Value, bounded)
		}
	}
	return &filled, err
}
