//go:build unix

package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core"
)

func TestInputIsRefusedOneBytePastItsDocumentedLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	table, err := os.ReadFile("docs/limits.md")
	r.must(err)
	r.write(".dsh/prompts/big.md", "")
	r.output("git", "init", "-q")
	for what, line := range map[string]string{
		"A settings file":             "config --config $BIG",
		"A task from stdin":           "run - <$BIG",
		"A template file":             "run --template big",
		"Attached texts":              "run task --attach $BIG",
		"Attached images":             "run task --attach $BIG",
		"A `--schema` file":           "run task --schema $BIG",
		"An `--mcp-config` file":      "run task --mcp-config $BIG",
		"A batch file":                "batch $BIG",
		"A cassette |":                "cassette show $BIG",
		"JSON piped to `git execute":  "git execute - <$BIG",
		"A file for `git resolve`, o": "git resolve a --from $BIG",
		"A price file":                "usage --prices $BIG",
	} {
		row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(what) + `.*? ((\d+) ([KMG])iB)`).FindStringSubmatch(string(table))
		if row == nil {
			t.Fatalf("docs/limits.md has no size for %q", what)
		}
		size, _ := strconv.ParseInt(row[2], 10, 64)
		r.must(os.Truncate(r.path(".dsh/prompts/big.md"), size<<(10*strings.Index(" KMG", row[3]))+1))
		failure := gjson.Get(r.output("sh", "-c", "BIG=.dsh/prompts/big.md; ! dshkit --json --quiet "+line), "error")
		r.equal(what, failure.Get("code").Str, "too_large")
		r.contains(failure.Get("message").Str, row[1])
	}
	r.equal("requests", len(r.server.Requests()), 0)
}

func TestEveryErrorCodeIsDocumentedWithItsExitStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	page, err := os.ReadFile("docs/scripting.md")
	r.must(err)
	source, err := parser.ParseFile(token.NewFileSet(), "core/error.go", nil, 0)
	r.must(err)
	codes := 0
	for node := range ast.Preorder(source) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || spec.Type == nil {
			continue
		}
		code, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
		status := strconv.Itoa((&core.Error{Code: core.Code(code), Signal: 1}).ExitStatus())
		if codes++; !regexp.MustCompile(`(?m)^\| ` + status + `\b.*` + "`" + code + "`").Match(page) {
			t.Errorf("docs/scripting.md does not give %s the exit status %s", code, status)
		}
	}
	if codes == 0 {
		t.Error("core/error.go has no codes")
	}
}
