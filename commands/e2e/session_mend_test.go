//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
	"dshkit/core/session/sessiontest"
)

// mend runs `dshkit session ARGS... --json`.
func (r *rig) mend(status int, args ...string) gjson.Result {
	r.t.Helper()
	p := r.command(append(args, "--json")...)
	p.Args[1] = "session"
	return p.start().exits(status).result()
}

// dshFiles is all that dsh's home holds.
func (r *rig) dshFiles() map[string]string {
	files := map[string]string{}
	r.must(filepath.WalkDir(r.path("../.dsh"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		files[path] = string(data)
		return err
	}))
	return files
}

func (r *rig) fromCorpus(pattern string) string {
	r.t.Helper()
	paths, _ := filepath.Glob("../shared/corpus/" + pattern)
	if len(paths) == 0 {
		r.t.Skip("the corpus is absent")
	}
	return paths[0]
}

func TestResumeAndForkOfDshSessionsMakeCopies(t *testing.T) {
	for generation, name := range []string{"v0/acp-fs-edit/session.jsonl", "v1/*/session.v1.jsonl", "v2/*/session.v2.jsonl", "v3/*/session.v3.jsonl", "v4/*/session.v4.jsonl"} {
		t.Run(fmt.Sprint("v", generation), func(t *testing.T) {
			r := newRig(t, done, done)
			log, err := os.ReadFile(r.fromCorpus("dsh-sessions/" + name))
			r.must(err)
			r.write("../.dsh/sessions/--p--/theirs/"+filepath.Base(name), strings.ReplaceAll(string(log), "{{cwd}}", r.dir))
			before := r.dshFiles()

			for _, session := range []string{"theirs", r.mend(0, "fork", "theirs", "--turn", "1").Get("id").Str} {
				r.contains(r.run(0, "--resume", session, "Go on.").Get("sessionPath").Str, r.home)
				r.equal("the old conversation was sent", len(r.lastMessages()) > 3, true)
			}
			r.equal("sessions", len(r.logs()), 2)
			r.equal("dsh's home", r.dshFiles(), before)
			r.checkAtRest()
		})
	}
}

func TestForkRestoresAllOrNothing(t *testing.T) {
	r := newRig(t, step(write("a", "1")), done, step(write("b", "2")), done, step(read("a")), step(edit("a", "1", "3")), done, done)
	id := r.run(0, "first").Get("sessionId").Str
	r.run(0, "--resume", id, "second")
	r.run(0, "--resume", id, "third")
	r.mend(2, "fork", id)
	r.mend(2, "fork", id, "--turn", "4")

	r.write("b", "mine")
	r.equal("code", r.mend(3, "fork", id, "--turn", "1", "--restore").Get("error.code").Str, "stale")
	r.equal("after the refusal", []any{r.read("a"), r.read("b"), len(r.logs())}, []any{"3", "mine", 1})

	r.write("b", "2")
	fork := r.mend(0, "fork", id, "--turn", "1", "--restore")
	r.equal("restored", fork.Get("restored.files.#.status").Raw, `["modified","deleted"]`)
	r.equal("a", r.read("a"), "1")
	r.equal("restored again", r.mend(0, "fork", id, "--turn", "1", "--restore").Get("restored").Raw, "null")
	r.run(0, "--resume", fork.Get("id").Str, "another way")
	sent := fmt.Sprint(r.lastMessages()[1:])
	r.equal("turns sent", []bool{strings.Contains(sent, "first"), strings.Contains(sent, "second")}, []bool{true, false})
	r.checkAtRest()

	r.must(os.RemoveAll(filepath.Join(r.home, "changes")))
	r.contains(r.mend(3, "fork", id, "--turn", "1", "--restore").Get("error.message").Str, "no change of it is kept")
}

func TestForkCannotRestoreWhatDshDid(t *testing.T) {
	r := newRig(t)
	log, err := filepath.Abs(r.fromCorpus("dsh-written/resumed-after-kill9/*/*/*.zstd"))
	r.must(err)
	r.contains(r.mend(3, "fork", log, "--turn", "1", "--restore").Get("error.message").Str, "dsh saves no earlier versions")
	r.equal("sessions", len(r.logs()), 0)
}

// damagedDshLogs fills dsh's home with a log of real dsh, harmed in a different way under each id.
func (r *rig) damagedDshLogs() (ids []string) {
	logged, err := sessiontest.Rows(r.fromCorpus("dsh-written/bugfix/*/*/*.zstd"))
	r.must(err)
	encoder, err := zstd.NewWriter(nil)
	r.must(err)
	var rows, retimed [][]byte
	for _, row := range logged[1:] {
		rows = append(rows, encoder.EncodeAll([]byte(row.Raw+"\n"), nil))
		retimed = append(retimed, encoder.EncodeAll([]byte(strings.Replace(row.Raw, `"time":1`, `"time":2`, 1)+"\n"), nil))
	}
	first := func(eventType string) int {
		return slices.IndexFunc(logged[1:], func(row gjson.Result) bool { return row.Get("type").Str == eventType })
	}
	reply, result := first("assistant/message"), first("tool/result")
	project := strings.NewReplacer("/", "-", " ", "~0020", "项目", "~9879~76EE").Replace(r.dir)
	for id, frames := range map[string][][]byte{
		"torn":          append(slices.Clone(rows[:result]), rows[result][:20]),
		"lost-dequeue":  slices.Concat(rows[:first("turn/start")], rows[first("step/start"):]),
		"not-started":   rows[:reply+1],
		"lost-result":   slices.Concat(rows[:result], rows[result+1:]),
		"bad-frame":     slices.Concat(rows[:reply], [][]byte{bytes.Repeat([]byte("x"), 40)}, rows[reply+1:]),
		"rewound":       slices.Concat(rows, retimed[first("turn/start"):]),
		"rewound-early": slices.Concat(rows[:result], retimed[reply:]),
		"rewound-late":  slices.Concat(rows, retimed[result:]),
	} {
		header := fmt.Appendf(nil, `{"type":"session","version":0,"id":%q,"createdAt":1,"cwd":%q,"delegationDepth":0}`+"\n", id, r.dir)
		r.write("../.dsh/sessions/-"+project+"--/"+id+"/session.jsonl.zstd", string(encoder.EncodeAll(header, nil))+string(bytes.Join(frames, nil)))
		ids = append(ids, id)
	}
	return ids
}

