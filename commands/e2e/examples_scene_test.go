//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

// A scene is where the examples of one source run. The fixtures' scripts know folder as $SCENE.
type scene struct {
	*rig
	folder  string
	scripts []fixtureScript
}

func newScene(t *testing.T, fixtures []fixture) *scene {
	s := &scene{rig: newRig(t), folder: t.TempDir()}
	checkout, err := os.Getwd()
	s.must(err)
	self, err := os.Executable()
	s.must(err)
	for _, fixture := range fixtures {
		s.scripts = append(s.scripts, fixture.scripts...)
		for _, file := range fixture.files {
			s.place(file.Name, file.Data)
		}
	}
	s.serve(s.answer)
	s.env = []string{
		"HOME=" + t.TempDir(), "TMPDIR=" + s.temp, "PATH=" + s.at("bin") + ":" + os.Getenv("PATH"), "TZ=Asia/Shanghai",
		"DEEPSEEK_API_KEY=dummy-key-0123456789", "DB_TOKEN=dummy-db-token", "DOCS_TOKEN=dummy-docs-token",
		"SCENE=" + s.folder, "CHECKOUT=" + checkout, "NOTES_SERVER=" + self, "NOTES_URL=" + s.serveHTTP(streamable(notesServer(), false)),
		"WEBHOOK=" + s.serveHTTP(http.HandlerFunc(s.saveNotice)),
		// An example that names a real host must not reach it.
		"HTTP_PROXY=" + s.server.URL, "HTTPS_PROXY=" + s.server.URL, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1",
	}
	dsh := smallDsh()
	for _, files := range dsh {
		files["package.json"] = strings.ReplaceAll(files["package.json"], "0.1.5-rc.2", "0.2.2-rc.1")
	}
	s.serveRegistry(dsh...)
	s.runScripts("scene", "")
	return s
}

func (s *scene) at(name string) string { return filepath.Join(s.folder, name) }

// place writes a fixture's file: below $SCENE if its name starts with that, or else in the project.
func (s *scene) place(name string, data []byte) {
	path, mode := s.path(name), os.FileMode(0o644)
	if rest, found := strings.CutPrefix(name, "$SCENE/"); found {
		path = s.at(rest)
	}
	if bytes.HasPrefix(data, []byte("#!")) {
		mode = 0o755
	}
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	// While this process holds a program open for writing, a parallel fork would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.must(os.WriteFile(path, data, mode))
}

// take returns and removes what a script left for the next command.
func (s *scene) take(name string) string {
	data, _ := os.ReadFile(s.at(name))
	_ = os.Remove(s.at(name))
	return strings.TrimSpace(string(data))
}

// answer is the model. It follows the script that is named by a part of the newest prompt, or of the request's path.
func (s *scene) answer(request llmtest.Received) llmtest.Turn {
	scripts, _ := os.ReadDir(s.at("model"))
	step := 0
	for _, message := range slices.Backward(append([]llmtest.Message{{Role: llm.User, Text: request.Path}}, request.Messages...)) {
		if message.Role == llm.Assistant {
			step++
		}
		for _, script := range scripts {
			if message.Role != llm.User || message.CallID != "" || !strings.Contains(message.Text, script.Name()) {
				continue
			}
			data, _ := os.ReadFile(s.at("model/" + script.Name()))
			turns, err := llmtest.ParseScript(data)
			if err != nil {
				s.t.Error(err)
			}
			if step < len(turns) {
				return turns[step]
			}
			return done
		}
	}
	return done
}

func (s *scene) saveNotice(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	_ = os.WriteFile(s.at("notice"), body, 0o600) // the script that reads it fails without it
}

func (s *scene) bash(script string) *process {
	p := s.command()
	p.Path, p.Args = "/usr/bin/env", []string{"env", "bash", "-o", "pipefail", "-c", script}
	return p
}

func (s *scene) sections(kind, example string) (text string) {
	for _, script := range s.scripts {
		if script.kind == kind && script.pattern.MatchString(example) {
			text += script.text
		}
	}
	return text
}

