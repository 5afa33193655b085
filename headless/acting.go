package headless

import (
	"context"
	"sync"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// floor lets one agent of a run act at a time. An agent leaves it only to wait: for
// the model, for its subagents and, if nothing works out each call's effect, for a command.
//
// Under a Tap the agents take turns in a fixed order, whichever reply comes first.
// So the same replies give the same calls in the same order, recorded or replayed.
type floor struct {
	fixedOrder bool
	held       ticket // by whoever is acting

	mu   sync.Mutex
	last chan struct{} // the done of the newest ticket
}

// ticket is a place in the queue for the floor.
type ticket struct{ due, done chan struct{} }

// newFloor returns a floor that the caller holds.
func newFloor(fixedOrder bool) *floor {
	f := &floor{fixedOrder: fixedOrder}
	f.held = f.queue()
	return f
}

func (f *floor) queue() ticket {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := ticket{due: f.last, done: make(chan struct{})}
	f.last = next.done
	return next
}

func (f *floor) take(t ticket) {
	<-t.due
	f.held = t
}

func (f *floor) leave() { close(f.held.done) }

// stepAside leaves the floor until the function that it returns is called.
func (f *floor) stepAside() (comeBack func()) {
	place := f.queue
	if f.fixedOrder {
		reserved := f.queue()
		place = func() ticket { return reserved }
	}
	f.leave()
	return func() { f.take(place()) }
}

// model is the task's model under its Tap. Each request gives the others one turn, whoever answers it.
func (f *floor) model(task agent.Task, live llm.Model) llm.Model {
	waited := false
	var model llm.Model = llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		waited = true
		defer f.stepAside()()
		return live.Complete(ctx, request)
	})
	if task.Tap != nil {
		model = task.Tap.Model(task.Lane, model)
	}
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		waited = false
		reply, err := model.Complete(ctx, request)
		if !waited {
			f.stepAside()()
		}
		return reply, err
	})
}
