package tree

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core"
)

// repoWith makes the bare bones of a repository that ignores *.log, and one more file in it.
func repoWith(t *testing.T, name, text string, size int) (dir string) {
	t.Helper()
	dir = t.TempDir()
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, ".git/info"), 0o700),
		os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*.log\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "a.log"), nil, 0o600),
		os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600),
		os.Truncate(filepath.Join(dir, name), int64(max(size, len(text)))))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPastALimitNothingCountsAsOrdinary(t *testing.T) {
	for _, c := range []struct {
		name, text string
		size       int
	}{
		{".gitignore", ".env\n", maxTextSize + 1},
		{".git/info/exclude", ".env\n", maxTextSize + 1},
		{".git/config", "", maxTextSize + 1},
		{".git/config", strings.Repeat("[include]\npath = config\n", 20), 0},
		{".git/index", "DIRC", maxListSize + 1},
	} {
		tree := Open(repoWith(t, c.name, c.text, c.size), nil)
		if _, err := tree.Files(t.Context(), "."); !core.HasCode(err, core.TooLarge) || !strings.Contains(err.Error(), filepath.FromSlash(c.name)) {
			t.Errorf("%s: got %v, want it named as too large", c.name, err)
		}
		if !tree.Ignored(".env", false) {
			t.Errorf("%s: .env counts as an ordinary file", c.name)
		}
	}
}

func TestAnUnreadableIgnoreFileHidesEverything(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("needs a user whom modes bind")
	}
	dir := repoWith(t, ".gitignore", ".env\n", 0)
	if err := os.Chmod(filepath.Join(dir, ".gitignore"), 0); err != nil {
		t.Fatal(err)
	}
	if !Open(dir, nil).Ignored(".env", false) {
		t.Error(".env counts as an ordinary file")
	}
}
