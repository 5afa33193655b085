//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

const checkFixed = "cat a.txt; grep -q fixed a.txt"

func brokenRig(t *testing.T, turns ...llmtest.Turn) *rig {
	r := newRig(t, turns...)
	r.write("a.txt", "broken\n")
	return r
}

func (r *rig) lastFeedback() string {
	messages := r.lastMessages()
	return messages[len(messages)-1].Text
}

// beside runs another command than run.
func (r *rig) beside(status int, args ...string) *process {
	r.t.Helper()
	p := r.command()
	p.Args = append([]string{"dshkit"}, append(args, "--json")...)
	return p.start().exits(status)
}

func TestVerifySendsTheModelBack(t *testing.T) {
	for name, flags := range map[string][]string{"in place": nil, "held": {"--hold"}, "gated": {"--gate", "true"}, "worktree": {"--worktree"}} {
		t.Run(name, func(t *testing.T) {
			r, repo := newRepoRig(t)
			repo.Commit("break", "a.txt", "broken\n")
			r.serve(llmtest.Sequence(step(bash("echo nearly > a.txt")), done, step(bash("echo fixed > a.txt")), done))
			result := r.run(0, append(flags, "task", "--verify", checkFixed, "--protect", "src")...)
			r.equal("verify", result.Get("verify.[passed,runs,exitCode,output]").Raw, `[true,3,0,"fixed\n"]`)
			r.contains(string(r.server.Requests()[0].Body), `It fails now:\nbroken`)
			r.contains(string(r.server.Requests()[2].Body), `nearly\n[exit code: 1]`)
			r.checkAtRest()
		})
	}
}

func TestVerifyFailureIsStoredWithTheChange(t *testing.T) {
	r := brokenRig(t, step(write("b.txt", "b\n")), done, done)
	result := r.run(1, "task", "--hold", "--verify", checkFixed, "--verify-retries", "1")
	r.equal("the ending", result.Get("[status,error.code,steps,answer]").Raw, `["failed","verify_failed",3,null]`)
	r.equal("the change", r.beside(0, "review").result().Get("verify.passed").Raw, "false")
	r.beside(3, "review", "accept")
	r.beside(0, "review", "accept", "--force")
	r.checkAtRest()
}

func TestVerifyVouchesOnlyForTheFinalFiles(t *testing.T) {
	r := newRig(t, step(write("b.txt", "b\n")))
	r.equal("at a limit", r.run(6, "task", "--verify", "true", "--max-steps", "1").Get("verify.passed").Raw, "null")

	r.serve(llmtest.Sequence(step(call("bash", "command", "until test -e go; do sleep 0.02; done; rm b.txt", "run_in_background", true)), step(write("armed", "")), done))
	r.run(0, "task", "--verify", "test -e b.txt && if test -e armed; then touch go; sleep 0.2; fi")
	r.equal("b.txt", r.read("b.txt"), "b\n")

	r.serve(llmtest.Sequence(done))
	result := r.run(1, "task", "--verify", "sleep 60", "--verify-timeout", "50ms", "--verify-retries", "0")
	r.contains(result.Get("verify.output").Str, "[timed out after 50ms]")
}

func TestProofThatCannotBeHadCostsNothing(t *testing.T) {
	r := newRig(t)
	r.write("remote.json", `{"$ref": "`+r.server.URL+`/schema.json"}`)
	r.write("old.json", `{"$schema": "http://json-schema.org/draft-04/schema#"}`)
	r.write("cut.json", `{"type":`)
	r.write("typo.json", `{"properties": {"a": {"type": "strnig"}}}`)
	r.write("circle.json", `{"$defs": {"a": {"allOf": [{"$ref": "#"}]}}, "$ref": "#/$defs/a"}`)
	r.write("dependent.json", `{"dependentSchemas": {"a": {"$ref": "#"}}}`)
	r.write("deep.json", strings.Repeat(`{"not":`, 5000)+"{}"+strings.Repeat("}", 5000))
	for _, flags := range [][]string{
		{"--schema", "dependent.json"}, {"--schema", "deep.json"},
		{"--verify", "no-such-program"}, {"--verify", "./cut.json"}, {"--verify", "echo 'open"}, {"--verify", " "},
		{"--if-failing"}, {"--verify-retries", "1"}, {"--protect", "../x"}, {"--protect", "[a"},
		{"--schema", "remote.json"}, {"--schema", "old.json"}, {"--schema", "cut.json"}, {"--schema", "absent.json"},
		{"--schema", "typo.json"}, {"--schema", "circle.json"},
	} {
		r.run(2, append(flags, "task")...)
	}
	r.equal("requests", len(r.server.Requests()), 0)
}

