package commands

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/fatih/color"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"
	"pgregory.net/rapid"

	"dshkit/core"
)

type probeReport struct {
	Found []string `json:"found"`
}

func (p probeReport) writeText(out *stream) {
	out.printf("%s\n", paint(strings.Join(p.Found, "|"), color.Bold))
}

// probeTree has one command, "group probe", which uses all that the frame offers.
func probeTree(run func(*invocation) (report, error)) *command {
	probe := &command{
		name: "probe", operands: "[WORD]...", run: run,
		flags:     []cli.Flag{&cli.BoolFlag{Name: "events"}, &cli.StringSliceFlag{Name: "live"}, &cli.IntFlag{Name: "jobs"}},
		failed:    func(*core.Error) report { return probeReport{[]string{"nothing"}} },
		linesFlag: "events",
		lastLine:  func(_ report, object jsontext.Value) any { return map[string]any{"final": object} },
	}
	return &command{name: "dshkit", subcommands: []*command{{name: "group", subcommands: []*command{probe}}}}
}

func runProbe(run func(*invocation) (report, error), args ...string) (stdout, stderr string, status int) {
	var out, errOut bytes.Buffer
	env := core.Env{Stdin: strings.NewReader("12345"), Stdout: &out, Stderr: &errOut}
	status = execute(probeTree(run), append([]string{"group", "probe"}, args...), env)
	return out.String(), errOut.String(), status
}

func TestArgumentsAreSortedByKind(t *testing.T) {
	echo := func(in *invocation) (report, error) {
		return probeReport{[]string{fmt.Sprintf("%q %q %q", in.operands, in.flags.StringSlice("live"), in.rest)}}, nil
	}
	for want, args := range map[string][]string{
		`["task"] ["a,b" "c"] []`:               {"--live", "a,b", "task", "--live=c"},
		`["- a\n- b" "-" "--- x=1"] [] []`:      {"- a\n- b", "-", "--- x=1"},
		`["f"] [] ["sh" "--json" "--" "-h"]`:    {"f", "--", "sh", "--json", "--", "-h"},
		`["help" "probe"] ["-x" "json" "C"] []`: {"help", "probe", "--live", "-x", "--live", "json", "--live", "C"},
	} {
		if got, stderr, _ := runProbe(echo, args...); got != want+"\n" {
			t.Errorf("%q gave %s%s, want %s", args, got, stderr, want)
		}
	}
}

func TestOneOutcomeGivesOneResult(t *testing.T) {
	found := probeReport{[]string{"a"}}
	partial := func(*invocation) (report, error) { return found, core.Errorf(core.MaxSteps, "enough") }
	events := func(in *invocation) (report, error) { in.stdout.jsonLine(1); return found, nil }
	child := func(in *invocation) (report, error) { in.exitStatus = 42; return nil, nil }
	unreached := func(*invocation) (report, error) { t.Error("the command ran"); return nil, nil }
	stdin := func(in *invocation) (report, error) { _, err := in.read(in.ctx, "the probe", "-", 4); return nil, err }
	for _, c := range []struct {
		run    func(*invocation) (report, error)
		args   string
		prefix string
		status int
	}{
		{partial, "", "a\n", 6},
		{partial, "--json", `{"found":["a"],"error":{"code":"max_steps","message":"enough","hint":""}}` + "\n", 6},
		{events, "--events", "1\n" + `{"final":{"found":["a"],"error":null}}` + "\n", 0},
		{child, "--json", `{"error":null}` + "\n", 42},
		{stdin, "--json", `{"found":["nothing"],"error":{"code":"too_large"`, 2},
		{unreached, "--jobs x --json", `{"found":["nothing"],"error":{"code":"usage","message":"--jobs must be a whole number, not \"x\""`, 2},
		{unreached, "--bad --events", `{"final":{"found":["nothing"],"error":{"code":"usage"`, 2},
		{unreached, "--events --json", `{"found":["nothing"],"error":{"code":"usage"`, 2},
		{unreached, "--jq undefined_function", "", 2},
		{func(*invocation) (report, error) { panic("oops") }, "--json", `{"found":["nothing"],"error":{"code":"internal"`, 7},
	} {
		stdout, _, status := runProbe(c.run, strings.Fields(c.args)...)
		if !strings.HasPrefix(stdout, c.prefix) || status != c.status {
			t.Errorf("%q: exit %d with %s, want exit %d with %s", c.args, status, stdout, c.status, c.prefix)
		}
	}
}

func TestAnyArgumentsGiveOneObject(t *testing.T) {
	words := []string{"--live", "--jobs", "--jobs=2", "--", "-", "x", "", "-C", "--color", "--events", "-h", "--=", "---", "\xff", "- a", "--quiet=x"}
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOf(rapid.SampledFrom(words)).Draw(t, "args")
		stdout, _, status := runProbe(func(*invocation) (report, error) { return probeReport{}, nil }, append([]string{"--json"}, args...)...)
		var object struct {
			Error *core.Error `json:"error"`
		}
		if err := json.Unmarshal([]byte(stdout), &object); err != nil || object.Error.ExitStatus() != status || status > core.ExitUsage {
			t.Fatalf("exit %d with %s (%v)", status, stdout, err)
		}
	})
}

func TestControlCharactersReachPipesButNotLogs(t *testing.T) {
	const hostile = "\x1b]0;x\a\r\u202e中"
	stdout, stderr, _ := runProbe(func(*invocation) (report, error) { return probeReport{[]string{hostile}}, errors.New(hostile) })
	if diff := cmp.Diff([]string{hostile + "\n", `error: \x1b]0;x\x07\x0d\u202e中` + "\n"}, []string{stdout, stderr}); diff != "" {
		t.Error(diff)
	}
}

func TestPaddingCountsColumns(t *testing.T) {
	var out bytes.Buffer
	(&stream{to: &out}).printf("%-6s|%*s|%-3s|%2s|", "项目", 6, paint("项目", color.Bold), "e\u0301", "long")
	if want := "项目  |  项目|e\u0301  |long|"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestEscapingKeepsTheMeaningOfJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune(`a"\中`), unicode.Cc, unicode.Bidi_Control)).Draw(t, "text")
		var out bytes.Buffer
		(&stream{to: &out, escapes: true}).jsonLine(text)
		var back string
		raw := strings.ContainsFunc(strings.TrimSpace(out.String()), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
		if err := json.Unmarshal(out.Bytes(), &back); err != nil || back != text || raw {
			t.Fatalf("printed %q (%v)", out.String(), err)
		}
	})
}

func TestEveryCommandIsDescribed(t *testing.T) {
	for queue := []*command{rootCommand()}; len(queue) > 0; queue = append(queue[1:], queue[0].subcommands...) {
		c := queue[0]
		if c.summary == "" || c.run != nil && len(c.examples) == 0 {
			t.Errorf("%s lacks a summary or an example", c.name)
		}
		var help bytes.Buffer
		helpFor(c).writeText(&stream{to: &help})
		for line := range strings.SplitSeq(help.String(), "\n") {
			if core.Columns(line) > helpWidth {
				t.Errorf("the help of %s has a line past %d columns: %s", c.name, helpWidth, line)
			}
		}
		if len(c.settingFlags()) != len(c.settings) {
			t.Errorf("%s names a setting that does not exist: %q", c.name, c.settings)
		}
	}
}
