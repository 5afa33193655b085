//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

// withPeer puts Node on the rig's PATH and returns the peer's node_modules.
func (r *rig) withPeer(name string) string {
	r.t.Helper()
	peers := os.Getenv("DSHKIT_PEERS")
	if peers == "" {
		r.t.Skipf("needs the real %s: set DSHKIT_PEERS to the folder that `bash .ci/peers` prints", name)
	}
	r.env = append(r.env, "PATH="+filepath.Join(peers, "node24", "bin")+":"+os.Getenv("PATH"))
	return filepath.Join(peers, name, "node_modules")
}

// proxied runs `dshkit cassette ARGS...`, which must succeed.
func (r *rig) proxied(args ...string) *process {
	r.t.Helper()
	p := r.command(args...)
	p.Args[1] = "cassette"
	return p.start().exits(0)
}

// dshRig is a project with a bug, on a machine of its own.
func dshRig(t *testing.T, turns ...llmtest.Turn) (r *rig, dsh []string) {
	r = newRig(t)
	r.serve(llmtest.ByStep(turns...))
	r.write("sum.sh", "sum() {\n\techo $(($1 - $2))\n}\n")
	r.write("test.sh", ". ./sum.sh\ngot=$(sum 40 2)\necho \"sum gave $got\"\n[ \"$got\" = 42 ]\n")
	r.write("AGENTS.md", "Indent with tabs.\n")
	r.env = append(r.env, "DSH_HOME="+r.path("../dsh"), "DSH_TELEMETRY_DISABLED=1")
	return r, []string{"--", filepath.Join(r.withPeer("dsh"), ".bin", "dsh"), "--profile", "headless", "Fix the failing test."}
}

func TestUsageLeavesOutWhatDshLoggedInAReplay(t *testing.T) {
	r, dsh := dshRig(t, step(read("sum.sh")), done)
	spent := func() string {
		p := r.command("--jq", `.total | "\(.requests) \(.cost.amount != "0")"`)
		p.Args[1] = "usage"
		return strings.TrimSpace(p.start().exits(0).stdout.String())
	}
	file := r.path("../read.jsonl")
	r.proxied(append([]string{"record", file}, dsh...)...)
	r.equal("after recording", spent(), "2 true")
	r.proxied(append([]string{"replay", file}, dsh...)...)
	r.equal("after replaying", spent(), "2 true")
}

func TestProxyReplaysDshElsewhere(t *testing.T) {
	shell := func(command string, more ...any) llmtest.Turn {
		return step(call("bash", append([]any{"command", command, "description", "Run it"}, more...)...))
	}
	first, dsh := dshRig(t,
		shell("sh test.sh"),
		step(call("glob", "pattern", "**/*.sh"), call("grep", "pattern", `sum\(\)`)),
		step(read("test.sh")),
		step(read("sum.sh")),
		step(edit("sum.sh", "$1 - $2", "$1 + $2")),
		shell("sh test.sh", "run_in_background", true),
		step(write("CHANGES.md", "sum adds.\n")),
		done,
	)
	first.write("../dsh/AGENTS.md", "Call me by my nickname.\n")
	file := first.path("../fix.jsonl")
	first.proxied(append([]string{"record", file}, dsh...)...)
	first.server.Close()
	first.contains(string(first.server.Requests()[len(first.server.Requests())-1].Body), "nickname")
	recorded := first.read("../fix.jsonl")
	first.contains(recorded, "Indent with tabs.")
	first.equal("exchanges, with the title", strings.Count(recorded, `{"kind":"http"`), 9)
	for _, private := range []string{"nickname", first.dir, "dummy-key", "Read its output with"} {
		first.equal("mentions of "+private, strings.Count(recorded, private), 0)
	}

	second, _ := dshRig(t)
	second.env = append(second.env, "TZ=Pacific/Kiritimati", "DEEPSEEK_API_KEY=")
	replay := second.proxied(append([]string{"replay", file, "--fault", "3:500", "--fault", "5:cut"}, dsh...)...)
	second.equal("drift in prompts", strings.Count(replay.stderr.String(), "the request differs"), 0)
	second.contains(replay.stdout.String(), "Done.")
	second.contains(second.read("sum.sh"), "$1 + $2")
	second.equal("CHANGES.md", second.read("CHANGES.md"), "sum adds.\n")
	second.equal("live requests", len(second.server.Requests()), 0)
}

