package cassette

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
)

// Playback says how a cassette is played.
type Playback struct {
	Live    Live
	Ignore  []string // patterns of volatile text, besides the cassette's own
	ByOrder bool     // play by position, and report what differs as drift
	Strict  bool     // fail on drift
}

// player is the agent.Tap that answers a run from its recording.
type player struct {
	run     *Run
	live    Live
	task    agent.Task
	places  Places
	matcher Matcher
	unseen  map[string]bool // names of files that were not there for live commands to list

	byOrder, strict, comparesFiles bool

	mu        sync.Mutex
	lanes     map[string]*lane
	files     *playedFiles
	liveCalls int
	notes     []string
	drift     []Divergence

	checked   int // how many of the run's checks have been made
	mainTools agent.Toolbox

	started     map[string]bool // the lanes of the subagents so far
	acting      string          // the lane of the last call
	actingTools agent.Toolbox

	// reworded, if not nil, collects the instructions that differ from the recorded ones, by the line of their step.
	reworded map[int][]addition
}

// lane is how far one agent has come through its recording.
type lane struct {
	steps []step
	asked int              // requests so far
	next  int              // the next result of the current step, when the model is replayed
	used  map[*result]bool // when it is live
	byKey map[string][]*result

	failure error // of its own, with which the recorded subagent ended
}

// newPlayer returns the player and the task to run under it.
func newPlayer(run *Run, header Header, playback Playback, task agent.Task) (*player, agent.Task, error) {
	task = run.limiting(shareable(task))
	task.Spec.Limits.Scripted = !playback.Live.Model
	p := &player{run: run, live: playback.Live, task: task, places: PlacesOf(task), lanes: map[string]*lane{}}
	p.byOrder, p.strict = playback.ByOrder || run.start.ByOrder, playback.Strict
	p.started = map[string]bool{}
	for name, steps := range run.lanes {
		p.lanes[name] = newLane(steps, nil)
	}
	p.files = newPlayedFiles(run, p.places, task)
	p.allowForEffects()
	task.Tap, task.Files.Project = p, p.files

	var err error
	if task.Grant.Servers, err = run.liveServers(playback.Live, task.Grant.Servers); err != nil {
		return nil, task, err
	}
	p.matcher, err = NewMatcher(p.places, p.task.Redactor, slices.Concat(header.Ignore, playback.Ignore))
	return p, task, err
}

// limiting applies the recorded limits, which can only narrow what the caller allows.
func (r *Run) limiting(task agent.Task) agent.Task {
	if stored := r.start.MaxSteps; stored > 0 {
		task.Spec.Limits.MaxSteps = min(task.Spec.Limits.MaxSteps, stored)
	}
	if stored := r.start.TimeoutMs; stored > 0 && stored < task.Spec.Limits.Timeout.Milliseconds() {
		task.Spec.Limits.Timeout = time.Duration(stored) * time.Millisecond
	}
	if r.start.ReadOnly {
		task.Grant.Permission = core.ReadOnly
	}
	task.Grant.NoNetwork = task.Grant.NoNetwork || r.start.NoNetwork
	if len(r.start.Deny) > 0 {
		task.Grant.Deny = slices.Concat(task.Grant.Deny, mapTexts(r.start.Deny, PlacesOf(task).Expand))
	}
	if len(task.Grant.Tools) == 0 {
		task.Grant.Tools = r.start.Only
	}
	return task
}

func mapTexts(texts []string, replace func(string) string) (mapped []string) {
	for _, text := range texts {
		mapped = append(mapped, replace(text))
	}
	return mapped
}

func (p *player) lane(name string) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	name = laneName(name)
	if p.lanes[name] == nil {
		p.lanes[name] = &lane{}
	}
	return p.lanes[name]
}

func (p *player) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// differ ends the run at a difference, unless it is played by order.
func (p *player) differ(difference Divergence) error {
	if !p.byOrder {
		return difference.AsError()
	}
	p.drift = append(p.drift, difference)
	return nil
}

// recordedEnding is what stopped the recorded run, for a replay that has come as far.
func (p *player) recordedEnding() error {
	ending := p.run.end.Error
	if ending == nil {
		return nil
	}
	return &core.Error{Code: ending.Code, Message: p.places.Expand(ending.Message), Hint: p.places.Expand(ending.Hint), Signal: p.run.end.Signal}
}

// play runs the task. It returns nil, or the recorded ending, if the run kept
// to its recording to the last entry; faithful says whether it did.
func (p *player) play(ctx context.Context, task agent.Task, next agent.Runner) (result agent.Result, faithful bool, err error) {
	result, err = next(ctx, task)
	ending := p.recordedEnding()
	if err != nil && (ending == nil || !core.HasCode(err, core.AsError(ending).Code)) {
		return result, false, err
	}
	if unused := p.unused(); unused != nil {
		return result, false, cmp.Or(err, unused.AsError())
	}
	if err == nil && ending != nil {
		diff := fmt.Sprintf("-%s\n+%s", core.AsError(ending).Code, agent.Completed)
		return result, false, (&Divergence{Step: result.Steps, Kind: OtherEnding, Where: "ending", Diff: diff}).AsError()
	}
	if differs := p.finishFiles(context.WithoutCancel(ctx), result.Steps); differs != nil {
		return result, false, differs
	}
	if p.strict && len(p.drift) > 0 {
		return result, false, p.drift[0].AsError()
	}
	if !p.live.Shell() {
		for _, denial := range p.run.end.Denied {
			result.Denied = append(result.Denied, agent.Denial{Tool: denial.Tool, Reason: p.places.Expand(denial.Reason)})
		}
	}
	return result, true, err
}

// unused finds the first entry that the run should have asked for and did not.
func (p *player) unused() *Divergence {
	if !p.live.Model && p.checked < len(p.run.checks) {
		left := p.run.checks[p.checked]
		return &Divergence{Step: max(left.Step, 1), Kind: Unused, Where: left.Name}
	}
	for _, name := range slices.Sorted(maps.Keys(p.lanes)) {
		lane := p.lanes[name]
		if !p.live.Model {
			if lane.asked < len(lane.steps) {
				return &Divergence{Lane: childLane(name), Step: lane.asked + 1, Kind: Unused, Where: "request"}
			}
			continue
		}
		for recorded := range resultsOf(lane.steps) {
			call := agent.Describe(p.places.RestoreCall(recorded.call, ""))
			switch {
			case lane.used[recorded], isAnsweredFreely(recorded.Name):
			case isReadOnly(recorded.Name):
				p.note("step %d: the model did without %s", recorded.Step, call)
			default:
				return &Divergence{Lane: childLane(name), Step: recorded.Step, Kind: Unused, Where: call, Diff: shorten([]string{"-" + call})}
			}
		}
	}
	return nil
}
