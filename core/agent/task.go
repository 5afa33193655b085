// Package agent holds the types through which the agent loop, cassettes, the
// session log and the commands meet, and the Runners that track, hold or gate a
// run's change. Start at Task and Runner.
package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"time"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

// Runner carries out a task. The Result holds what was found even when there is an error.
type Runner func(context.Context, Task) (Result, error)

// Task is one turn of an agent and all that it needs.
type Task struct {
	Spec  Spec
	Grant Grant

	Root string // the workspace as it is logged
	Dir  string // where tools work: Root, a private copy of it, or its counterpart in a worktree
	Temp string // the run's private temporary folder, made on first use and removed at the end

	Original string    // the root of the project that Dir stands in for; empty if Dir is Root
	Worktree *Worktree // nil unless Dir lies in one of the task's own

	Copy *change.PrivateCopy // nil unless Dir lies in one
	Held bool                // what is done in Copy is held for Root
	Gate Gate                // nil: every call lands as it is made

	Outputs []string // files that the run itself writes, such as its cassette: no part of its change

	// Baselines are files that hand the fingerprints of the protected files on to a run that continues this one.
	Baselines []string

	Files   Files
	Session Session
	History []llm.Message

	LogChild func(Runner) Runner // gives a subagent a session below this one; nil when no log is kept

	Lane    string          // names this agent among those of one run; empty for the first
	System  string          // empty: the coding agent's system prompt, and facts about its workspace
	Tools   Toolbox         // nil: the built-in tools
	Tap     Tap             // nil: everything is live
	Budget  *billing.Budget // shared with subagents and a batch
	Changes *change.Tracker
	Emit    func(Event)
}

// Spec is what the user asks for. It can be stored, and so grants nothing.
type Spec struct {
	Job           string // the command that brings its own system prompt and tools; empty for run
	Prompt        string
	Attachments   []Attachment
	Skills        []string // loaded before the first request
	Plan          bool     // the answer is a plan, for a later turn to carry out
	Model         string
	VisionModel   string // looks at images for a Model that cannot
	Effort        llm.Effort
	ContextWindow int // in tokens; 0 leaves it to the server
	Limits        Limits
	Proof         Proof
	Gated         bool // no change may land that a gate has not accepted
}

// Limits stop a run. The limit on cost belongs to the Budget.
type Limits struct {
	Timeout  time.Duration
	MaxSteps int
	Scripted bool // the replies are played back and end by themselves, so repeats are no loop
}

// WithTimeout returns a context that ends, with a timeout as its cause, when the time is up.
func (l Limits) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	cause := core.Errorf(core.Timeout, "the task was not finished after %s", l.Timeout).WithHint("raise --timeout")
	return context.WithTimeoutCause(ctx, l.Timeout, cause)
}

// Grant is what a run may reach and do. It only ever comes from the caller.
type Grant struct {
	Endpoint   llm.Endpoint
	Permission core.Permission
	AddDirs    []string         // writable besides the workspace
	Home       string           // dshkit's own state, which tools may not alter
	Secrets    []string         // files that tools may not read
	Keep       change.Retention // of the changes stored there
	Vars       core.Vars        // the caller's environment, secrets included
	Verify     string           // the check that the caller named; any other runs only in the sandbox
	NoKey      error            // ends a run that turns out to need the model
	Tools      []string         // globs of the tools that are offered; empty for all
	Deny       []string         // globs of tools, and patterns of commands
	NoNetwork  bool             // for shell commands
	Servers    []Server         // of MCP
}

// Session places a run in its log. It is zero when no log is kept.
type Session struct {
	ID     string
	Folder string // that holds the log
	Turns  int    // how many turns came before this one
}

// CacheDir is the build cache that this project's tools may write.
func (t Task) CacheDir() string {
	sum := sha256.Sum256([]byte(t.Root))
	return filepath.Join(t.Grant.Home, "cache", hex.EncodeToString(sum[:8]))
}

// Redactor knows the secrets that the run can come across.
func (t Task) Redactor() *redact.Redactor {
	// The key may have come from a file of dsh's.
	vars := append(slices.Clip(t.Grant.Vars), core.KeyVariable+"="+t.Grant.Endpoint.Key)
	for _, server := range t.Grant.Servers {
		vars = append(vars, server.secrets()...)
	}
	return redact.New(vars, t.Dir, tree.ProjectRoot(t.Dir))
}

// Listening returns t with one more listener, which hears each event first.
func (t Task) Listening(listen func(Event)) Task {
	next := t.Emit
	t.Emit = func(event Event) {
		listen(event)
		next(event)
	}
	return t
}
