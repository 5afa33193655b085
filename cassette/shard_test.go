package cassette

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestShardsShareASuiteEvenlyInAnyCheckout(t *testing.T) {
	here, there := t.TempDir(), filepath.Join(t.TempDir(), "另一个 checkout")
	if err := os.Mkdir(there, 0o700); err != nil {
		t.Fatal(err)
	}
	const entry = `{"kind":"http"}`
	rapid.Check(t, func(t *rapid.T) {
		lines, count := rapid.SliceOfN(rapid.IntRange(0, 9), 1, 8).Draw(t, "lines"), rapid.IntRange(1, 5).Draw(t, "shards")
		checkOut := func(dir, start, lineEnd string) (paths []string) {
			for i, n := range lines {
				// Cassettes of one size differ in their number of lines, and so in size under CRLF.
				entries := strings.Repeat(entry+"\n", n)
				if i%2 == 1 && n > 1 {
					entries = strings.Replace(entries, "\n", "", n-1)
				}
				text := start + strings.ReplaceAll("{\"kind\":\"cassette\",\"format\":1}\n"+entries+"{\"kind\":\"eof\"}\n", "\n", lineEnd)
				paths = append(paths, filepath.Join(dir, fmt.Sprint(i)))
				if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			return paths
		}
		ours, theirs := checkOut(here, "", "\n"), checkOut(there, "\ufeff", "\r\n")

		var all []string
		loads := make([]int, count)
		for i := range count {
			own, elsewhere := Shard{i + 1, count}.of(ours), Shard{i + 1, count}.of(theirs)
			if !slices.EqualFunc(own, elsewhere, func(a, b string) bool { return filepath.Base(a) == filepath.Base(b) }) {
				t.Fatalf("shard %d is %q here and %q there", i+1, own, elsewhere)
			}
			for _, path := range own {
				loads[i] += 1 + len(entry)*lines[slices.Index(ours, path)]
			}
			all = append(all, own...)
		}
		if diff := cmp.Diff(ours, slices.Sorted(slices.Values(all))); diff != "" {
			t.Fatalf("the shards together (-want +got):\n%s", diff)
		}
		if largest := 1 + len(entry)*slices.Max(lines); slices.Max(loads)-slices.Min(loads) > largest {
			t.Fatalf("the loads %v differ by more than the largest cassette, %d", loads, largest)
		}
	})
}
