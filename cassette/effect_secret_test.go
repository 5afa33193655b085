package cassette

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/redact"
)

func TestARedactedFileIsSetBackWithTodaysSecrets(t *testing.T) {
	const password, keyBody = "pw-0123-of-the-db", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	secretLines := []string{
		"password = " + password, `a = "ghp_` + strings.Repeat("a1B2", 9) + `"`, `a = "ghp_` + strings.Repeat("c3D4", 9) + `"`,
		"-----BEGIN PRIVATE" + " KEY-----\n" + keyBody + "\n" + strings.ToLower(keyBody) + "\n-----END PRIVATE KEY-----",
	}
	plainLines := rapid.SliceOfN(rapid.SampledFrom([]string{"", "port = 80", "password = ${PASSWORD}", "字", "finally", "{{cwd}}"}), 0, 3)
	knowing, places := redact.New(core.Vars{"DB_PASSWORD=" + password}), placesAt("/users/me/app")
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.SampledFrom(secretLines), 1, 4).Draw(t, "secrets")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		version := func() *change.Version {
			var lines []string
			for _, secret := range secrets {
				lines = slices.Concat(lines, plainLines.Draw(t, "lines"), []string{secret})
			}
			return &change.Version{Mode: 0o644, Data: []byte(strings.ReplaceAll(strings.Join(lines, "\n"), "\n", lineEnd))}
		}
		edits := []change.Edit{{Path: "app.conf", Before: version(), After: version()}}

		committed := func(string) *change.Version { return edits[0].Before }
		effects := newEffectEncoder(places, knowing, committed, edits).encode(edits)
		if line, err := json.Marshal(effects); err != nil || knowing.Text(string(line)) != string(line) || strings.Contains(string(line), keyBody) {
			t.Fatalf("a secret is stored (%v): %s", err, line)
		}
		stored, err := (&effectDecoder{net: netEdits{}, redacted: map[string]bool{}}).decode(effects)
		if err != nil {
			t.Fatal(err)
		}
		today := rapid.SampledFrom([]*change.Version{edits[0].Before, edits[0].After}).Draw(t, "today")
		redactor := rapid.SampledFrom([]*redact.Redactor{knowing, redact.New(nil)}).Draw(t, "redactor")
		got := withSecrets(mapEdit(stored[0], places.Expand), today, redactor)
		if diff := cmp.Diff(slices.Concat(linesOf(edits[0].Before), linesOf(edits[0].After)), slices.Concat(linesOf(got.Before), linesOf(got.After))); diff != "" {
			t.Fatal(diff)
		}
	})
}
