package cassette

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing/fstest"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
)

// playedFiles follows the workspace through a replay. Replayed effects stay in
// memory until a live call needs them or the run is over, so a replay that fails
// has written nothing. As an fs.FS it is the project at the current step.
type playedFiles struct {
	places Places
	task   agent.Task

	recorded    netEdits                   // the whole run's
	redacted    map[string]bool            // see Run
	current     map[string]*change.Version // of the files it touches, by their path in the project
	unwritten   netEdits
	unwitnessed []string

	expected, actual netEdits // of the live calls since the last check
	unsettled        bool     // a call has left a process running
}

func newPlayedFiles(run *Run, places Places, task agent.Task) *playedFiles {
	if task.Held { // the files are bound for the workspace, and the copy will be gone
		atRoot := task
		atRoot.Dir = task.Root
		places.expander = PlacesOf(atRoot).expander
	}
	f := &playedFiles{
		places: places, task: task, recorded: run.net, redacted: run.redacted, current: map[string]*change.Version{},
		unwritten: netEdits{}, expected: netEdits{}, actual: netEdits{},
	}
	f.advance(undoing(run.net.touched()))
	return f
}

func undoing(edits []change.Edit) []change.Edit {
	for i, edit := range edits {
		edits[i].Before, edits[i].After = edit.After, edit.Before
	}
	return edits
}

func (f *playedFiles) advance(edits []change.Edit) {
	for _, edit := range edits {
		if edit.Omitted == "" {
			f.current[path.Join(f.task.Files.Dir, edit.Path)] = edit.After
		}
	}
}

// Open implements fs.FS.
func (f *playedFiles) Open(name string) (fs.File, error) {
	version, touched := f.current[name]
	switch {
	case !touched || isLink(version):
		return f.task.Files.Project.Open(name)
	case version == nil:
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{name: {Data: mapText(version, f.places.Expand).Data}}.Open(name)
}

func (f *playedFiles) replayed(call *result) {
	f.advance(call.edits)
	f.unwritten.add(call.edits)
	if call.Path != "" {
		f.unwitnessed = append(f.unwitnessed, call.Path)
	}
}

func (f *playedFiles) ranLive(call *result, effect []change.Edit) {
	f.advance(call.edits)
	f.expected.add(call.edits)
	f.actual.add(effect)
	f.unsettled = f.unsettled || call.Background
}

// catchUp makes the replayed effects and reads count for the live calls after them.
func (f *playedFiles) catchUp(ctx context.Context, live agent.Toolbox) error {
	if len(f.unwritten) > 0 {
		byOthers, err := f.task.Changes.Step(ctx)
		if err != nil {
			return err
		}
		f.actual.add(byOthers)
		if err := f.write(ctx); err != nil {
			return err
		}
		if _, err := f.task.Changes.Step(ctx); err != nil { // or they would count as the next call's
			return err
		}
	}
	if witness, ok := live.(agent.Witness); ok {
		for _, path := range f.unwitnessed {
			witness.Witness(path)
		}
	}
	f.unwitnessed = nil
	return nil
}

// write puts the replayed effects on disk, all of them or none.
func (f *playedFiles) write(ctx context.Context) error {
	edits, err := f.plan(f.unwritten.changed())
	if err != nil || len(edits) == 0 {
		return err
	}
	f.unwritten = netEdits{}
	return f.task.Changes.Apply(ctx, edits)
}

// plan turns recorded edits into edits of this workspace, whose files must be as the recording found them.
func (f *playedFiles) plan(recorded []change.Edit) ([]change.Edit, error) {
	var edits []change.Edit
	var stale []string
	for _, edit := range recorded {
		onDisk, err := change.Read(f.task.Dir, edit.Path)
		if err != nil {
			return nil, err
		}
		if edit = mapEdit(edit, f.places.Expand); f.redacted[edit.Path] {
			edit = withSecrets(edit, onDisk, f.task.Redactor())
		}
		if !sameContent(onDisk, edit.Before) {
			stale = append(stale, edit.Path)
			continue
		}
		after := edit.After
		if after != nil && onDisk != nil && edit.Before.Mode == after.Mode {
			after = &change.Version{Mode: onDisk.Mode, Data: after.Data}
		}
		edits = append(edits, change.Edit{Path: edit.Path, Before: onDisk, After: after})
	}
	if len(stale) > 0 {
		return nil, core.Errorf(core.Stale, "not as the recorded run found it: %s", strings.Join(stale, ", ")).
			WithHint("to test the cassette whatever the files are now, use `dshkit cassette replay`")
	}
	return edits, nil
}

// sinceLastCheck returns, by path, what the live calls should have left and what they did leave.
func (f *playedFiles) sinceLastCheck() (recorded, live map[string]string) {
	recorded, live = map[string]string{}, map[string]string{}
	for _, edit := range f.expected.changed() {
		recorded[edit.Path], live[edit.Path] = describeVersion(edit.After), describeVersion(mapText(edit.Before, f.places.Expand))
	}
	for _, edit := range f.actual.changed() {
		if f.recorded[edit.Path].Omitted != "" {
			continue
		}
		if f.redacted[edit.Path] {
			edit = mapEdit(edit, f.task.Redactor().Lines)
		}
		if _, expected := recorded[edit.Path]; !expected {
			recorded[edit.Path] = describeVersion(mapText(edit.Before, f.places.Hide))
		}
		live[edit.Path] = describeVersion(edit.After)
	}
	f.expected, f.actual = netEdits{}, netEdits{}
	return recorded, live
}

// describeVersion gives text that is equal for the versions that git would call equal.
func describeVersion(v *change.Version) string {
	switch {
	case v == nil:
		return "(no file)\n"
	case isLink(v):
		return fmt.Sprintf("(link to %s)\n", v.Data)
	}
	text := string(v.Data)
	if !isText(v) {
		text = fmt.Sprintf("(%d bytes, SHA-256 %x)\n", len(v.Data), sha256.Sum256(v.Data))
	}
	if v.Mode&0o100 != 0 {
		return "(executable)\n" + text
	}
	return text
}
