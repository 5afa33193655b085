package commands

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/agent"
)

// These lie beside a session's log, and go when it does.
const (
	guardsFile   = "dshkit-guards.json"
	baselineFile = "dshkit-protected.json"

	maxGuards = 4 << 20
)

// keepingGuards stores the guards when the turn starts, so that a run which is refused
// changes none. It goes inside session.Logged, which holds the session's lock.
func (p *runPlan) keepingGuards(in *invocation, next agent.Runner) agent.Runner {
	if len(p.guards.flags()) == 0 && p.resume == "" {
		return next
	}
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		baseline := filepath.Join(task.Session.Folder, baselineFile)
		if in.flags.Bool("drop-guards") {
			if err := core.RemoveIfThere(baseline); err != nil {
				return agent.Result{Model: task.Spec.Model}, err
			}
		}
		if !p.standsIn {
			task.Baselines = append(task.Baselines, baseline)
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		return next(ctx, task.Listening(func(event agent.Event) {
			if _, ok := event.(agent.TurnStarted); ok {
				if err := p.guards.save(task.Session.Folder); err != nil {
					cancel(fmt.Errorf("keep the session's guards: %w", err))
				}
			}
		}))
	}
}

func loadGuards(home, log string) (g guards, err error) {
	folder := filepath.Dir(log)
	data, err := core.ReadFound(os.DirFS(folder), guardsFile, maxGuards)
	if errors.Is(err, fs.ErrNotExist) {
		return g, nil
	} else if err == nil {
		err = json.Unmarshal(data, &g, core.LenientJSON())
	}
	if err != nil {
		return g, core.Errorf(core.BadSession, "cannot read %s: %w", filepath.Join(folder, guardsFile), err).
			WithHint("resume with --drop-guards, and give the guards again")
	}
	// No tool can write in dshkit's home, so a check that is kept there came from this user.
	g.Foreign = g.Proof.Verify != "" && (g.Foreign || !liesIn(filepath.Join(home, "sessions"), folder))
	return g, nil
}

func (g guards) save(folder string) error {
	path := filepath.Join(folder, guardsFile)
	if len(g.flags()) == 0 {
		return core.RemoveIfThere(path)
	}
	data, err := json.Marshal(g, core.LenientJSON())
	if err != nil {
		return err
	}
	return core.WriteFile(path, core.PrivateFile, data)
}

// copyGuards gives the session whose log is at to the guards of the one at from.
func copyGuards(home, from, to string) error {
	g, err := loadGuards(home, from)
	if err != nil {
		return err
	}
	return g.save(filepath.Dir(to))
}
