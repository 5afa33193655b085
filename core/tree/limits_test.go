package tree

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHugeFilesAndBranchingIncludesArePassedOver(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(
		os.MkdirAll(in(".git/info"), 0o700),
		os.WriteFile(in(".git/info/exclude"), []byte("*.log\n"), 0o600),
		os.WriteFile(in(".git/config"), []byte(strings.Repeat("[include]\npath = config\n", 20)), 0o600),
		os.WriteFile(in(".gitignore"), []byte("*.txt\n"), 0o600), os.Truncate(in(".gitignore"), maxTextSize+1),
		os.WriteFile(in(".git/index"), []byte("DIRC"), 0o600), os.Truncate(in(".git/index"), maxListSize+1))
	if err != nil {
		t.Fatal(err)
	}
	if tree := Open(dir, nil); !tree.Ignored("a.log", false) || tree.Ignored("a.txt", false) {
		t.Error("want only the small file's rules")
	}
}
