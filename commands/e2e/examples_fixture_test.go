//go:build unix

package e2e

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"dshkit/core"
)

// A fixture is a file of testdata/examples. common.txtar describes the format.
type fixture struct {
	name    string
	sources []string // as globs
	files   []txtar.File
	scripts []fixtureScript
}

type fixtureScript struct {
	kind    string
	pattern *regexp.Regexp // for the text of an example
	text    string
}

// loadFixtures returns common.txtar first, so that the others can build on it.
func loadFixtures(t *testing.T) []fixture {
	const common = "testdata/examples/common.txtar"
	names, _ := filepath.Glob("testdata/examples/*.txtar")
	fixtures := []fixture{loadFixture(t, common)}
	for _, name := range names {
		if name != common {
			fixtures = append(fixtures, loadFixture(t, name))
		}
	}
	return fixtures
}

func loadFixture(t *testing.T, name string) fixture {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	firstLine, _, _ := strings.Cut(core.DecodeText(archive.Comment), "\n")
	f := fixture{name: name, sources: strings.Split(strings.TrimPrefix(firstLine, "For: "), ", ")}
	for _, section := range archive.Files {
		kind, pattern, _ := strings.Cut(section.Name, " ")
		if slices.Contains([]string{"functions", "scene", "before", "after", "file", "output", "varies"}, kind) {
			f.scripts = append(f.scripts, fixtureScript{kind, regexp.MustCompile(pattern), string(section.Data)})
		} else {
			f.files = append(f.files, section)
		}
	}
	return f
}

func (f fixture) serves(s source) bool {
	return slices.ContainsFunc(f.sources, func(glob string) bool {
		matches, _ := path.Match(glob, s.name)
		return matches
	})
}

// checkAllUsed finds a script whose example has been reworded or has gone.
func (f fixture) checkAllUsed(t *testing.T, sources []source) {
	for _, script := range f.scripts {
		used := slices.ContainsFunc(sources, func(s source) bool {
			return f.serves(s) && slices.ContainsFunc(s.examples, func(e example) bool { return script.pattern.MatchString(e.text) })
		})
		if !used {
			t.Errorf("%s: no example is left for the section %q", f.name, script.kind+" "+script.pattern.String())
		}
	}
}
