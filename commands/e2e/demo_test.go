package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core/llm/llmtest"
)

// inDemo runs dshkit in dir with no key, and with its state and its endpoint apart from the user's.
func inDemo(t *testing.T, dir, endpoint string, args ...string) string {
	t.Helper()
	command := exec.Command("dshkit", args...)
	command.Dir = dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "DEEPSEEK_BASE_URL=" + endpoint}
	if args[0] == "run" {
		command.Env = append(command.Env, "DEEPSEEK_API_KEY=dummy-key-0123456789")
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("dshkit %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestDemoShowsTheStepsTheDiffAndTheSaving(t *testing.T) {
	t.Parallel()
	server := llmtest.Start(llmtest.Sequence())
	defer server.Close()

	output := inDemo(t, ".", server.URL, "cassette", "replay", "testdata/demo", "-v")
	for _, want := range []string{"scripted model", "4 edit: latest.sh", "+done | sort -t . -k 1,1n", "1 passed, 0 failed", "12,697 tokens saved"} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q:\n%s", want, output)
		}
	}
	if asked := len(server.Requests()); asked > 0 {
		t.Errorf("the replay made %d requests", asked)
	}
}

// The same traffic gives the same bytes, so this also pins the format.
func TestDemoCassetteIsWhatItsScriptRecords(t *testing.T) {
	t.Parallel()
	turns, err := llmtest.ParseScript(afterFirstLine(t, "testdata/demo-model.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	server := llmtest.Start(llmtest.Sequence(turns...))
	defer server.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/demo")); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(filepath.Join(dir, "latest.sh"), 0o644); err != nil {
		t.Fatal(err)
	}

	inDemo(t, dir, server.URL, "run", "fix the failing test", "--record", "fix.jsonl")
	committed, recorded := afterFirstLine(t, "testdata/demo/fix.jsonl"), afterFirstLine(t, filepath.Join(dir, "fix.jsonl"))
	if diff := cmp.Diff(string(committed), string(recorded)); diff != "" {
		t.Errorf("-committed +recorded:\n%s", diff)
	}
}

// afterFirstLine leaves out a file's label.
func afterFirstLine(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := bytes.Cut(data, []byte("\n"))
	return rest
}
