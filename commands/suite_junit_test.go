package commands

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/cassette"
	"dshkit/core"
)

func TestJUnitIsValidWhateverADiffHolds(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"]]>", "</failure>", "&", `"`, "\x00", "\x1b[31m", "\xff", "\ufffe", "\r\n", "修复"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		diverged := &cassette.Divergence{Step: 1, Kind: cassette.OtherResult, Where: text, Diff: "-a < b\n+" + text}
		found := newSuiteReport(&invocation{}, []cassette.Outcome{
			{Path: text, Status: cassette.Failed, Divergence: diverged, Error: core.AsError(diverged.AsError())},
			{Status: cassette.Failed, Error: core.Errorf(core.BadCassette, "%s", text)},
			{Status: cassette.Skipped, Notes: []string{text}},
			{Status: cassette.Updated, Divergence: diverged},
			{Status: cassette.Passed, Notes: []string{text}},
		}, 0)
		var written bytes.Buffer
		if err := found.writeJUnit(&written); err != nil {
			t.Fatal(err)
		}
		var read struct {
			Suite junitSuite `xml:"testsuite"`
		}
		if err := xml.Unmarshal(written.Bytes(), &read); err != nil {
			t.Fatal(err)
		}
		suite := read.Suite
		if diff := cmp.Diff([]int{5, 5, 1, 1, 1}, []int{len(suite.Cases), suite.Tests, suite.Failures, suite.Errors, suite.Skipped}); diff != "" {
			t.Fatalf("cases, tests, failures, errors and skipped (-want +got):\n%s", diff)
		}
		if !strings.Contains(suite.Cases[0].Failure.Text, "-a < b\n+") || suite.Cases[1].Error == nil || suite.Cases[2].Skipped == nil {
			t.Fatalf("a result is missing from:\n%s", &written)
		}
	})
}
