package source_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"dshkit/core"
	"dshkit/core/doctor/source"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// user has an empty home, and a registry that is no URL until a test names its own.
func user(t *testing.T) source.Options {
	dir := filepath.Join(t.TempDir(), "我的 plugin")
	write(t, dir, "package.json", `{"files": ["lib"]}`)
	return source.Options{Dir: dir, Vars: core.Vars{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "npm_config_registry=unset",
	}}
}

func write(t *testing.T, dir string, namesAndTexts ...string) {
	t.Helper()
	for i := 0; i < len(namesAndTexts); i += 2 {
		path := filepath.Join(dir, namesAndTexts[i])
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(namesAndTexts[i+1]), 0o600))
	}
}

func git(o source.Options, args string) string {
	command := exec.Command("git", strings.Fields("-c user.name=t -c user.email=t@example.test "+args)...)
	command.Dir, command.Env = o.Dir, o.Vars
	return strings.TrimSpace(string(must(command.Output())))
}

func fetch(t *testing.T, spec string, o source.Options) *source.Package {
	t.Helper()
	p, err := source.Fetch(t.Context(), spec, o)
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func fails(t *testing.T, spec string, o source.Options, cause string) {
	t.Helper()
	_, err := source.Fetch(t.Context(), spec, o)
	if e := core.AsError(err); e == nil || !strings.Contains(e.Message, cause) || e.Hint == "" || strings.Contains(e.Message+e.Hint, "s3cret") {
		t.Errorf("%s: got %#v, want %q", spec, e, cause)
	}
}

func holds(t *testing.T, files fs.FS, want string) {
	t.Helper()
	var got []string
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, name)
		}
		return err
	})
	if err != nil || strings.Join(got, " ") != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if err := fstest.TestFS(files, got...); err != nil {
		t.Error(err)
	}
}

func TestFolder(t *testing.T) {
	o := user(t)
	write(t, o.Dir, ".gitignore", "built.js\n", "lib/a.js", "", "lib/built.js", "", "patch.yml", "", "node_modules/x/index.js", "", "../outside.js", "")
	check(os.Symlink("../../outside.js", filepath.Join(o.Dir, "lib/link.js")))
	for _, spec := range []string{".", "file:.", "link:" + o.Dir, "file://" + o.Dir} {
		p := fetch(t, spec, o)
		holds(t, p.Files, "lib/a.js package.json")
		holds(t, p.Committed, ".gitignore lib/a.js package.json patch.yml")
		must(fs.Stat(p.Present, "lib/built.js"))
		if _, err := fs.ReadFile(p.Present, "lib/link.js"); err == nil {
			t.Error("a link led out of the folder")
		}
	}
	git(o, "init -q")
	git(o, "add -f lib/built.js")
	holds(t, fetch(t, ".", o).Files, "lib/a.js lib/built.js package.json")
	fails(t, "./absent", o, "does not exist")
}

func TestFolderThatAnOuterRepositoryIgnores(t *testing.T) {
	o := user(t)
	write(t, o.Dir, ".gitignore", "vendor\n", "vendor/p/package.json", "{}", "vendor/p/index.js", "")
	git(o, "init -q")
	holds(t, fetch(t, "vendor/p", o).Files, "index.js package.json")
}

func TestGit(t *testing.T) {
	o, scratch := user(t), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	write(t, o.Dir, "lib/one.js", "", "sub/package.json", "{}")
	check(os.Symlink("/", filepath.Join(o.Dir, "lib/link")))
	for _, args := range []string{"init -q -b main", "add .", "commit -m one", "tag -a -m one v1.0.0"} {
		git(o, args)
	}
	first := git(o, "rev-parse HEAD")
	for _, args := range []string{"mv lib/one.js lib/two.js", "commit -m two", "tag v2.0.0"} {
		git(o, args)
	}
	write(t, o.Dir, "lib/uncommitted.js", "")
	remote := "git+file://" + o.Dir
	for _, ref := range []string{"#v1.0.0", "#" + first, "#" + first[:8], "#semver:^1"} {
		holds(t, fetch(t, remote+ref, o).Files, "lib/one.js package.json")
	}
	holds(t, fetch(t, remote, o).Committed, "lib/two.js package.json sub/package.json")
	holds(t, fetch(t, remote+"#main&path:/sub", o).Files, "package.json")
	fails(t, remote+"#nowhere", o, "nowhere")
	fails(t, remote+"#abcdef12", o, "abcdef12")
	fails(t, remote+"#semver:^3", o, "no tag")
	fails(t, remote+"/absent", o, "does not appear to be a git repository")
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestGitStopsBeforeTheDiskIsFull(t *testing.T) {
	o := user(t)
	// In place of ssh: a pack that is too large, though it takes no space, and then no end.
	o.Vars = o.Vars.With("GIT_ALLOW_PROTOCOL=ssh", "GIT_SSH_VARIANT=simple", "GIT_SSH_COMMAND=dd if=/dev/null of=objects/pack/tmp_pack bs=1048576 seek=1025; cat >/dev/null #")
	fails(t, "git+ssh://host.invalid/plugin.git", o, "more than 1024 MiB")
}

// archive has a header for each entry, and no content.
func archive(entries ...tar.Header) []byte {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	w := tar.NewWriter(compressed)
	for _, entry := range entries {
		check(w.WriteHeader(&entry))
	}
	w.Close()
	compressed.Close()
	return data.Bytes()
}

func TestTarball(t *testing.T) {
	o := user(t)
	good := archive(tar.Header{Name: "any/package.json"}, tar.Header{Name: "any/./lib/a.js"}, tar.Header{Name: "any/lib/b", Typeflag: tar.TypeSymlink, Linkname: "../package.json"})
	write(t, o.Dir, "a.tgz", string(good))
	holds(t, fetch(t, "file:a.tgz", o).Files, "lib/a.js package.json")
	for _, c := range []struct {
		cause string
		data  []byte
	}{
		{"climbs out", archive(tar.Header{Name: "package/../a"})},
		{"climbs out", archive(tar.Header{Name: `package\..\..\a`})},
		{"climbs out", archive(tar.Header{Name: "/a"})},
		{"links outside", archive(tar.Header{Name: "package/a", Typeflag: tar.TypeSymlink, Linkname: "../b"})},
		{"links outside", archive(tar.Header{Name: "package/a", Typeflag: tar.TypeSymlink, Linkname: "/b"})},
		{"links outside", archive(tar.Header{Name: "package/a", Typeflag: tar.TypeLink, Linkname: "other/b"})},
		{"256 MiB", archive(tar.Header{Name: "package/a", Size: 1 << 40})},
		{"folders deep", archive(tar.Header{Name: strings.Repeat("a/", 200) + "a"})},
		{"both a file and a folder", archive(tar.Header{Name: "package/a"}, tar.Header{Name: "package/a/b"})},
		{"not a whole", good[:len(good)-4]},
		{"not a whole", []byte("<html>")},
	} {
		write(t, o.Dir, "a.tgz", string(c.data))
		fails(t, "a.tgz", o, c.cause)
	}
}
