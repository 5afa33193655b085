package session

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

// Options say where and how a run is logged.
type Options struct {
	Homes    Homes
	Resume   string           // the session to continue, as Homes.Find takes it; empty for a new one
	Provider string           // who answers the requests; empty for DeepSeek
	Now      func() time.Time // nil for the system's clock

	parent string // the session that delegated the run, if one did
	depth  int
}

// Logged keeps a session log of the runs of next. If the log cannot be written,
// the run is cancelled and that is its error.
func Logged(options Options, next agent.Runner) agent.Runner {
	if options.Now == nil {
		options.Now = time.Now
	}
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		session, err := options.open(task.Root)
		if err != nil {
			return agent.Result{Model: task.Spec.Model}, err
		}
		return options.record(ctx, session, task, next)
	}
}

// record runs next with session as its log, and closes that.
func (o Options) record(ctx context.Context, session *openSession, task agent.Task, next agent.Runner) (agent.Result, error) {
	defer session.log.close()
	rec := &recorder{writer: session.writer, log: session.log, now: o.Now}
	rec.by.Provider = cmp.Or(o.Provider, billing.DefaultProvider)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	task.Session, task.History = agent.Session{ID: session.id, Folder: filepath.Dir(session.log.path), Turns: rec.Turn}, session.history
	task.LogChild = o.childOf(session.id)
	result, err := next(ctx, task.Listening(func(event agent.Event) {
		if err := rec.record(event); err != nil {
			cancel(err)
		}
	}))

	if session.created && !rec.began {
		session.log.discard()
		return result, err
	}
	if rec.turnOpen {
		_ = rec.record(agent.TurnEnded{Err: core.AsError(err)}) // rec keeps a failure
	}
	result.SessionID, result.SessionPath = &session.id, &session.log.path
	return result, cmp.Or(rec.failure(), err)
}

// childOf gives each run of a runner a session of its own, below parent.
func (o Options) childOf(parent string) func(agent.Runner) agent.Runner {
	o.Resume, o.parent, o.depth = "", parent, o.depth+1
	return func(next agent.Runner) agent.Runner { return Logged(o, next) }
}

// openSession is a session that is ready for its next turn.
type openSession struct {
	id      string
	log     *logFile
	writer  *writer
	history []llm.Message
	created bool
}

func (o Options) open(root string) (*openSession, error) {
	if o.Resume == "" {
		return o.create(root, &writer{})
	}
	path, err := o.Homes.Find(o.Resume, root)
	if err != nil {
		return nil, err
	}
	return o.resume(path, root)
}

// create starts a session. What w has written so far is its inherited prefix.
func (o Options) create(root string, w *writer) (*openSession, error) {
	header := Header{
		Type: "session", Generation: Generation, ID: idPrefix + uuid.NewString(),
		CreatedAt: o.Now().UnixMilli(), Cwd: root, IsSeeded: w.seq > 0,
	}
	if o.parent != "" {
		header.ParentSession, header.Origin, header.DelegationDepth = o.parent, originSubagent, o.depth
	}
	log, err := createLog(o.Homes.Own, header, w.pending.Bytes())
	if err != nil {
		return nil, cannotWrite(o.Homes.Own, err)
	}
	w.pending.Reset()
	return &openSession{id: header.ID, log: log, writer: w, created: true}, nil
}
