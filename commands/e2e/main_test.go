// Package e2e tests dshkit as users meet it: as a process, on real files.
package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/itchyny/gojq"
	"github.com/rogpeppe/go-internal/testscript"

	"dshkit/commands"
	"dshkit/core"
	"dshkit/core/llm/llmtest"
	"dshkit/headless/sandbox"
)

func TestMain(m *testing.M) {
	// A tool's command runs below a copy of this program, which testscript would not know by name.
	if status, handled := sandbox.Reenter(os.Args); handled {
		os.Exit(status)
	}
	testscript.Main(fromCheckout{m}, map[string]func(){"dshkit": func() { os.Exit(commands.Main(os.Args, core.SystemEnv())) }})
}

// fromCheckout runs the tests at the top of the checkout, where the manual and testdata lie.
type fromCheckout struct{ *testing.M }

func (m fromCheckout) Run() int {
	if err := os.Chdir(filepath.Join("..", "..")); err != nil {
		panic(err)
	}
	return m.M.Run()
}

// TestScripts runs testdata/script/*.txtar. Besides testscript's own commands, a script has:
//
//	exits N PROG ARG...         run PROG, which must exit with exactly N
//	jq FILE|stdout EXPR [WANT]  FILE is one JSON document, for which EXPR gives true, or WANT
//	model FILE                  serve the turns in FILE at $DEEPSEEK_BASE_URL
//	model stop                  leave nothing listening there
//	requests N                  that model has had N requests
//	request N                   put the body of its Nth request, from 1, on stdout
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup:               isolate,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    scriptCommand("exits N PROG ARG...", 2, exits),
			"jq":       scriptCommand("jq FILE EXPR [WANT]", 2, jq),
			"model":    scriptCommand("model FILE|stop", 1, model),
			"requests": scriptCommand("requests N", 1, requests),
			"request":  scriptCommand("request N", 1, request),
		},
	})
}

// scriptedModel is the server of one script.
type scriptedModel struct{ *llmtest.Server }

// isolate keeps a script's state out of its workspace, and its requests on this machine.
func isolate(env *testscript.Env) error {
	private, err := os.MkdirTemp("", "dshkit-script-")
	if err != nil {
		return err
	}
	env.Defer(func() { _ = os.RemoveAll(private) })
	home, temp := filepath.Join(private, "home"), filepath.Join(private, "tmp")
	server := &scriptedModel{llmtest.Start(llmtest.Sequence())}
	env.Defer(func() { server.Close() })
	env.Values[scriptedModel{}] = server
	env.Vars = append(env.Vars,
		"HOME="+home,
		"TMPDIR="+temp,
		"DSHKIT_HOME="+filepath.Join(home, ".dshkit"),
		"DEEPSEEK_API_KEY=dummy-key-0123456789",
		"DEEPSEEK_BASE_URL="+server.URL,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file",
		"npm_config_registry="+server.URL,
	)
	return errors.Join(os.Mkdir(home, 0o700), os.Mkdir(temp, 0o700))
}

func scriptCommand(usage string, leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("usage: %s", usage)
		}
		run(ts, args)
	}
}

func exits(ts *testscript.TestScript, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if status != number(ts, args[0]) {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// jq compares a string with WANT as it stands, and anything else with WANT read as JSON.
func jq(ts *testscript.TestScript, args []string) {
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &document))
	query, err := gojq.Parse("[" + args[1] + "]")
	ts.Check(err)
	result, _ := query.Run(document).Next()
	if err, failed := result.(error); failed {
		ts.Fatalf("%v", err)
	}
	encoded, err := gojq.Marshal(result)
	ts.Check(err)
	var got []any
	ts.Check(json.Unmarshal(encoded, &got))
	if len(got) != 1 {
		ts.Fatalf("%s gives %s, want one value", args[1], encoded)
	}
	var want any
	if _, isText := got[0].(string); len(args) == 2 {
		want = true
	} else if isText || json.Unmarshal([]byte(args[2]), &want) != nil {
		want = args[2]
	}
	if diff := cmp.Diff(want, got[0]); diff != "" {
		ts.Fatalf("%s (-want +got):\n%s", args[1], diff)
	}
}

func model(ts *testscript.TestScript, args []string) {
	server := modelOf(ts)
	server.Close()
	if args[0] == "stop" {
		return
	}
	turns, err := llmtest.ParseScript([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	server.Server = llmtest.Start(llmtest.Sequence(turns...))
	ts.Setenv("DEEPSEEK_BASE_URL", server.URL)
}

func requests(ts *testscript.TestScript, args []string) {
	if got := len(modelOf(ts).Requests()); got != number(ts, args[0]) {
		ts.Fatalf("the model had %d requests, want %s", got, args[0])
	}
}

func request(ts *testscript.TestScript, args []string) {
	received, n := modelOf(ts).Requests(), number(ts, args[0])
	if n < 1 || n > len(received) {
		ts.Fatalf("the model had %d requests", len(received))
	}
	_, err := ts.Stdout().Write(received[n-1].Body)
	ts.Check(err)
}

func modelOf(ts *testscript.TestScript) *scriptedModel {
	return ts.Value(scriptedModel{}).(*scriptedModel)
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}
