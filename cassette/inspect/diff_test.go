package inspect

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/cassette"
	"dshkit/core/change"
)

func recording(texts []string) *Contents {
	run := &cassette.Transcript{}
	for i, text := range texts {
		run.Steps = append(run.Steps, cassette.TranscriptStep{Step: i + 1, Text: text})
	}
	return &Contents{Runs: []*cassette.Transcript{run}}
}

func someTexts() *rapid.Generator[[]string] {
	return rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 5), func(n int) string { return fmt.Sprint(n) }), 0, 40)
}

func TestAnInsertedStepIsOneDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := someTexts().Draw(t, "steps")
		at := rapid.IntRange(0, len(texts)).Draw(t, "at")
		want := []Difference{{Status: change.Added, Kind: "step", Title: "the answer", B: &Position{Run: 1, Step: at + 1}, Fields: []FieldDiff{{"text", "+new"}}}}
		if diff := cmp.Diff(want, Diff(recording(texts), recording(slices.Insert(slices.Clone(texts), at, "new")))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestDifferencesLeadFromOneRecordingToTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := someTexts().Draw(t, "a"), someTexts().Draw(t, "b")
		keptOfA, keptOfB := slices.Clone(a), slices.Clone(b)
		for _, difference := range slices.Backward(Diff(recording(a), recording(b))) {
			if at := difference.A; at != nil {
				keptOfA = slices.Delete(keptOfA, at.Step-1, at.Step)
			}
			if at := difference.B; at != nil {
				keptOfB = slices.Delete(keptOfB, at.Step-1, at.Step)
			}
		}
		if !slices.Equal(keptOfA, keptOfB) {
			t.Fatalf("what is said not to differ is %q and %q", keptOfA, keptOfB)
		}
	})
}
