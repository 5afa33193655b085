package cassette

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/redact"
)

func anyVersion() *rapid.Generator[*change.Version] {
	pieces := rapid.SampledFrom([]string{"a", "b\n", "\n", "\r\n", "\x00", "\xff", "字", "{{cwd}}", `\ No newline`, "@@"})
	return rapid.Custom(func(t *rapid.T) *change.Version {
		if rapid.IntRange(0, 4).Draw(t, "absent") == 0 {
			return nil
		}
		return &change.Version{
			Mode: rapid.SampledFrom([]fs.FileMode{0o644, 0o600, 0o755, fs.ModeSymlink | fs.ModePerm}).Draw(t, "mode"),
			Data: []byte(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")),
		}
	})
}

func TestEffectsComeBackByteForByte(t *testing.T) {
	places := placesAt("/users/me/app")
	rapid.Check(t, func(t *rapid.T) {
		var edits []change.Edit
		versions := rapid.SliceOfN(anyVersion(), 2, 6).Draw(t, "versions")
		for i, after := range versions[1:] {
			if versions[i] != nil || after != nil {
				edits = append(edits, change.Edit{Path: "file", Before: versions[i], After: after})
			}
		}
		encoder, decoder := newEffectEncoder(places, redact.New(nil), nil, edits), effectDecoder{net: netEdits{}}
		for edit := range slices.Chunk(edits, 1) {
			line, err := json.Marshal(encoder.encode(edit), core.LenientJSON())
			var effects []fileEffect
			if err != nil || json.Unmarshal(line, &effects) != nil {
				t.Fatalf("%s: %v", line, err)
			}
			got, err := decoder.decode(effects)
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			got[0].Before, got[0].After = mapText(got[0].Before, places.Expand), mapText(got[0].After, places.Expand)
			if diff := cmp.Diff(edit, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("%s:\n%s", line, diff)
			}
		}
	})
}

func TestAFileIsStoredOnceAndThenAsDiffs(t *testing.T) {
	version := func(last string) *change.Version {
		return &change.Version{Mode: 0o644, Data: []byte("first\n1\n2\n3\n4\n" + last)}
	}
	edits := []change.Edit{{Path: "f", Before: version("a"), After: version("b")}, {Path: "f", Before: version("b"), After: version("c")}}
	stored, err := json.Marshal(newEffectEncoder(placesAt("/w/x"), redact.New(nil), nil, edits).encode(edits))
	if got := strings.Count(string(stored), "first"); err != nil || got != 1 {
		t.Errorf("the first line is stored %d times (%v): %s", got, err, stored)
	}
}
