//go:build linux

package e2e

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshkit/core/llm/llmtest"
)

var (
	faultSeed   = flag.Uint64("faults.seed", 1, "seed of the moments and sizes at which faults strike")
	faultRounds = flag.Int("faults.rounds", 2, "faults of each kind for each command")
)

// A writer is a command that writes. Its lines are for sh, in the workspace that storeWork leaves.
type writer struct {
	name, line string
	before     string // what it needs first
	settle     string // what the manual says to do after it was cut short
	noJSON     bool
	usesTools  bool // so it may succeed on a full disk with less done: a tool's failure is the model's to hear of
}

const (
	// undoNewChange takes back whatever a run had done so far.
	undoNewChange = `[ "$(dshkit review list --jq '.changes[0].id')" = "$NEWEST" ] || dshkit review undo`
	undoExecution = `dshkit git undo "$PENDING" --force || [ $? -le 3 ]`
)

var writers = []writer{
	{name: "run", line: "run edit -o ../out/answer", settle: undoNewChange, usesTools: true},
	{name: "run --resume", line: "run edit --resume $SESSION", settle: undoNewChange, usesTools: true},
	{name: "run --record", line: "run edit --record ../out/fix.jsonl", settle: undoNewChange, usesTools: true},
	{name: "run --replay", line: "run --replay ../edit.jsonl", settle: undoNewChange},
	{name: "run --hold", line: "run edit --hold", usesTools: true},
	{name: "run --gate", line: "run edit --gate true", settle: undoNewChange, usesTools: true},
	{name: "run --worktree", line: "run edit --worktree", usesTools: true},
	{name: "batch", before: "echo '[{id: a, task: edit}, {id: b, task: answer, needs: [a]}]' >../tasks.yaml", line: "batch ../tasks.yaml", settle: undoNewChange, usesTools: true},
	{name: "cassette record", line: "cassette record ../out/fix.jsonl -- dshkit run answer"},
	{name: "cassette replay --update", before: "dshkit run answer --record ../out/fix.jsonl; echo Be brief. >AGENTS.md", line: "cassette replay ../out/fix.jsonl --update"},
	{name: "cassette replay --junit", line: "cassette replay ../edit.jsonl -C . --junit ../out/page"},
	{name: "cassette mcp", line: `cassette mcp echo --record ../out/fix.jsonl -- sed -u 's/"method":"ping"/"result":{}/' <../ping`, noJSON: true,
		before: `echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' >../ping`},
	{name: "cassette import", line: "cassette import $SESSION -o ../out/fix.jsonl"},
	{name: "review capture", line: "review capture -- cp -R ../edits/. .", settle: undoNewChange},
	{name: "review undo", line: "review undo $APPLIED"},
	{name: "review accept", line: "review accept $HELD"},
	{name: "review reject", line: "review reject $HELD"},
	{name: "review --html", line: "review $APPLIED --html ../out/page"},
	{name: "git propose", line: "git propose --step 'git tag v2'"},
	{name: "git execute", line: "git execute $PENDING --confirm", settle: undoExecution},
	{name: "git execute --dry-run", line: "git execute $PENDING --dry-run"},
	{name: "git undo", before: "dshkit git execute $PENDING --confirm", line: "git undo $PENDING", settle: undoExecution},
	{name: "git resolve", before: "git commit -qam ours; ! git merge theirs", line: "git resolve mine.txt --take theirs"},
	{name: "git worktrees", before: "dshkit run edit --worktree --jq .worktree.path >../path; cd \"$(cat ../path)\"; git add .; git commit -qm Edit; git tag kept", line: "git worktrees --remove \"$(cat ../path)\""},
	{name: "export --since", before: `echo earlier >"../out/$SESSION.md"`, line: "export --since 1d -o ../out"},
	{name: "export", line: "export $SESSION -o ../out/page"},
	{name: "session fork", before: "dshkit run edit --resume $SESSION", line: "session fork $SESSION --turn 1 --restore"},
	{name: "session repair", before: `echo torn >>"$(dshkit session show $SESSION --jq .path)"`, line: "session repair $SESSION --in-place"},
	{name: "session rename", line: "session rename $SESSION Renamed"},
	{name: "session pin", line: "session pin $SESSION --undo"},
	{name: "session archive", line: "session archive $SESSION"},
	{name: "session prune", line: "session prune --older-than 1ms"},
	{name: "usage", before: "dshkit run answer", line: "usage --html ../usage.html"},
	{name: "doctor --sarif", before: `mkdir ../plugin; echo '{"name": "p", "dsh": {"bundle": {"patch": "p.yml"}}}' >../plugin/package.json; echo [] >../plugin/p.yml`, line: "doctor ../plugin --sarif ../out/page"},
}

// storeWork leaves one of everything that a user can have stored, beside uncommitted work.
const storeWork = `mkdir ../out ../edits
for n in 1 2 3 4 5 6; do seq $n 3000 >$n.txt; seq $n 2 4000 >../edits/$n.txt; done
echo base >mine.txt
git init -q -b main; git add .; git commit -qm base
git switch -qc theirs; echo theirs >mine.txt; git commit -qam theirs; git switch -q main
echo uncommitted >mine.txt; echo untracked >notes.txt

dshkit run edit --record ../edit.jsonl >&2; dshkit review undo >&2
echo "HELD=$(dshkit run edit --hold --jq .change.id)"
dshkit run add --record ../out/fix.jsonl --jq '"SESSION=\(.sessionId)\nAPPLIED=\(.change.id)"'
dshkit session rename last Kept >&2; dshkit session pin last >&2
echo "PENDING=$(dshkit git propose --step 'git reset --hard theirs' --step 'git clean -fd' --jq .id)"
echo "SPARE=$(dshkit git propose --step 'git tag spare theirs' --jq .id)"
echo earlier | tee ../out/answer >../out/page`

