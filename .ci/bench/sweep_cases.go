package main

import "slices"

// A sweepCase is one use of a command. Its lines are for sh, in a scene's workspace.
type sweepCase struct {
	before  string // not timed; what it prints is $ID in the next two
	command string // without the program's name
	beside  string // the nearest work of a plain tool, if there is one
	prints  prints
	noJSON  bool
}

// prints is what shows that the work was done, in text and in JSON.
type prints [2]string

const (
	edited   = "git reset -q --hard start; git clean -fdq; cp -R ../edits/. .; "
	reset    = "git reset -q --hard start; git clean -fdq; "
	held     = reset + "dshkit run task --hold --jq .change.id"
	captured = reset + "dshkit review capture -- cp -R ../edits/. . >&2; "
	proposed = edited + "dshkit git propose --step 'git commit -am Edit' --jq .id"
	switched = reset + "dshkit git propose --step 'git reset --hard other' --jq .id"
	merging  = edited + "git commit -qam Edit; git merge other >&2 || true"
	session  = "cat ../session"
)

var (
	answered = prints{answer, answer}
	passed   = prints{"passed", `"failed":0`}
	someFile = prints{"0000.txt", "0000.txt"}
)

var sweepCases = slices.Concat(runCases, cassetteCases, reviewCases, gitCases, sessionCases, otherCases)

var runCases = []sweepCase{
	{before: reset, command: "run task", prints: answered},
	{before: reset, command: "run task --events", prints: answered, noJSON: true},
	{before: reset, command: "run task --record ../new.jsonl", prints: answered},
	{before: reset, command: "run --replay ../task.jsonl", prints: answered},
	{before: reset, command: "run task --verify true --protect '*.go'", prints: answered},
	{before: reset, command: "run task --hold", prints: answered, beside: "cp -a . ../copy$$"},
	{before: reset, command: "run task --gate true", prints: answered, beside: "cp -a . ../copy$$"},
	{before: reset, command: "run task --worktree", prints: answered, beside: "git worktree add -q ../copy$$"},
	{before: "dshkit session fork $(cat ../session) --turn 1 --jq .id", command: "run briefly --resume $ID", prints: answered},
	{before: reset, command: "batch ../tasks.yaml", prints: prints{"completed", answer}},
}

var cassetteCases = []sweepCase{
	{before: reset, command: "cassette replay ../task.jsonl", prints: passed},
	{before: reset, command: "cassette replay ../task.jsonl --live tools", prints: passed},
	{before: reset, command: "cassette replay ../suite", prints: passed},
	{before: reset, command: "cassette record ../new.jsonl -- dshkit run task", prints: prints{answer, `"error":null`}},
	{before: reset, command: "cassette replay ../task.jsonl -- dshkit run task", prints: prints{answer, `"error":null`}},
	{command: "cassette mcp echo --record ../mcp.jsonl -- sh ../server.sh <../calls", prints: prints{`"result"`}, noJSON: true},
	{before: "dshkit cassette mcp echo --record ../mcp.jsonl -- sh ../server.sh <../calls >&2", command: "cassette mcp echo --replay ../mcp.jsonl <../calls", prints: prints{`"result"`}, noJSON: true},
	{before: session, command: "cassette import $ID -o ../new.jsonl", prints: prints{"new.jsonl", "new.jsonl"}},
	{command: "cassette show ../task.jsonl", prints: answered},
	{command: "cassette diff ../task.jsonl ../suite/0.jsonl", prints: prints{"same", `"error":null`}},
	{command: "cassette scan ../suite", prints: prints{"cassette", `"error":null`}},
}

var reviewCases = []sweepCase{
	{before: reset, command: "review capture -- cp -Rv ../edits/. .", prints: prints{"0000.txt", `"modified"`}},
	{before: captured, command: "review show", prints: someFile, beside: "git diff"},
	{before: captured, command: "review show --html -", prints: someFile, noJSON: true, beside: "git diff"},
	{before: captured, command: "review list", prints: prints{"applied", "applied"}},
	{before: captured, command: "review undo", prints: someFile, beside: "git checkout -q ."},
	{before: held, command: "review accept $ID", prints: someFile},
	{before: held, command: "review reject $ID", prints: prints{"eject", "rejected"}},
}

