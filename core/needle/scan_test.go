package needle

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIndexAgreesWithPackageStrings(t *testing.T) {
	letters := rapid.RuneFrom([]rune("abAB`@ \x00\x01中"))
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text, data := rapid.StringOfN(letters, 1, 4, -1).Draw(t, "text"), rapid.StringOfN(letters, 0, 200, -1).Draw(t, "data")
			fold, want := rapid.Bool().Draw(t, "fold"), strings.Index(data, text)
			if fold {
				want = strings.Index(strings.ToLower(data), strings.ToLower(text))
			}
			if got := (Set{newNeedle([]byte(text), fold)}).Index([]byte(data)); got != want {
				t.Fatalf("got %d, want %d", got, want)
			}
		}
	})
}
