package conflict_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec/gittest"
	"dshkit/git/conflict"
)

type repo struct {
	*gittest.Repo
	t     *testing.T
	store *change.Store
}

func newRepo(t *testing.T, options ...string) repo {
	t.Parallel()
	return repo{gittest.New(t, options...), t, change.NewStore(t.TempDir())}
}

// diverge commits what each function leaves, and ends on main, beside the branch other.
func (r repo) diverge(base, ours, theirs func()) {
	base()
	r.Commit("base", "anchor", "x")
	r.Git("switch", "-c", "other")
	theirs()
	r.Commit("theirs")
	r.Git("switch", "main")
	ours()
	r.Commit("ours")
}

func (r repo) writing(path, text string) func() { return func() { r.Write(path, text) } }

func (r repo) merge(path, base, ours, theirs string) {
	r.diverge(r.writing(path, base), r.writing(path, ours), r.writing(path, theirs))
	r.Try("merge", "other")
}

func (r repo) only() conflict.File {
	r.t.Helper()
	files, err := conflict.Read(r.t.Context(), r.Open())
	if err != nil || len(files) != 1 {
		r.t.Fatalf("conflicts: %v, %v", files, err)
	}
	return files[0]
}

func (r repo) resolve(path string, choice conflict.Choice, want core.Code) *conflict.Resolution {
	r.t.Helper()
	done, err := conflict.Resolve(r.t.Context(), r.Open(), r.store, change.TrackOptions{Vars: r.Vars}, path, choice)
	if (err != nil || want != "") && !core.HasCode(err, want) {
		r.t.Fatalf("resolve %s: %v, want code %q", path, err, want)
	}
	return done
}

