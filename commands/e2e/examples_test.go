//go:build unix

package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"mvdan.cc/sh/v3/syntax"

	"dshkit/commands"
	"dshkit/core"
)

// notRunHere lists the examples that TestExamples leaves out, each by its heading or the start of its text.
var notRunHere = []struct{ page, start, reason string }{
	{"README.md", "go test ./...", "it is this test"},
	{"README.md", "CGO_ENABLED=0 go install .", ".ci/try-install runs it"},
	{"docs/install.md", "CGO_ENABLED=0 go install .", ".ci/try-install runs it"},
	{"docs/install.md", "## From a release archive", ".ci/try-install builds an archive and runs it"},
	{"docs/performance.md", "go run ./.ci/bench", "the benchmark takes minutes"},
	{"docs/programs.md", "const client = new OpenAI(", "it needs npm's openai; proxy_peers_test.go has such a client"},
	{"docs/cron.md", "[Timer]", "only systemd reads it"},
	{"docs/recipes.md", "## A nightly fix", "recipes_test.go runs it"},
	{"docs/recipes.md", "## A pull request review", "recipes_test.go runs it"},
	{"docs/recipes.md", "## Blind reviewers and a judge", "recipes_test.go runs it"},
	{"docs/recipes.md", "## A notes wiki", "recipes_test.go runs it"},
}

// TestExamples runs the examples of each page and of each command's help, in order, in an empty home.
// testdata/examples/common.txtar says how a fixture sets the scene for them.
func TestExamples(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"bash", "git", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("the examples need " + program)
		}
	}
	sources := withoutThoseNotRunHere(t, append(pageSources(t), helpSources(t)...))
	fixtures := loadFixtures(t)
	for _, fixture := range fixtures {
		fixture.checkAllUsed(t, sources)
	}
	for _, source := range sources {
		if len(source.examples) == 0 {
			continue
		}
		t.Run(strings.TrimPrefix(source.name, "docs/"), func(t *testing.T) {
			t.Parallel()
			scene := newScene(t, slices.DeleteFunc(slices.Clone(fixtures), func(f fixture) bool { return !f.serves(source) }))
			for _, example := range source.examples {
				scene.try(example)
			}
		})
	}
}

// A source is a page, such as docs/git.md, or a command, such as "dshkit git log".
type source struct {
	name     string
	examples []example
}

// An example is one command, or a whole block that shows a file or some output.
type example struct {
	heading, text string
	isCommand     bool
	shown         string // the output that a console block gives for the command
}

func withoutThoseNotRunHere(t *testing.T, sources []source) []source {
	for _, entry := range notRunHere {
		i := slices.IndexFunc(sources, func(s source) bool { return s.name == entry.page })
		if i < 0 {
			t.Fatalf("notRunHere lists %s, which is no page", entry.page)
		}
		before := len(sources[i].examples)
		sources[i].examples = slices.DeleteFunc(sources[i].examples, func(e example) bool {
			return e.heading == entry.start || strings.HasPrefix(e.text, entry.start)
		})
		if len(sources[i].examples) == before {
			t.Errorf("notRunHere lists %q, which %s does not have", entry.start, entry.page)
		}
	}
	return sources
}

func pageSources(t *testing.T) (sources []source) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md") {
		var examples []example
		for _, block := range blocksOf(t, page) {
			examples = append(examples, block.examples(t)...)
		}
		sources = append(sources, source{page, examples})
	}
	return sources
}

// helpSources returns the command at path and all below it.
func helpSources(t *testing.T, path ...string) []source {
	var output bytes.Buffer
	env := core.Env{Stdin: strings.NewReader(""), Stdout: &output, Stderr: io.Discard, Vars: core.Vars{"HOME=" + t.TempDir()}}
	command := append([]string{"dshkit"}, path...)
	status := commands.Main(slices.Concat(command, []string{"--help", "--json"}), env)
	var help struct {
		Examples []string `json:"examples"`
		Commands []struct {
			Name string `json:"name"`
		} `json:"commands"`
	}
	if err := json.Unmarshal(output.Bytes(), &help); err != nil || status != 0 {
		t.Fatalf("%s --help: exit status %d, %v", command, status, err)
	}
	sources := []source{{name: strings.Join(command, " ")}}
	if len(help.Examples) == 0 {
		t.Errorf("the help of %s has no example", sources[0].name)
	}
	for _, text := range help.Examples {
		sources[0].examples = append(sources[0].examples, example{text: text, isCommand: true})
	}
	for _, sub := range help.Commands {
		sources = append(sources, helpSources(t, append(slices.Clip(path), sub.Name)...)...)
	}
	return sources
}

// A fencedBlock is a block of code on a page.
type fencedBlock struct {
	heading, language, text string
	lead                    string // the last line of prose before it
}

func blocksOf(t *testing.T, page string) (blocks []fencedBlock) {
	data, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	var block fencedBlock
	inside := false
	for line := range strings.Lines(core.DecodeText(data)) {
		trimmed := strings.TrimSpace(line)
		language, isFence := strings.CutPrefix(trimmed, "```")
		switch {
		case isFence && inside:
			blocks, block, inside = append(blocks, block), fencedBlock{heading: block.heading}, false
		case isFence:
			block.language, inside = language, true
		case inside:
			block.text += strings.TrimRight(line, "\r\n") + "\n"
		case strings.HasPrefix(line, "#"):
			block.heading, block.lead = trimmed, ""
		case trimmed != "":
			block.lead = trimmed
		}
	}
	return blocks
}

func (b fencedBlock) examples(t *testing.T) (examples []example) {
	switch {
	case strings.HasPrefix(b.text, "$ "):
		for line := range strings.Lines(b.text) {
			if command, found := strings.CutPrefix(line, "$ "); found {
				examples = append(examples, example{heading: b.heading, text: strings.TrimSpace(command), isCommand: true})
			} else {
				examples[len(examples)-1].shown += line
			}
		}
	case b.language == "sh":
		script, err := syntax.NewParser().Parse(strings.NewReader(b.text), b.heading)
		if err != nil {
			t.Fatal(err)
		}
		for _, statement := range script.Stmts {
			examples = append(examples, example{heading: b.heading, text: b.text[statement.Pos().Offset():statement.End().Offset()], isCommand: true})
		}
	default:
		examples = []example{{heading: b.heading, text: b.text}}
	}
	return examples
}