func TestIfFailingNeedsNoKeyToPass(t *testing.T) {
	r := brokenRig(t)
	r.env = append(r.env, "DEEPSEEK_API_KEY=")
	args := []string{"task", "--verify", checkFixed, "--if-failing", "--base-url", r.server.URL}
	r.write("a.txt", "fixed\n")
	result := r.run(0, append(args, "--record", "c.jsonl")...)
	r.equal("the result", result.Get("[status,steps,verify.passed,sessionId]").Raw, `["completed",0,true,null]`)
	r.write("answer.txt", "of an earlier run\n")
	r.equal("stdout", r.command("--replay", "c.jsonl", "-o", "answer.txt").start().exits(0).stdout.String(), "")
	r.equal("the file", r.read("answer.txt"), "of an earlier run\n")
	r.run(1, "task", "--replay", "c.jsonl", "--verify", "false", "--if-failing")
	r.equal("requests", len(r.server.Requests()), 0)
	r.equal("logs", len(r.logs()), 0)
}

func TestProtectNamesEveryKindOfChange(t *testing.T) {
	r, repo := newRepoRig(t)
	repo.Commit("tests", "tests/a.py", "a\n", "tests/b.py", "b\n", "src/c_test.go", "c\n", ".gitignore", ".env\n*.log\n")
	r.write(".env", "A=1\n")
	r.serve(llmtest.Sequence(step(bash(`echo x > tests/a.py; mv tests/b.py b.py; rm src/c_test.go; echo A=2 > .env
		echo hidden.py >> .gitignore; touch tests/hidden.py tests/run.log`)), done))
	result := r.run(1, "task", "--protect", "tests/", "--protect", "*_test.go", "--protect", ".env", "--verify-retries", "0")
	r.equal("the error", result.Get("error.[code,message]").Raw, `["protected","the run changed protected files: `+
		`.env (modified), src/c_test.go (deleted), tests/a.py (modified), tests/b.py (deleted), tests/hidden.py (added)"]`)
}

func TestProtectedFilesCanBePutBack(t *testing.T) {
	r := brokenRig(t, step(bash("echo fixed > a.txt")), done, step(bash("echo broken > a.txt")), done)
	r.run(0, "task", "--protect", "a.txt")
	r.contains(string(r.server.Requests()[0].Body), "a file that matches: a.txt")
	r.contains(string(r.server.Requests()[2].Body), "a.txt (modified)")

	r.serve(llmtest.Sequence(step(write("fix.sh", "echo fixed > a.txt")), done))
	result := r.run(1, "task", "--protect", "a.txt", "--verify", "test -e fix.sh && sh fix.sh", "--verify-retries", "0")
	r.equal("changed by way of the check", result.Get("error.code").Str, "protected")
}

