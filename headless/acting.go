package headless

import (
	"context"
	"sync"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// actingLock lets one agent of a run act at a time. An agent releases it only to wait: for
// the model, for its subagents and, if nothing works out each call's effect, for a command.
//
// Under a Tap the agents get it in a fixed order, whichever reply comes first.
// So the same replies give the same calls in the same order, recorded or replayed.
type actingLock struct {
	fixedOrder bool
	held       ticket // by whoever is acting

	mu   sync.Mutex
	last chan struct{} // the done of the newest ticket
}

// ticket is a place in the queue for the lock.
type ticket struct{ due, done chan struct{} }

// newActingLock returns a lock that the caller holds.
func newActingLock(fixedOrder bool) *actingLock {
	l := &actingLock{fixedOrder: fixedOrder}
	l.held = l.queue()
	return l
}

func (l *actingLock) queue() ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := ticket{due: l.last, done: make(chan struct{})}
	l.last = next.done
	return next
}

func (l *actingLock) acquire(t ticket) {
	<-t.due
	l.held = t
}

func (l *actingLock) release() { close(l.held.done) }

// yield releases the lock until the function that it returns is called.
func (l *actingLock) yield() (reacquire func()) {
	place := l.queue
	if l.fixedOrder {
		reserved := l.queue()
		place = func() ticket { return reserved }
	}
	l.release()
	return func() { l.acquire(place()) }
}

// model is the task's model under its Tap. Each request yields exactly once, whoever answers it.
func (l *actingLock) model(task agent.Task, live llm.Model) llm.Model {
	yielded := false
	var model llm.Model = llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		yielded = true
		defer l.yield()()
		return live.Complete(ctx, request)
	})
	if task.Tap != nil {
		model = task.Tap.Model(task.Lane, model)
	}
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		yielded = false
		reply, err := model.Complete(ctx, request)
		if !yielded {
			l.yield()()
		}
		return reply, err
	})
}