func (r repo) equal(got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (r repo) allStaged() {
	r.t.Helper()
	r.equal(r.Git("ls-files", "--unmerged")+r.Git("diff-files", "--name-only"), "")
}

func TestSidesNameTheirCommits(t *testing.T) {
	for command, want := range map[string]string{
		"merge other":          "base:0 ours:1 theirs:2",
		"rebase other":         "base:0 theirs:2 ours:1",
		"rebase --apply other": "base:0 theirs:2 ours:1",
		"cherry-pick other":    "base:0 ours:1 theirs:2",
		"revert other":         "theirs:2 ours:1 base:0",
	} {
		t.Run(command, func(t *testing.T) {
			r := newRepo(t, "--object-format=sha256")
			r.diverge(r.writing("f", "0"), r.writing("f", "1"), r.writing("f", "2"))
			r.Try(strings.Fields(command)...)
			var got []string
			for f := r.only(); len(got) < 3; {
				side := []*conflict.Side{f.Base, f.Ours, f.Theirs}[len(got)]
				got = append(got, side.Commit.Subject+":"+*side.Text)
			}
			r.equal(strings.Join(got, " "), want)
		})
	}
}

// page has three lines that merge apart from each other.
func page(a, b, c string) string {
	return fmt.Sprintf("%s\n1\n2\n3\n4\n5\n%s\n6\n7\n8\n9\n10\n%s\n", a, b, c)
}

func TestBlockByBlock(t *testing.T) {
	for name, variant := range map[string]struct {
		style, attributes string
		saved             func(string) string
		firstEnd          int
	}{
		"merge":            {"merge", "", strings.Clone, 5},
		"diff3":            {"diff3", "", strings.Clone, 7},
		"long markers":     {"merge", "* conflict-marker-size=12", strings.Clone, 5},
		"CRLF":             {"diff3", "", strings.NewReplacer("\n", "\r\n").Replace, 7},
		"byte order mark":  {"merge", "", func(s string) string { return "\uFEFF" + s }, 5},
		"no final newline": {"merge", "", strings.TrimSpace, 5},
		"GBK":              {"merge", "", strings.NewReplacer("7", "\xd6\xd0").Replace, 5},
	} {
		t.Run(name, func(t *testing.T) {
			const path = "-d/[中] *.txt"
			r, saved := newRepo(t), variant.saved
			r.Git("config", "merge.conflictStyle", variant.style)
			r.Write(".gitattributes", variant.attributes)
			r.merge(path, saved(page("a", "b", "c")), saved(page("a1", "b", "c1")), saved(page("a2", "b2", "c2")))
			r.Write("-d/中 x.txt", "matches the name as a pattern")
			file := r.only()
			r.equal([]int{len(file.Blocks), file.Blocks[0].StartLine, file.Blocks[0].EndLine}, []int{2, 1, variant.firstEnd})
			r.equal(file.Blocks[0].Base != nil, variant.style == "diff3")

			half := r.resolve(path, conflict.Choice{Take: conflict.Both, Block: 1, Token: file.Token}, "")
			r.equal([]any{half.Staged, len(half.Blocks), *half.Token}, []any{false, 1, r.only().Token})
			r.resolve(path, conflict.Choice{Take: conflict.Ours, Token: file.Token}, core.Stale)
			r.resolve(path, conflict.Choice{Take: conflict.Ours, Block: 2}, core.NotFound)
			r.resolve(path, conflict.Choice{}, core.Rejected)
			r.resolve(path, conflict.Choice{Take: conflict.Given, Content: []byte("x\ny"), Block: 1, Token: *half.Token}, "")
			r.equal(r.Read(path), saved(page("a1\na2", "b2", "x\ny")))
			r.allStaged()
			r.equal(r.Git("ls-files", "--others", "-z"), "-d/中 x.txt\x00")
		})
	}
}

func TestASideKeepsWhatMergedCleanly(t *testing.T) {
	for take, want := range map[conflict.Take]string{conflict.Ours: page("a1", "b2", "c1"), conflict.Theirs: page("a2", "b2", "c1")} {
		t.Run(string(take), func(t *testing.T) {
			r := newRepo(t)
			r.merge("f", page("a", "b", "c"), page("a1", "b", "c1"), page("a2", "b2", "c"))
			done := r.resolve("f", conflict.Choice{Take: take}, "")
			r.equal([]any{r.Read("f"), len(done.Notes)}, []any{want, 0})
			r.allStaged()
		})
	}
}

func TestASideKeepsTheOthersMode(t *testing.T) {
	r := newRepo(t)
	r.diverge(r.writing("f", "0\n"), r.writing("f", "1\n"), func() { r.Script("f", "2") })
	r.Try("merge", "other")
	r.resolve("f", conflict.Choice{Take: conflict.Ours}, "")
	r.equal([]string{r.Read("f"), r.Git("ls-files", "--stage", "f")[:6]}, []string{"1\n", "100755"})
}

func TestASideDoesNotReplaceAMergeByHand(t *testing.T) {
	r := newRepo(t)
	r.merge("f", page("a", "b", "c"), page("a1", "b", "c"), page("a2", "b2", "c"))
	r.Write("f", page("mine", "b2", "c"))
	r.resolve("f", conflict.Choice{Take: conflict.Ours}, core.Rejected)
	r.equal(r.Read("f"), page("mine", "b2", "c"))
	r.resolve("f", conflict.Choice{Take: conflict.Ours, Whole: true}, "")
	r.equal(r.Read("f"), page("a1", "b", "c"))
}

func TestWholeSideCanBeUndone(t *testing.T) {
	r := newRepo(t)
	r.Git("config", "core.autocrlf", "true")
	r.merge("f", page("a", "b", "c"), page("a1", "b", "c"), page("a2", "b2", "c"))
	halfDone := r.Read("f") + "a thought\r\n"
	r.Write("f", halfDone)
	done := r.resolve("f", conflict.Choice{Take: conflict.Ours, Whole: true}, "")
	r.equal(r.Read("f"), strings.ReplaceAll(page("a1", "b", "c"), "\n", "\r\n"))
	r.equal(len(done.Notes), 1)
	r.allStaged()

	stored, err := r.store.Find(done.Change.ID)
	if err == nil {
		_, err = r.store.Undo(t.Context(), []*change.Stored{stored}, change.Selection{})
	}
	r.equal([]any{err, r.Read("f")}, []any{nil, halfDone})
}

func TestTextThatLooksLikeMarkers(t *testing.T) {
	r := newRepo(t)
	const quoted = "<<<<<<< HEAD\nx\n=======\ny\n>>>>>>> b"
	r.merge("f", page("a", quoted, "c"), page("Install\n=======\nours", quoted, "c"), page("theirs", quoted, "c"))
	r.equal(len(r.only().Blocks), 1)
	r.resolve("f", conflict.Choice{Take: conflict.Given, Content: []byte("x\n>>>>>>> other\n")}, core.Rejected)
	r.resolve("f", conflict.Choice{Take: conflict.Ours, Block: conflict.EveryBlock}, "")
	r.equal(r.Read("f"), page("Install\n=======\nours", quoted, "c"))
	r.allStaged()
}

func TestKindsWithoutBlocks(t *testing.T) {
	put := func(r repo, what string) func() {
		return func() {
			err := os.RemoveAll(r.Path("f"))
			switch kind, content, _ := strings.Cut(what, " "); kind {
			case "file":
				r.Write("f", content)
			case "script":
				err = os.WriteFile(r.Path("f"), []byte(content), 0o755)
			case "link":
				err = os.Symlink(content, r.Path("f"))
			case "submodule":
				err = os.Mkdir(r.Path("f"), 0o755)
				r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat(content, 40)+",f")
			}
			r.equal(err, nil)
		}
	}
	for _, c := range [][4]string{
		{"deleted by them", "file 0", "file 1", ""},
		{"deleted by us", "file 0", "", "script 2"},
		{"both added", "", "file same", "script same"},
		{"both modified", "file \x000", "file \x001", "file \x002"},
		{"both modified", "link a", "link b", "link ../c"},
		{"both modified", "submodule a", "submodule b", "submodule c"},
	} {
		for take, from := range map[conflict.Take]string{conflict.Ours: "main", conflict.Theirs: "other", conflict.Delete: ""} {
			t.Run(fmt.Sprint(c, take), func(t *testing.T) {
				r := newRepo(t)
				r.diverge(put(r, c[1]), put(r, c[2]), put(r, c[3]))
				r.Try("merge", "other")
				r.equal(r.only().Kind, c[0])
				r.resolve("f", conflict.Choice{Take: conflict.Both}, core.Usage)
				r.resolve("f", conflict.Choice{Take: take}, "")
				r.allStaged()
				want := ""
				if from != "" {
					want = r.Git("ls-tree", from, "f")
				}
				r.equal(r.Git("ls-tree", r.Git("write-tree"), "f"), want)
				if !strings.HasPrefix(c[1], "submodule") {
					r.equal(r.Exists("f"), want != "")
				}
			})
		}
	}
}