func TestSchemaShapesTheFinalAnswer(t *testing.T) {
	looking := llmtest.Turn{Text: "Looking.", Calls: []llmtest.Call{read("s.json")}}
	r := newRig(t, looking, llmtest.Turn{Text: `{"n": "one"}`}, llmtest.Turn{Text: "Here:\r\n```json\r\n{\"n\": 9007199254740993}\r\n```"})
	r.write("s.json", "\uFEFF{\r\n\"required\": [\"n\"], \"properties\": {\"n\": {\"type\": \"integer\"}}}")
	const output = `{"n":9007199254740993}`
	r.equal("stdout", r.command("task", "--schema", "s.json", "-o", "out", "--record", "c.jsonl").start().exits(0).stdout.String(), output+"\n")
	r.equal("the file", r.read("out"), output+"\n")
	r.contains(r.lastFeedback(), "/properties/n")
	r.equal("replayed", r.run(0, "--replay", "c.jsonl").Get("output|@ugly").Raw, output)

	r.serve(llmtest.Sequence(done))
	result := r.run(1, "task", "--schema", "s.json", "--verify-retries", "0", "--record", "c.jsonl")
	r.equal("the ending", result.Get("[error.code,output]").Raw, `["schema_mismatch"]`)
	r.equal("replayed", r.run(1, "--replay", "c.jsonl").Get("error.code").Str, "schema_mismatch")
	r.checkAtRest()
}

func TestChecksAreRecorded(t *testing.T) {
	for code, work := range map[string]string{"": "echo fixed > a.txt", "verify_failed": "echo no > a.txt", "protected": "echo true > check.sh"} {
		t.Run(code, func(t *testing.T) {
			r, status := brokenRig(t, done, step(bash(work)), done), min(len(code), 1)
			reset := func(script string) {
				r.write("a.txt", "broken\n")
				r.write("check.sh", script)
				r.must(os.RemoveAll(r.path("ran")))
			}
			const script = "echo x >> ran; " + checkFixed
			reset(script)
			const outcome = "[error,verify,steps,change.files]"
			recorded := r.run(status, "task", "--verify", "sh check.sh", "--protect", "*.sh", "--verify-retries", "1", "--record", "c.jsonl")
			r.equal("the code", recorded.Get("error.code").Str, code)
			for _, live := range [][]string{nil, {"--live", "tools"}} {
				reset(script)
				r.equal("the replay", r.run(status, append(live, "--replay", "c.jsonl")...).Get(outcome).Raw, recorded.Get(outcome).Raw)
				r.beside(0, append([]string{"cassette", "replay", "c.jsonl"}, live...)...)
			}
			if code == "" {
				reset("echo other; false")
				r.equal("a live check", r.run(1, "--replay", "c.jsonl", "--live", "tools").Get("divergence.where").Str, "verify: sh check.sh")
				r.run(3, "--replay", "c.jsonl", "--live", "tools", "--permission-mode", "danger-full-access")
				r.run(0, "--replay", "c.jsonl")
			}
			r.checkAtRest()
		})
	}
}

func TestIfFailingGoesOnAfterAFailure(t *testing.T) {
	r := brokenRig(t, step(bash("echo fixed > a.txt")), done)
	args := []string{"task", "--verify", checkFixed, "--if-failing", "--protect", "{b,c}.txt"}
	keyless := r.command(append(args, "--json")...)
	keyless.Env = append(keyless.Env, "DEEPSEEK_API_KEY=")
	r.equal("without a key", keyless.start().exits(4).result().Get("[error.code,verify.passed]").Raw, `["no_api_key",false]`)

	r.equal("with one", r.command(append(args, "--events")...).start().exits(0).final().Get("result.verify.passed").Raw, "true")
	r.contains(string(r.server.Requests()[0].Body), "{b,c}.txt")
	for _, flags := range [][]string{{"--events"}, {"--events", "--hold"}, {"--events", "--resume", "last"}} {
		r.equal("steps", r.command(append(args, flags...)...).start().exits(0).final().Get("result.steps").Raw, "0")
	}
	r.checkAtRest()
}

func TestProofFeedbackIsNoPrompt(t *testing.T) {
	r := brokenRig(t, done, done, done)
	r.run(1, "task", "--verify", checkFixed, "--verify-retries", "1")
	imported := r.beside(3, "cassette", "import", "last", "-o", "i.jsonl")
	r.contains(imported.stdout.String()+imported.stderr.String(), "failed a check")
	r.run(0, "more", "--resume", "last", "--drop-guards", "--record", "c.jsonl")
	r.equal("the earlier prompts", strings.Count(r.read("c.jsonl"), `"role":"user"`), 1)
	r.checkAtRest()
}
