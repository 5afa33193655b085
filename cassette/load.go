package cassette

import (
	"cmp"
	"iter"
	"maps"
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
	redacted  map[string]bool // the files in net that have markers for their secrets
	effects   []fileEffect    // of all lanes, in order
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
	return LoadWithTraffic(path, func(Line) error { return nil })
}

// LoadWithTraffic is Load that also gives the http and mcp lines to readTraffic.
func LoadWithTraffic(path string, readTraffic func(Line) error) (*Cassette, error) {
	c := &Cassette{Path: path}
	runs := runReader{header: &c.Header}
	err := scan(path, &c.Header, func(line Line) error {
		if line.Kind != KindHTTP && line.Kind != KindMCP {
			return runs.read(line)
		}
		c.hasTraffic = true
		return readTraffic(line)
	})
	if err != nil {
		return nil, err
	}
	if runs.open != nil {
		return nil, core.Errorf(core.BadCassette, "%s is cut short: its last run has no end", path).WithHint(restoreHint)
	}
	c.Runs = runs.whole
	return c, nil
}

// whySkipped says why a suite cannot test the cassette, or nothing.
func (c *Cassette) whySkipped() string {
	switch {
	case c.Header.Partial:
		return "it is an unfinished recording"
	case len(c.Header.Command) > 0 || len(c.Runs) == 0 && c.hasTraffic:
		return "it needs the program that it recorded"
	}
	return ""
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

func (s step) endsTurn() bool {
	return len(s.Calls) == 0 || slices.ContainsFunc(s.results, func(r result) bool { return r.Final })
}

func (s step) answered() bool { return len(s.results) == len(s.Calls) }

// results yields the results of the calls of every lane, in the order of the file's steps.
func (r *Run) results(yield func(*result) bool) { resultsOf(r.stepsInOrder())(yield) }

func resultsOf(steps []step) iter.Seq[*result] {
	return func(yield func(*result) bool) {
		for _, step := range steps {
			for i := range step.results {
				if !yield(&step.results[i]) {
					return
				}
			}
		}
	}
}

// stepsInOrder lists the steps of all lanes as the file has them.
func (r *Run) stepsInOrder() []step {
	steps := slices.Concat(slices.Collect(maps.Values(r.lanes))...)
	slices.SortFunc(steps, func(a, b step) int { return a.line - b.line })
	return steps
}