func TestRepairMakesARefusedSessionResumable(t *testing.T) {
	r := newRig(t, done)
	r.damagedDshLogs()
	before := r.dshFiles()
	r.contains(r.run(2, "--resume", "bad-frame", "Go on.").Get("error.hint").Str, "dshkit session repair")

	repaired := r.mend(0, "repair", "bad-frame")
	r.equal("lost", regexp.MustCompile(`events \d+ to \d+ are missing.*frame at byte \d+ is damaged`).MatchString(repaired.Get("lost").Raw), true)
	r.equal("a second repair", r.mend(0, "repair", "bad-frame").Get("[path,written]").Raw, "["+repaired.Get("path").Raw+",false]")
	r.equal("sessions that could be counted", len(r.logs()), 0)
	r.run(0, "--resume", repaired.Get("path").Str, "Go on.")

	r.mend(2, "repair", "torn", "-o", "out.jsonl", "--in-place")
	r.mend(0, "repair", "torn", "-o", "out.jsonl")
	r.contains(r.read("out.jsonl"), "TOOL_OUTCOME_UNKNOWN")
	r.mend(2, "repair", "rewound", "-o", "out.jsonl")
	r.equal("dsh's home", r.dshFiles(), before)
}

// dshLoader prints whether dsh's storage and its optional ordering checks take each session.
const dshLoader = `
const resolve = require("module").createRequire(require("fs").realpathSync(process.argv[2] + "/@deepseek-ai/dsh/package.json")).resolve;
const load = (name) => import(resolve("@deepseek-ai/dsh-" + name));
(async () => {
  const { Context } = await import(resolve("@deepseek-ai/cordis"));
  const [storage, judge] = [new Context(), new Context()];
  for (const [context, name, config] of [
    [storage, "session"], [storage, "session-persistence-jsonl", { root: process.env.HOME + "/.dsh/sessions" }],
    [judge, "session"], [judge, "invariants"], [judge, "session/invariant"],
  ]) await load(name).then((module) => context.plugin(module.default ?? module, config));
  for (const id of (await storage.sessionPersistence.list()).map((header) => header.id)) {
    await storage.sessionPersistence.inspect(id).then((log) => judge.sessions.create(id, { seed: log.events }).deriveMessages())
      .then(() => console.log(id, "loads"), (error) => console.log(id, "is refused:", error.message));
  }
})().then(() => process.exit());
`

// dshResumer is a dsh plugin that takes one more turn in each session of $SESSIONS.
const dshResumer = `
export const inject = ["agents", "sessions", "sessionPersistence"];
async function resumeAll(ctx) {
  await ctx.get("loader").await();
  for (const id of process.env.SESSIONS.split(" ")) {
    const agentOptions = { provider: "deepseek-official", model: "deepseek-v4-flash" };
    const { agent } = await ctx.agents.resume({ resumeSessionId: id, agentOptions });
    agent.followup({ id: "again", role: "user", source: { kind: "user" }, content: [{ type: "text", text: "Go on." }] });
    await agent.whenIdle();
    await ctx.sessions.flush(agent.session);
    console.log(id, agent.session.events.findLast((event) => event.type === "turn/end").data.reason.kind);
  }
}
export const apply = (ctx) => void resumeAll(ctx).catch(console.log).then(() => ctx.get("appExit")(0));
`

func TestDshResumesRepairedLogs(t *testing.T) {
	r := newRig(t)
	modules := r.withPeer("dsh")
	r.serve(llmtest.Sequence(slices.Repeat([]llmtest.Turn{done}, 30)...))
	ids := r.damagedDshLogs()
	r.write("load.cjs", dshLoader)
	r.write("resume.mjs", dshResumer)
	r.write("resume.yml", fmt.Sprintf("- {id: headless-runner, disabled: true}\n- insert: [{id: resume, name: %q}]\n", r.path("resume.mjs")))
	peer := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "env", args...)
		cmd.Dir, cmd.Env = r.dir, append(slices.Clone(r.env), "SESSIONS="+strings.Join(ids, " "), "DSH_TELEMETRY_DISABLED=1",
			"DEEPSEEK_BASE_URL="+r.server.URL, "DEEPSEEK_SEARCH_BASE_URL="+r.server.URL)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	r.contains(peer("node", "load.cjs", modules), "rewound is refused")

	for _, id := range ids {
		r.equal("written", r.mend(0, "repair", id, "--in-place").Get("written").Bool(), true)
	}
	loaded := peer("node", "load.cjs", modules)
	resumed := peer(filepath.Join(modules, ".bin", "dsh"), "--profile", "headless", "--patch", r.path("resume.yml"), "unused")
	for _, id := range ids {
		r.contains(loaded, id+" loads\n")
		r.contains(resumed, id+" completed\n")
		r.equal("healthy after dsh's turn", r.mend(0, "repair", id).Get("healthy").Bool(), true)
	}
	asked := slices.DeleteFunc(r.server.Requests(), func(request llmtest.Received) bool { return !gjson.GetBytes(request.Body, "tools").Exists() })
	r.equal("requests, so no prompt ran again", len(asked), len(ids))
}