// sdkProgram holds a conversation with one tool call through an official client, and prints what it saw.
// The clients retry a request by themselves, but leave a broken body to their caller.
const sdkProgram = `
const [sdk, stream] = [process.argv[2], process.argv[3] === "stream"];
let attempts = 0;
const options = { baseURL: process.env.DEEPSEEK_BASE_URL, apiKey: process.env.DEEPSEEK_API_KEY, maxRetries: 3, timeout: 2000,
  fetch: (...args) => (attempts++, fetch(...args)) };
const messages = [{ role: "user", content: "It is " + new Date() + " in " + process.cwd() }];
const request = { model: "deepseek-flash", max_tokens: 100, messages };
const patiently = async (ask, left = 2) => {
  try { return await ask({ signal: stream ? AbortSignal.timeout(4000) : undefined }); }
  catch (error) { if (error.status || !left) throw error; return patiently(ask, left - 1); }
};
const programs = {
  async openai() {
    const api = new (require("openai"))(options).chat.completions;
    const ask = () => patiently((how) => stream ? api.stream(request, how).finalChatCompletion() : api.create(request, how));
    const { message, finish_reason } = (await ask()).choices[0], [call] = message.tool_calls;
    messages.push(message, { role: "tool", tool_call_id: call.id, content: "42" });
    const last = await ask();
    return [message.content, call.function.arguments, finish_reason, last.choices[0].message.content, last.usage.completion_tokens];
  },
  async anthropic() {
    const api = new (require("@anthropic-ai/sdk"))(options).messages;
    const ask = () => patiently((how) => stream ? api.stream(request, how).finalMessage() : api.create(request, how));
    const { content, stop_reason } = await ask(), call = content.at(-1);
    messages.push({ role: "assistant", content }, { role: "user", content: [{ type: "tool_result", tool_use_id: call.id, content: "42" }] });
    const last = await ask();
    return [content.map((block) => block.thinking ?? block.text), call.input, stop_reason, last.content[0].text, last.usage.output_tokens];
  },
};
programs[sdk]().then((seen) => console.log(JSON.stringify(seen), "attempts:", attempts));
`

func TestProxyWithOfficialClients(t *testing.T) {
	for _, name := range []string{"openai plain", "openai stream", "anthropic plain", "anthropic stream"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, llmtest.Turn{Status: 500}, llmtest.Turn{Reasoning: "Hm.", Text: "我看看。", Calls: []llmtest.Call{read("a.txt")}}, done)
			r.env = append(r.env, "NODE_PATH="+r.withPeer("sdks"))
			r.write("ask.cjs", sdkProgram)
			program := append([]string{"--", "node", "ask.cjs"}, strings.Fields(name)...)
			seen, attempts, _ := strings.Cut(r.proxied(append([]string{"record", "c.jsonl"}, program...)...).stdout.String(), "attempts: ")
			r.contains(seen, "我看看。")
			r.equal("attempts while recording", attempts, "3\n")
			r.server.Close()

			r.env = append(r.env, "TZ=Asia/Shanghai", "DEEPSEEK_API_KEY=")
			replay := func(flags string) string {
				replayed := r.proxied(append(strings.Fields("replay c.jsonl "+flags), program...)...)
				// The date is in the user's message, so it is reported; nothing else may differ.
				r.contains(replayed.stderr.String(), "drift: step 1: the request differs in messages[0].content")
				r.equal("drifts", strings.Count(replayed.stderr.String(), "drift:"), 1)
				return replayed.stdout.String()
			}
			r.equal("replay", replay(""), seen+"attempts: 2\n")
			r.equal("replay with faults", replay("--fault 1:429 --fault 1:500 --fault 2:cut --fault 2:stall"), seen+"attempts: 6\n")
		})
	}
}
