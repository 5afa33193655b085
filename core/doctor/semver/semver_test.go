package semver_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"dshkit/core/doctor/semver"
)

func agree(t *testing.T, rows []string) {
	t.Helper()
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		for i, includePrerelease := range []bool{false, true} {
			ok, err := semver.Satisfies(cells[0], cells[1], includePrerelease)
			got := fmt.Sprint(ok)
			if err != nil {
				got = "invalid"
			}
			if got != cells[2+i] {
				t.Errorf("%q, %q, prereleases %v: got %s, want %s", cells[0], cells[1], includePrerelease, got, cells[2+i])
			}
		}
	}
}

func TestPrereleases(t *testing.T) {
	agree(t, []string{
		"^0.1.0-rc.6\t0.1.0-rc.10\ttrue\ttrue",
		"^0.1.0-rc.6\t0.1.5-rc.2\tfalse\ttrue",
		"^0.2.0\t0.2.0-rc.2\tfalse\tfalse",
		"^0.2\t0.2.0-rc.2\tfalse\ttrue",
		"latest\t1.0.0\tinvalid\tinvalid",
		"*\t1.0\tinvalid\tinvalid",
	})
}

func TestAgreesWithNpm(t *testing.T) {
	table, err := os.ReadFile("../../../../shared/corpus/semver.tsv")
	if err != nil {
		t.Skip("no corpus")
	}
	agree(t, strings.Split(strings.TrimSuffix(string(table), "\n"), "\n")[1:])
}
