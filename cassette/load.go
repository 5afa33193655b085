package cassette

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
)

// Cassette is a file that was read whole and found sound.
type Cassette struct {
	Path   string
	Header Header
	Runs   []*Run

	hasTraffic bool // of another program, or of an MCP server
}

// Run is one recorded run.
type Run struct {
	start  runEntry
	lanes  map[string][]step
	checks []recordedCheck
	end    endEntry

	lastEdits []change.Edit // made after the last result
	net       netEdits
	effects   []fileEffect // of all lanes, in order
}

type step struct {
	modelEntry
	line    int
	results []result
}

type result struct {
	toolEntry
	call  StoredCall
	edits []change.Edit
}

// Load reads the cassette at path.
func Load(path string) (*Cassette, error) {
	var runs runReader
	header, err := Scan(path, runs.read)
	if err != nil {
		return nil, err
	}
	if runs.open != nil {
		return nil, core.Errorf(core.BadCassette, "%s is cut short: its last run has no end", path).WithHint(restoreHint)
	}
	return &Cassette{Path: path, Header: header, Runs: runs.whole, hasTraffic: runs.hasTraffic}, nil
}

// OnlyRun returns the run of a cassette that `run --record` made.
func (c *Cassette) OnlyRun() (*Run, error) {
	if len(c.Runs) != 1 {
		return nil, core.Errorf(core.BadCassette, "%s holds %d runs, not one", c.Path, len(c.Runs))
	}
	return c.Runs[0], nil
}

// needsProgram reports whether only the program that was recorded can play the cassette.
func (c *Cassette) needsProgram() bool {
	return len(c.Header.Command) > 0 || len(c.Runs) == 0 && c.hasTraffic
}

// startOf gives, for each file that the cassette touches, the version that its
// run number i found as Before, and the one that its last run left as After.
func (c *Cassette) startOf(i int) netEdits {
	files := netEdits{}
	for _, run := range c.Runs[i:] {
		files.add(run.net.touched())
	}
	for _, run := range slices.Backward(c.Runs[:i]) {
		for path, edit := range run.net {
			if _, later := files[path]; !later {
				edit.Before = edit.After
				files[path] = edit
			}
		}
	}
	return files
}

// Complete fills in from the recording what spec leaves open, for the workspace of task.
func (r *Run) Complete(spec agent.Spec, task agent.Task) agent.Spec {
	places := PlacesOf(task)
	if spec.Prompt == "" && len(spec.Attachments) == 0 {
		for _, attached := range r.start.Attachments {
			spec.Attachments = append(spec.Attachments, agent.Attachment{Name: attached.Name, Text: places.Expand(attached.Text), Image: attached.Image})
		}
	}
	if spec.Prompt == "" {
		if spec.Plan = spec.Plan || r.start.Plan; len(spec.Skills) == 0 {
			spec.Skills = r.start.Skills
		}
	}
	spec.Prompt = cmp.Or(spec.Prompt, places.Expand(r.start.Task))
	spec.Proof = r.completeProof(spec.Proof, places)
	spec.Model = cmp.Or(spec.Model, r.start.Model)
	if spec.Model == r.start.Model {
		spec.VisionModel = cmp.Or(spec.VisionModel, r.start.VisionModel)
	}
	spec.Effort = cmp.Or(spec.Effort, r.start.Effort)
	spec.ContextWindow = cmp.Or(spec.ContextWindow, r.start.ContextWindow)
	return spec
}

// workspace finds the run's folder from where its cassette now lies.
func (r *Run) workspace(cassette string) (string, error) {
	dir, err := filepath.EvalSymlinks(filepath.Join(folderOf(cassette), filepath.FromSlash(r.start.Workspace)))
	if err != nil {
		return "", core.Errorf(core.NotFound, "the workspace of %s is not at %s, seen from the cassette", cassette, r.start.Workspace).
			WithHint("name the workspace with -C DIR")
	}
	return dir, nil
}

