package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// The parts meet only in commands, through the types of core.
func TestEachPartImportsOnlyItselfAndCore(t *testing.T) {
	t.Parallel()
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || !strings.Contains(string(listing), "dshkit/headless ") {
		t.Fatalf("go list: %v\n%s", err, listing)
	}
	partOf := func(path string) string {
		inModule, found := strings.CutPrefix(path, "dshkit/")
		if !found {
			return ""
		}
		part, _, _ := strings.Cut(inModule, "/")
		return part
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		part := partOf(paths[0])
		for _, imported := range paths[1:] {
			if other := partOf(imported); part != "" && part != "commands" && other != "" && other != "core" && other != part {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}
