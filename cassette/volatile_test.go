package cassette

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"dshkit/core/llm"
	"dshkit/core/redact"
)

func shellDifference(t *testing.T, recorded, live string) (diff string, differs bool) {
	t.Helper()
	places := newPlaces([]place{{"{{cwd}}", "/srv/copy/sum"}, {"{{tmp}}", "/srv/scratch/tmp"}})
	matcher, err := NewMatcher(places, func() *redact.Redactor { return redact.New(nil) }, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, diff, differs = (&player{matcher: matcher}).matcherFor(llm.ToolCall{Name: "bash"}).Difference(recorded, places.Expand(live))
	return diff, differs
}

// Each file holds five runs of the same tests: two that pass, two that get 38 for 42, and one that gets 39.
func TestOutputOfRealTestRunners(t *testing.T) {
	files, _ := filepath.Glob("testdata/runners/*.txtar")
	if len(files) == 0 {
		t.Fatal("no outputs to compare")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, recorded := range archive.Files {
				for _, live := range archive.Files {
					was, _, _ := strings.Cut(recorded.Name, "-")
					now, _, _ := strings.Cut(live.Name, "-")
					diff, differs := shellDifference(t, string(recorded.Data), string(live.Data))
					if differs != (was != now) || differs == (diff == "") {
						t.Errorf("%s against %s: differs is %v\n%s", live.Name, recorded.Name, differs, diff)
					}
				}
			}
		})
	}
}

func TestResultsThatAreNotVolatile(t *testing.T) {
	for _, pair := range [][2]string{
		{"a\nb\n", "b\na\n"},
		{"the timeout is 5s\n", "the timeout is 6s\n"},
		{"running 2 tests\ntest a ... ok\ntest b ... FAILED\ntest result: FAILED.", "running 2 tests\ntest a ... FAILED\ntest b ... ok\ntest result: FAILED."},
		{"--- PASS: TestA (0.1s)\nPASS\na\nb\n", "--- PASS: TestA (0.1s)\nPASS\nb\na\n"},
	} {
		if _, differs := shellDifference(t, pair[0], pair[1]); !differs {
			t.Errorf("%q passes for %q", pair[1], pair[0])
		}
	}
}
