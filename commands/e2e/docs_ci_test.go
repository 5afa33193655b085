package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func TestCIGuide(t *testing.T) {
	guide, err := os.ReadFile("docs/ci.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	if len(examples) != 3 {
		t.Fatalf("the guide has %d examples, want those of GitHub, GitLab and Kubernetes", len(examples))
	}
	for _, example := range examples {
		if err := yaml.Unmarshal([]byte(example[1]), &yaml.Node{}); err != nil || !strings.Contains(example[1], "--shard") {
			t.Errorf("not a YAML example of --shard (%v):\n%s", err, example[1])
		}
	}

	if _, err := exec.LookPath("actionlint"); err != nil {
		t.Skip("actionlint is not on PATH; .ci/run installs it")
	}
	lint := exec.CommandContext(t.Context(), "actionlint", "-")
	lint.Stdin = strings.NewReader(examples[0][1])
	if findings, err := lint.CombinedOutput(); err != nil {
		t.Errorf("actionlint: %v\n%s", err, findings)
	}
}
