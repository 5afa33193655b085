package cassette

import (
	"errors"
	"fmt"
	"slices"
)

// runReader puts runs together from their lines.
type runReader struct {
	header  *Header
	whole   []*Run
	open    *Run
	effects effectDecoder
}

func (r *runReader) read(line Line) error {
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
	r.open = &Run{lanes: map[string][]step{}, net: netEdits{}, redacted: map[string]bool{}}
	r.effects.net, r.effects.redacted = r.open.net, r.open.redacted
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
	} else if !endedByItself(ending) && !r.header.Partial {
		return fmt.Errorf("no recorded run ends with %q", ending.Code)
	}
	const lastSignal = 127
	if run.end.Signal < 0 || run.end.Signal > lastSignal {
		return fmt.Errorf("there is no signal %d", run.end.Signal)
	}
	run.lastEdits, err = r.effects.decode(run.end.Effect)
	r.whole, r.open = append(r.whole, run), nil
	return err
}
