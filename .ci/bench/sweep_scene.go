package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/llm/llmtest"
)

// A scene is a repository, a dsh home and what else the commands need, all in proportion to one scale.
// For each unit it has 200 files, 200 commits, 2 branches, 2 edited files, 2 steps in a run,
// 10 logs of 100 KB, 20 MCP calls, and one task of a batch, cassette of a suite and plugin.
type scene struct {
	bench *bench
	scale int
	dir   string
	turns []llmtest.Turn
}

// recordScene stores the run that the cassette and session commands work on.
const recordScene = `git reset -q --hard; git tag start
dshkit run task --record ../task.jsonl --jq .sessionId >../session
head -c -100 "$(dshkit session show last --jq .path)" >../torn.jsonl.zstd
git reset -q --hard
mkdir ../suite
dshkit run task --record ../suite/0.jsonl
for i in $(seq 1 %d); do cp ../suite/0.jsonl ../suite/$i.jsonl; done`

const echoServer = `n=0
while read -r line; do
	n=$((n + 1))
	echo '{"jsonrpc":"2.0","id":'$n',"result":{"content":[{"type":"text","text":"note '$n'"}]}}'
done`

func (b *bench) newScene(scale int) (*scene, error) {
	s := &scene{bench: b, scale: scale, dir: b.path(fmt.Sprint("scene-", scale))}
	notes := b.notes(200 * scale)
	for i := range 2 * scale {
		s.turns = append(s.turns, step(readCall(notePath(i*100))))
	}
	s.turns = append(s.turns, step(bashCall("cp -R "+filepath.Join(s.dir, "edits")+"/. .")), llmtest.Turn{Text: answer})
	err := errors.Join(
		s.inputs(notes).write(s.dir),
		os.Symlink(b.binary, filepath.Join(s.dir, "dshkit")),
		b.writeDshHome(filepath.Join(s.dir, "dsh"), 10*scale, 1e6*float64(scale)),
		b.prepareGit(filepath.Join(s.dir, "work"), s.history(notes), "git init -q -b main; git fast-import --quiet"),
	)
	if err == nil {
		_, err = s.shell("", fmt.Sprintf(recordScene, scale-1))
	}
	return s, err
}

func (s *scene) inputs(notes files) files {
	var tasks, calls strings.Builder
	for i := range s.scale {
		fmt.Fprintf(&tasks, "- {id: task-%d, task: briefly, permission-mode: read-only}\n", i)
	}
	for i := range 20 * s.scale {
		fmt.Fprintf(&calls, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"get","arguments":{"note":%[1]d}}}`+"\n", i+1)
	}
	inputs := profileOf(s.scale).with(files{
		"tasks.yaml": tasks.String(), "calls": calls.String(), "server.sh": echoServer,
		".gitconfig": "[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
	})
	for i := range 2 * s.scale {
		inputs["edits/"+notePath(i*100)] = "edited\n" + notes[notePath(i*100)]
	}
	return inputs
}

// history is input for git fast-import. The branch "other" changes the lines that the edits do.
func (s *scene) history(notes files) string {
	var out strings.Builder
	commit := func(branch string, n int, from string, changed files) {
		fmt.Fprintf(&out, "commit refs/heads/%s\ncommitter bench <bench@example.com> %d +0000\ndata <<END\nStep %d\nEND\n%s", branch, 1_700_000_000+n, n, from)
		for _, path := range slices.Sorted(maps.Keys(changed)) {
			fmt.Fprintf(&out, "M 644 inline %s\ndata %d\n%s\n", path, len(changed[path]), changed[path])
		}
	}
	commit("main", 0, "", notes)
	for n := 1; n < len(notes); n++ {
		commit("main", n, "", files{"version": fmt.Sprintln(n)})
	}
	theirs := files{}
	for i := range 2 * s.scale {
		theirs[notePath(i*100)] = "theirs\n" + notes[notePath(i*100)]
		commit(fmt.Sprint("topic-", i), len(notes)+i, "from refs/heads/main\n", files{"topic": fmt.Sprintln(i)})
	}
	commit("other", 2*len(notes), "from refs/heads/main\n", theirs)
	return out.String()
}

// reply plays every part: the run, the short task, the proposer and the account.
func (s *scene) reply(request llmtest.Received) llmtest.Turn {
	switch {
	case request.Path == "/user/balance":
		return llmtest.Turn{Body: `{"is_available":true,"balance_infos":[{"currency":"CNY","total_balance":"110.00","granted_balance":"10.00","topped_up_balance":"100.00"}]}`}
	case bytes.Contains(request.Body, []byte(`"name":"git_propose"`)):
		return llmtest.ByStep(step(call("git_repo_state", "{}")), step(call("git_propose", `{"intent":"Commit","explanation":"All of it.","steps":["git commit -am Edit"]}`)), llmtest.Turn{Text: answer})(request)
	case len(request.Tools) == 0 || bytes.Contains(request.Body, []byte(`briefly"`)):
		return llmtest.Turn{Text: answer}
	}
	return llmtest.ByStep(s.turns...)(request)
}

// shell runs before, and then measures line.
func (s *scene) shell(before, line string) (outcome, error) {
	server := llmtest.Start(s.reply)
	defer server.Close()
	run := func(script, id string) (outcome, error) {
		start := func(b *bench, _, url string) (launch, error) {
			how, err := launchDshkit(b, filepath.Join(s.dir, "state"), url)
			how.args = []string{"sh", "-ec"}
			how.env = append(how.env, "ID="+id, "HOME="+s.dir, "DSH_HOME="+filepath.Join(s.dir, "dsh"), "PATH="+s.dir+":"+os.Getenv("PATH"))
			return how, err
		}
		return s.bench.execute(job{agent: agent{name: "sh", launch: start}, command: []string{script}}, filepath.Join(s.dir, "work"), server.URL)
	}
	prepared, err := run("rm -rf ../copy*; "+before, "")
	if err != nil {
		return outcome{}, fmt.Errorf("%s: %w", before, err)
	}
	return run(line, strings.TrimSpace(string(prepared.stdout)))
}
