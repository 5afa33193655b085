package git

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestGraphOfAnOctopusBesideABranch(t *testing.T) {
	var history History
	for _, line := range []string{"m a", "x c", "a b c d", "d b", "c b", "b"} {
		ids := strings.Fields(line)
		history.Commits = append(history.Commits, Commit{ID: ids[0], links: ids[1:]})
	}
	var got []string
	for _, row := range history.Graph() {
		got = append(got, row.Lanes)
	}
	want := []string{"●", "│ ●", "● │", "├─│─┬─╮", "│ │ │ ●", "│ ├─╯ │", "│ ●   │", "├─┴───╯", "●"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnyHistoryIsDrawnChildrenFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		commits := []Commit{{ID: "0"}}
		for i := range rapid.IntRange(0, 12).Draw(t, "count") {
			parents := rapid.SliceOfNDistinct(rapid.Map(rapid.IntRange(0, i), strconv.Itoa), 1, 3, rapid.ID).Draw(t, "parents")
			commits = append(commits, Commit{ID: strconv.Itoa(i + 1), links: parents})
		}
		rows := History{Commits: childrenFirst(rapid.Permutation(commits).Draw(t, "order"))}.Graph()
		var drawn []string
		for _, row := range rows {
			if row.Commit == nil {
				continue
			}
			if slices.ContainsFunc(row.Commit.links, func(id string) bool { return slices.Contains(drawn, id) }) {
				t.Fatalf("%s comes after a parent", row.Commit.ID)
			}
			drawn = append(drawn, row.Commit.ID)
		}
		if last := rows[len(rows)-1].Lanes; len(drawn) != len(commits) || last != "●" {
			t.Fatalf("drew %d of %d commits, and ended with %q", len(drawn), len(commits), last)
		}
	})
}