func TestTakingASideKeepsAFinalNewlineThatMergedCleanly(t *testing.T) {
	r := newRepo(t)
	r.merge("f", strings.TrimSpace(page("a", "b", "c")), strings.TrimSpace(page("ours", "b", "c")), page("theirs", "b", "c"))
	r.resolve("f", conflict.Choice{Take: conflict.Ours}, "")
	r.equal(r.Read("f"), page("ours", "b", "c"))
}

func TestAProgramStaysOneWhereFilesHaveNoMode(t *testing.T) {
	r := newRepo(t)
	r.diverge(func() { r.Script("f", "base") }, func() { r.Script("f", "ours") }, func() { r.Script("f", "theirs") })
	r.Git("config", "core.fileMode", "false")
	r.Try("merge", "other")
	r.resolve("f", conflict.Choice{Take: conflict.Both}, "")
	r.equal(r.Git("ls-files", "--stage", "f")[:6], "100755")
	r.allStaged()
}

func TestMarkersInUTF16AreNotStaged(t *testing.T) {
	r := newRepo(t)
	r.Commit("attributes", ".gitattributes", "f working-tree-encoding=UTF-16\n")
	r.merge("f", "\xff\xfe0\x00\n\x00", "\xff\xfe1\x00\n\x00", "\xff\xfe2\x00\n\x00")
	r.resolve("f", conflict.Choice{}, core.Rejected)
	r.resolve("f", conflict.Choice{Take: conflict.Theirs}, core.Rejected)
	r.resolve("f", conflict.Choice{Take: conflict.Theirs, Whole: true}, "")
	r.equal(r.Git("show", ":f"), "2")
}