// folderOf is the real folder of a cassette, from which ".." means what it seems to.
func folderOf(cassette string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(cassette)); err == nil {
		return dir
	}
	return filepath.Dir(cassette)
}

// runReader puts runs together from their lines.
type runReader struct {
	whole   []*Run
	open    *Run
	effects effectDecoder

	hasTraffic bool
}

func (r *runReader) read(line Line) error {
	if line.Kind == KindHTTP || line.Kind == KindMCP { // each has a reader of its own
		r.hasTraffic = true
		return nil
	}
	if !slices.Contains([]Kind{KindRun, KindModel, KindTool, KindCheck, KindEnd}, line.Kind) {
		if err := line.Decode(&Entry{}); err != nil {
			return err
		}
		return fmt.Errorf("there is no entry of the kind %q", line.Kind)
	}
	if (line.Kind == KindRun) != (r.open == nil) {
		return fmt.Errorf("this %s entry is out of place", line.Kind)
	}
	switch line.Kind {
	case KindRun:
		return r.readRun(line)
	case KindModel:
		return r.readModel(line)
	case KindTool:
		return r.readTool(line)
	case KindCheck:
		return r.readCheck(line)
	default:
		return r.readEnd(line)
	}
}

func (r *runReader) readRun(line Line) error {
	r.open = &Run{lanes: map[string][]step{}, net: netEdits{}}
	r.effects = effectDecoder{net: r.open.net}
	if err := line.Decode(&r.open.start); err != nil {
		return err
	}
	if known := r.open.start.Effects; known != "" && known != effectsAtEnd && known != effectsUnknown {
		return fmt.Errorf("effects must be %q or %q, not %q", effectsAtEnd, effectsUnknown, known)
	}
	return nil
}

func (r *runReader) readModel(line Line) error {
	next := step{line: line.Number}
	if err := line.Decode(&next.modelEntry); err != nil {
		return err
	}
	steps := r.open.lanes[next.Lane]
	if next.Step != len(steps)+1 {
		return fmt.Errorf("step %d stands where step %d should", next.Step, len(steps)+1)
	}
	if len(steps) > 0 && !steps[len(steps)-1].answered() {
		return fmt.Errorf("a call of step %d has no result", len(steps))
	}
	r.open.lanes[next.Lane] = append(steps, next)
	return nil
}

func (r *runReader) readTool(line Line) (err error) {
	var next result
	if err := line.Decode(&next.toolEntry); err != nil {
		return err
	}
	steps := r.open.lanes[next.Lane]
	if len(steps) == 0 || next.Step != len(steps) || steps[len(steps)-1].answered() {
		return errors.New("this result answers no call")
	}
	last := &steps[len(steps)-1]
	if next.call = last.Calls[len(last.results)]; next.call.Name != next.Name {
		return fmt.Errorf("this result of %s answers a call to %s", next.Name, next.call.Name)
	}
	next.edits, err = r.effects.decode(next.Effect)
	last.results, r.open.effects = append(last.results, next), append(r.open.effects, next.Effect...)
	return err
}

func (r *runReader) readEnd(line Line) (err error) {
	run := r.open
	if err := line.Decode(&run.end); err != nil {
		return err
	}
	if ending := run.end.Error; ending == nil {
		if steps := run.lanes[mainLane]; !run.hadNoWork() && (len(steps) == 0 || !steps[len(steps)-1].endsTurn()) {
			return errors.New("the run ends well but has no answer")
		}
	} else if !worthKeeping(ending) {
		return fmt.Errorf("no recorded run ends with %q", ending.Code)
	}
	run.lastEdits, err = r.effects.decode(run.end.Effect)
	r.whole, r.open = append(r.whole, run), nil
	return err
}

func (s step) endsTurn() bool {
	return len(s.Calls) == 0 || slices.ContainsFunc(s.results, func(r result) bool { return r.Final })
}

func (s step) answered() bool { return len(s.results) == len(s.Calls) }
