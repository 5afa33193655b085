//go:build unix

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"dshkit/commands"
	"dshkit/core"
	"dshkit/core/llm/llmtest"
)

func TestBalanceWarnsPastTheHolidayTable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve(func(llmtest.Received) llmtest.Turn {
		return llmtest.Turn{Body: `{"is_available":true,"balance_infos":[]}`}
	})
	r.write("prices.yaml", "holidays: {2097: [01-01]}")
	for at, warns := range map[string]bool{
		"2097-12-30T00:00:00Z": false,
		"2097-12-31T12:00:00Z": true, // the next change of tier is in 2098
		"2098-06-01T00:00:00Z": true,
	} {
		now, err := time.Parse(time.RFC3339, at)
		r.must(err)
		var stdout, stderr strings.Builder
		args := []string{"dshkit", "balance", "--json", "-C", r.dir, "--prices", "prices.yaml", "--base-url", r.server.URL}
		status := commands.Main(args, core.Env{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Vars: r.env, Now: func() time.Time { return now }})
		r.equal("status after "+stderr.String(), status, 0)
		r.equal("priceWarning at "+at, gjson.Get(stdout.String(), "priceWarning").Exists(), warns)
		r.equal("warning at "+at, strings.Contains(stderr.String(), "no holidays for 2098"), warns)
	}
}
