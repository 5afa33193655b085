package patch_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core/doctor/patch"
)

func parse(t *testing.T, text string) *patch.Patch {
	t.Helper()
	p, err := patch.Parse("owner", "patch.yml", []byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return p
}

func TestRefusesWhatDshRefuses(t *testing.T) {
	bomb := "- a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for text, want := range map[string]string{
		"":                           "0: it is empty",
		"# nothing\n":                "0: it is empty",
		"# mine\n[]\n- id: a\n":      "2: entries follow the empty list",
		"- id: a\n---\n- id: b\n":    "2: it holds more than one document",
		"id: a\n":                    "1: it is not a list",
		"- a\n":                      "1: an entry is not a mapping",
		"- insert: {id: a}\n":        "1: insert is not a list",
		"- insert: [null]\n":         "1: insert is not a list",
		"- config: !js x\n":          "1: the tag !js",
		"- config: !!foo x\n":        "1: the tag !!foo",
		"- config: !!js {a: 1}\n":    "1: the tag !!js",
		"- config: !!js !x\n":        "did not find expected",
		"- config: !!js a ? b : c\n": "1: mapping values are not allowed",
		"- id: a\n  id: b\n":         `2: the key "id" appears twice`,
		"- id: a\n  name: @acme/a\n": "2: a value without quotes cannot start with @",
		"- id: a\n\tname: b\n":       "tab",
		"- &a {config: *a}\n":        "it expands past",
		bomb:                         "it expands past",
	} {
		_, err := patch.Parse("", "", []byte(text))
		fault, ok := errors.AsType[*patch.SyntaxError](err)
		if !ok || fault.Fix == "" || !strings.Contains(fmt.Sprintf("%d: %v", fault.Line, fault), want) {
			t.Errorf("%.60q: got %#v, want %q", text, err, want)
		}
	}
}

func TestReadsValuesAsDshDoes(t *testing.T) {
	for value, want := range map[string]patch.Switch{
		"true": patch.True, "no": patch.True, "'false'": patch.True, "false": patch.False, "0": patch.False, "~": patch.False,
		"!!js a === 'b'": patch.Computed, "{__jsExpr: a}": patch.Computed,
	} {
		p := parse(t, "\ufeff- id: a\r\n  disabled: "+value)
		if got := p.Entries[0].Disabled; got != want || (len(p.Expressions) == 1) != (want == patch.Computed) {
			t.Errorf("disabled: %s is %v with %v, want %v", value, got, p.Expressions, want)
		}
	}
	p := parse(t, "- &a {id: 2026-01-01}\n- <<: *a\n- *a\n")
	if diff := cmp.Diff([]string{"2026-01-01", "", "2026-01-01"}, []string{p.Entries[0].ID, p.Entries[1].ID, p.Entries[2].ID}); diff != "" {
		t.Error(diff)
	}
	if entries := parse(t, "[]").Entries; len(entries) != 0 {
		t.Errorf("[] has %v", entries)
	}
}

func TestLayers(t *testing.T) {
	base := parse(t, "- insert: [{id: a, name: one}, {id: g, group: true, config: [{id: b}]}]")
	for text, want := range map[string]string{
		"- {insert: [{id: c}, {}, {}], disabled: true}":        "a g b c  ",
		"- {id: g, insert: [{id: a}]}":                         "a g b a",
		"- {id: g, insert: [{id: b}]}":                         "a g b b; twice b",
		"- insert: [{id: a, disabled: true}]":                  "a g b; twice a",
		"- {id: a, insert: [{id: c}]}":                         `a g b; the row "a" is not a group`,
		"- {id: x, insert: [{id: c}]}":                         `a g b; no row has the id "x"`,
		"- {id: x, disabled: true}":                            `a g b; no row has the id "x"`,
		"- {id: a, name: one, disabled: true}":                 "g b",
		"- {id: a, name: two, disabled: true}":                 `a g b; the row "a" is named one, not two`,
		"- {id: g, config: [{id: c}]}":                         "a g c",
		"- {id: g, disabled: true}":                            "a",
		"- {name: one}":                                        "a g b; it has neither id nor insert",
		"- insert: [{id: c}]\n- {id: c, disabled: true}":       "a g b",
		"- {id: b, disabled: true}\n- {id: b, disabled: null}": "a g b",
	} {
		var tree patch.Tree
		tree.Apply(base)
		skipped := tree.Apply(parse(t, text))
		var ids []string
		for _, row := range tree.Active() {
			ids = append(ids, row.ID)
		}
		got := strings.Join(ids, " ")
		for _, entry := range skipped {
			got += "; " + entry.Reason
		}
		for _, clash := range tree.Collisions() {
			got += "; twice " + clash.Second.ID
		}
		if got != want {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestAnyTextIsAPatchOrASyntaxError(t *testing.T) {
	pieces := []string{"- ", "id: ", "insert: ", "config: ", "group: true", "a", "\n", "  ", "[", "]", "{", "}", ",", "&a ", "*a", "!!js ", "@", "---\n"}
	rapid.Check(t, func(t *rapid.T) {
		p, err := patch.Parse("", "", []byte(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")))
		if err == nil {
			new(patch.Tree).Apply(p)
		} else if _, ok := errors.AsType[*patch.SyntaxError](err); !ok {
			t.Fatal(err)
		}
	})
}