var gitCases = []sweepCase{
	{command: "git check 'git push --force-with-lease'", prints: prints{"high", "high"}},
	{before: edited, command: "git state", prints: someFile, beside: "git status"},
	{before: reset, command: "git log -n 2000", prints: prints{"Step", "Step"}, beside: "git log -n 2000 --graph"},
	{command: "git show other", prints: someFile, beside: "git show other"},
	{command: "git refs", prints: prints{"topic-0", "topic-0"}, beside: "git branch -vv"},
	{before: edited, command: "git propose 'commit it'", prints: prints{"git commit", "git commit"}, beside: "git status"},
	{before: switched, command: "git execute $ID --dry-run", prints: someFile, beside: "git reset -q --hard other"},
	{before: switched, command: "git execute $ID --confirm", prints: prints{"reset", "reset"}, beside: "git reset -q --hard other"},
	{before: proposed + " | xargs dshkit git execute >&2", command: "git undo", prints: prints{"main", "main"}, beside: "git reset -q HEAD~"},
	{before: merging, command: "git conflicts", prints: someFile, beside: "git diff"},
	{before: merging, command: "git resolve notes/00/0000.txt --take theirs", prints: someFile, beside: "git checkout --theirs notes/00/0000.txt"},
	{before: edited + "git add -u", command: "git message", prints: answered, beside: "git diff --cached"},
	{before: reset + "dshkit git worktrees | grep -q dshkit/ || dshkit run task --worktree >&2", command: "git worktrees", prints: prints{"dshkit/", "dshkit/"}},
}

var sessionCases = []sweepCase{
	{before: session, command: "export $ID", prints: answered},
	{before: session, command: "export $ID --format html", prints: answered, noJSON: true},
	{before: "rm -rf ../exports", command: "export --since 90d --all -o ../exports", prints: prints{".md", ".md"}, beside: unpack},
	{command: "session list --all", prints: prints{"Task 0", "Task 0"}, beside: unpack},
	{before: session, command: "session show $ID", prints: prints{"completed", "completed"}},
	{command: "session search 'deadline passed'", prints: prints{"8443", "8443"}, beside: unpack},
	{before: session, command: "session trace $ID", prints: prints{"read", "read"}},
	{before: session, command: "session fork $ID --turn 1", prints: prints{"session", "session-"}},
	{before: "rm -f ../mended.zstd", command: "session repair ../torn.jsonl.zstd -o ../mended.zstd", prints: prints{"mended.zstd", "mended.zstd"}},
	{before: session, command: "session rename $ID Renamed", prints: prints{"Renamed", "Renamed"}},
	{before: session, command: "session pin $ID", prints: prints{"inned", "true"}},
	{before: "dshkit session fork $(cat ../session) --turn 1 --jq .id", command: "session archive $ID", prints: prints{"rchived", "true"}},
	{command: "session prune --older-than 1s --dry-run", prints: prints{"session", "session-"}},
	{command: "usage", prints: prints{"CNY", "CNY"}, beside: unpack},
	{command: "usage --html ../new.html", prints: prints{"CNY", "CNY"}, beside: unpack},
}

const unpack = "zstd -tqr ../dsh/sessions"

var otherCases = []sweepCase{
	{command: "balance", prints: prints{"110", "110"}},
	{command: "doctor --profile many --dsh-version 0.2.2-rc.1", prints: prints{"plugin", "notes-0"}},
	{command: "doctor --env", prints: prints{"sandbox", "sandbox"}},
	{command: "config", prints: prints{"max-steps", "max-steps"}},
	{command: "completion --line 'dshkit git pro'", prints: prints{"propose", "propose"}},
}