// runScripts runs the fixtures' scripts of one kind for an example, and returns their stdout.
func (s *scene) runScripts(kind, example string) string {
	script := s.sections(kind, example)
	if script == "" {
		return ""
	}
	p := s.bash("set -eu\n" + s.sections("functions", "") + script)
	if err := p.Run(); err != nil {
		s.t.Fatalf("the %q script for %q: %v\n%s\nstdout: %.2000s\nstderr: %.2000s", kind, example, err, script, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

// replaced puts real ids and addresses in place of those that only illustrate. The newest replacement wins.
func (s *scene) replaced(text string) string {
	data, _ := os.ReadFile(s.at("replacements"))
	var pairs []string
	for _, line := range slices.Backward(slices.Collect(strings.Lines(string(data)))) {
		from, to, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		pairs = append(pairs, from, to)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s *scene) try(e example) {
	s.t.Logf("$ %s", e.text)
	s.runScripts("before", e.text)
	switch {
	case e.isCommand:
		s.tryCommand(e)
	case s.sections("file", e.text) != "":
		s.place("$SCENE/block", []byte(s.replaced(e.text)))
		s.runScripts("file", e.text)
	case s.sections("output", e.text) != "":
		s.checkExcerpt(e.text, s.runScripts("output", e.text))
	default:
		s.t.Errorf("nothing runs this block: give it a `file` or `output` section in testdata/examples\n%s", e.text)
	}
	s.runScripts("after", e.text)
}

func (s *scene) tryCommand(e example) {
	status, err := strconv.Atoi(cmp.Or(s.take("status"), "0"))
	s.must(err)
	p := s.bash(s.replaced(e.text))
	if keys := s.take("keys"); keys != "" {
		defer p.typing(keys + "\n")()
	} else {
		if input := s.take("stdin"); input != "" {
			p.Stdin = strings.NewReader(input + "\n")
		}
		p.start()
	}
	output := p.exits(status).stdout.String()
	s.t.Logf("%.1500s%.1500s", output, &p.stderr)
	s.place("$SCENE/stdout", []byte(output))
	if e.shown != "" {
		s.equal("the output of "+e.text, s.steady(e.text, output), s.steady(e.text, s.replaced(e.shown)))
	}
}

// steady takes out what differs from run to run.
func (s *scene) steady(example, output string) string {
	for pattern := range strings.Lines(s.sections("varies", example)) {
		output = regexp.MustCompile(strings.TrimSuffix(pattern, "\n")).ReplaceAllString(output, "")
	}
	return output
}

// checkExcerpt holds a block to real output: JSON by its keys and their types, and text by its lines, in order.
func (s *scene) checkExcerpt(block, output string) {
	for _, document := range []string{block, "{" + block + "}"} {
		if gjson.Valid(document) {
			if !hasShape(gjson.Parse(output), gjson.Parse(document)) {
				s.t.Errorf("the keys and types of\n%s\nare not those of the real output:\n%s", block, output)
			}
			return
		}
	}
	rest := strings.Split(s.steady(block, output), "\n")
	for line := range strings.Lines(s.steady(block, s.replaced(block))) {
		i := slices.Index(rest, strings.TrimSuffix(line, "\n"))
		if i < 0 {
			s.t.Fatalf("the line %q of\n%s\nis not in the real output:\n%s", line, block, output)
		}
		rest = rest[i+1:]
	}
}

// hasShape reports whether got has every key of shown, with a value of the same type.
func hasShape(got, shown gjson.Result) bool {
	fits := got.Exists() && got.Type == shown.Type || got.IsBool() && shown.IsBool()
	if shown.IsArray() {
		for _, element := range shown.Array() {
			fits = fits && got.IsArray() && slices.ContainsFunc(got.Array(), func(g gjson.Result) bool { return hasShape(g, element) })
		}
	}
	for key, value := range shown.Map() {
		fits = fits && hasShape(got.Map()[key], value)
	}
	return fits
}