// inventory prints a line for each thing that must be whole: as it was, or as the command leaves it.
// It leaves out token counts and times. The first command finishes or rolls back what a killed one left.
const inventory = `dshkit review list >&2
echo "workspace $(find . -name .git -prune -o -type f -exec cksum {} + | sort | tr '\n' ' ') $(git rev-parse HEAD)"
git fsck --no-dangling >&2
echo "refs $(git show-ref | grep -v -e refs/heads/dshkit/ -e refs/heads/main | cksum)"
echo "proposal $(dshkit git execute $SPARE --dry-run --jq '[.state, .steps[].command]')"
echo "changes $(dshkit review $APPLIED --patch | cksum) $(dshkit review $HELD --patch | cksum)"
echo "session $(dshkit export $SESSION | grep -c Added.)"
echo "notes $(dshkit session list --archived --jq ".sessions[] | select(.id == \"$SESSION\") | [.title, .pinned, .archived]")"
echo "spent $(dshkit usage --jq ".total.usage.outputTokens >= $TOKENS")"
for file in ../out/*; do echo "$file $(sed 's/"usage":{[^}]*}//; s/time[a-z]*="[^"]*"//g' "$file" | cksum)"; done`

// nextCommands need every store, and git's index.
const nextCommands = `dshkit run next --record ../next.jsonl; dshkit review undo
dshkit git propose --step 'git add mine.txt' --json | dshkit git execute -`

// A victim is a home and a workspace with stored work, which can be put back as they were before a fault.
type victim struct {
	*rig
	writer
	random        *rand.Rand
	root, backup  string
	lifetime      time.Duration // of the command, with no fault
	before, after []string      // inventories, without the command and with it
}

func newVictim(r *rig, w writer) *victim {
	name := fnv.New64a()
	name.Write([]byte(w.name))
	v := &victim{rig: r, writer: w, random: rand.New(rand.NewPCG(*faultSeed, name.Sum64())), root: filepath.Dir(r.dir), backup: r.t.TempDir()}
	r.serve(v.reply)
	r.must(os.WriteFile(filepath.Join(v.root, ".gitconfig"), []byte("[user]\nname = test\nemail = test@example.com\n"), 0o600))
	r.env = append(r.env, strings.Fields(v.sh(storeWork))...)
	v.sh(w.before)
	r.env = append(r.env, strings.Fields(v.sh(`dshkit review list --jq '"NEWEST=\(.changes[0].id)"'; dshkit usage --jq '"TOKENS=\(.total.usage.outputTokens)"'`))...)
	v.before = v.inventory()
	r.output("cp", "-a", v.root+"/.", v.backup)
	start := time.Now()
	v.sh("dshkit " + w.line)
	v.lifetime = time.Since(start)
	v.after = v.inventory()
	return v
}

// reply does the task that the last prompt names.
func (v *victim) reply(request llmtest.Received) llmtest.Turn {
	last := request.Messages[len(request.Messages)-1]
	switch {
	case last.CallID != "" && strings.Contains(last.Text, "added.txt"):
		return llmtest.Turn{Text: "Added."}
	case last.Text == "add" || last.Text == "next":
		return step(write(strings.Replace(last.Text, "add", "added", 1)+".txt", "new\n"))
	case last.Text == "edit":
		return step(write("new/file.txt", "new\n"), bash(`for n in 1 2 3 4 5 6; do seq $n 2 4000 >$n.txt; done; rm -f notes.txt`))
	}
	return done
}

// sh returns what a script prints. Every command in it must succeed.
func (v *victim) sh(script string) string {
	v.t.Helper()
	var stderr strings.Builder
	cmd := v.program("bash", "-eo", "pipefail", "-O", "inherit_errexit", "-c", script)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		v.t.Fatalf("%v from:\n%s\nstdout: %s\nstderr: %s", err, script, stdout, &stderr)
	}
	return string(stdout)
}

func (v *victim) inventory() []string { return slices.Collect(strings.Lines(v.sh(inventory))) }

// reset puts everything back at the same paths, which the stores hold.
func (v *victim) reset() {
	v.output("sh", "-ec", `cd "$0"; find . -mindepth 1 -delete; cp -a "$1/." .; git -C "$2" status >/dev/null`, v.root, v.backup, v.dir)
}

// checkWhole holds a victim to the promise: nothing stored earlier is lost, and the next command works.
func (v *victim) checkWhole(fault string) {
	v.t.Helper()
	v.t.Log(fault)
	v.sh(v.settle)
	found := v.inventory()
	for _, line := range found {
		if !slices.Contains(v.before, line) && !slices.Contains(v.after, line) && !mayRemain(line) {
			v.t.Fatalf("%s: this is neither as it was nor as the command leaves it:\n%s\nbefore: %s\nafter: %s", fault, line, v.before, v.after)
		}
	}
	if len(found) < len(v.before) {
		v.t.Fatalf("%s: of %s only this is left: %s", fault, v.before, found)
	}
	v.sh(nextCommands)
}

// mayRemain is true of the start of a recording, which is kept beside the cassette that it did not replace.
func mayRemain(line string) bool { return strings.Contains(line, ".partial") }
