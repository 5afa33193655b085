package cassette

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/session"
	"dshkit/core/tree"
)

// Import turns a session's log into a cassette, with a run for each turn.
type Import struct {
	Log  string
	Turn int        // the only one to take; 0 for all
	Task agent.Task // the caller's working directory, environment and listener
}

// Imported says what became of a session's turns.
type Imported struct {
	SessionID string        `json:"sessionId"`
	Workspace string        `json:"workspace"`
	Runs      []ImportedRun `json:"runs"`
	LeftOut   []LeftOutTurn `json:"leftOut"`
}

// ImportedRun is a turn that is in the cassette.
type ImportedRun struct {
	Turn     int    `json:"turn"`
	Steps    int    `json:"steps"`
	Calls    int    `json:"calls"`
	Withheld int    `json:"withheld"` // results that showed private files
	ByOrder  bool   `json:"byOrder"`
	Effects  string `json:"effects"`
}

// LeftOutTurn is a turn that no cassette can hold.
type LeftOutTurn struct {
	Turn   int    `json:"turn"`
	Reason string `json:"reason"`
}

func (l LeftOutTurn) String() string { return fmt.Sprintf("turn %d %s", l.Turn, l.Reason) }

// Save writes the cassette at path, or leaves that file as it was.
func (i Import) Save(path string) (*Imported, error) {
	log, err := session.ReadTurns(i.Log)
	if err != nil {
		return nil, err
	}
	if i.Turn > len(log.Turns) {
		return nil, core.Errorf(core.NotFound, "session %s has no turn %d: it has %d", log.Header.ID, i.Turn, len(log.Turns))
	}
	im := i.newImporter(log.Header)
	found := &Imported{SessionID: log.Header.ID, Workspace: im.task.Root}
	var recorded []*recorder
	for _, turn := range log.Turns {
		if i.Turn == 0 || i.Turn == turn.Number {
			if reason := whyUnfit(turn); reason != "" {
				found.LeftOut = append(found.LeftOut, LeftOutTurn{turn.Number, reason})
			} else {
				run := im.recordTurn(turn)
				recorded, found.Runs = append(recorded, run), append(found.Runs, run.summary(turn.Number))
			}
		}
		im.remember(turn)
	}
	if len(recorded) == 0 {
		return found, found.nothingLeft()
	}
	for _, turn := range found.LeftOut {
		im.warn("%s, and is left out", turn)
	}
	if log.Torn != nil {
		im.warn("the log breaks off at %s; whatever came after is not in the cassette", log.Torn)
	}
	header := Header{Note: "Imported from session " + log.Header.ID + "."}
	return found, Save(path, header, im.redactor, func(w *Writer) (err error) {
		for _, run := range recorded {
			err = errors.Join(err, run.write(w, path))
		}
		return err
	})
}

func (i *Imported) nothingLeft() error {
	why := "it has no turns"
	if count := len(i.LeftOut); count == 1 {
		why = i.LeftOut[0].String()
	} else if count > 1 {
		why = fmt.Sprintf("none of its %d turns is fit; %s", count, i.LeftOut[count-1])
	}
	return core.Errorf(core.NotReplayable, "nothing to import from session %s: %s", i.SessionID, why).
		WithHint("a cassette holds turns that came to an answer or to a limit")
}

// importer follows a session, and knows what each turn starts from.
type importer struct {
	task      agent.Task // Root is the workspace here, Dir the one in the log
	elsewhere bool       // the log's is not on this machine
	tree      *tree.Tree
	redactor  *redact.Redactor
	changes   map[int]*change.Stored

	history      []llm.Message
	instructions map[string]string // file → the text last given
}

func (i Import) newImporter(header session.Header) *importer {
	im := &importer{task: i.Task, elsewhere: true, instructions: map[string]string{}}
	if info, err := os.Stat(header.Cwd); err == nil && info.IsDir() && filepath.IsAbs(header.Cwd) {
		im.task.Root, im.elsewhere = tree.Resolve(header.Cwd), false
	}
	im.task.Dir, im.task.Outputs = cmp.Or(header.Cwd, im.task.Root), nil
	im.tree = tree.Open(im.task.Root, i.Task.Grant.Vars)
	im.redactor = redact.Join(i.Task.Redactor(), im.task.Redactor())
	im.changes = change.NewStore(i.Task.Grant.Home).OfSession(header.ID)
	if home := homeAbove(header.Cwd); home != "" && (im.elsewhere || strings.HasPrefix(i.Log, home+string(filepath.Separator))) {
		im.task.Grant.Vars = im.task.Grant.Vars.With("HOME=" + home)
	}
	return im
}

// homeAbove finds the home of whoever ran a session, which its log does not state.
func homeAbove(cwd string) string {
	if found := regexp.MustCompile(`^(/root|/(?:home|Users)/[^/]+|[A-Za-z]:\\Users\\[^\\]+)(?:[/\\]|$)`).FindStringSubmatch(cwd); found != nil {
		return found[1]
	}
	return ""
}

func (im *importer) warn(format string, args ...any) {
	im.task.Emit(agent.Warned{Message: fmt.Sprintf(format, args...)})
}

// remember adds a turn, imported or not, to what the later ones start from.
func (im *importer) remember(turn *session.Turn) {
	im.history = append(im.history, turn.Messages...)
	im.learn(turn.Messages)
}

func (r *recorder) summary(turn int) ImportedRun {
	run := ImportedRun{Turn: turn, Steps: len(r.lanes[""]), ByOrder: r.byOrder, Effects: string(r.effects)}
	for output := range r.outputs {
		if run.Calls++; output.Private {
			run.Withheld++
		}
	}
	return run
}

// effectsOf finds what a turn did to files. A turn with no stored change made none only if it could not.
func (im *importer) effectsOf(turn *session.Turn) ([]change.Edit, effectsKnown) {
	if !turn.ByDshkit {
		return nil, effectsUnknown
	}
	stored := im.changes[turn.Number]
	if stored == nil {
		mayWrite := func(call llm.ToolCall) bool { return !isReadOnly(call.Name) }
		if turn.ReadOnly || !slices.ContainsFunc(turn.Messages, func(m llm.Message) bool { return slices.ContainsFunc(m.Calls, mayWrite) }) {
			return nil, effectsAtEnd
		}
		return nil, effectsUnknown
	}
	edits, err := stored.Edits()
	if err != nil {
		im.warn("what turn %d did to files is unknown: %v", turn.Number, err)
	}
	if err != nil || !stored.Whole() {
		return nil, effectsUnknown
	}
	return edits, effectsAtEnd
}
