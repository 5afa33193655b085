// Package batch runs a file of tasks that may need each other, several at a time.
// Parse reads the file, and Batch.Run schedules its tasks.
package batch

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"dshkit/core"
)

// Limits on a batch file.
const (
	MaxFileBytes = 16 << 20
	maxTasks     = 10_000
	maxRetries   = 10
	maxExpanded  = 64 << 20 // of all tasks, with each alias written out
)

// Kind says what a key takes.
type Kind int

// The kinds of key.
const (
	Single Kind = iota
	Switch
	List
)

// A Task is one entry of a batch file.
type Task struct {
	ID      string
	Text    string
	Needs   []*Task
	Retries int
	Options []Option

	// Folders are those that it can write to, as absolute paths without links. The caller fills them in.
	Folders []string
	// Lock names the lock that its run takes, if any. The caller fills it in.
	Lock string

	File string
	Line int

	textLine int
	needs    []Option
	index    int      // in the file
	before   *big.Int // the set of the indexes of all that it needs, directly or not
}

// An Option is one value of a key that the caller gave to Parse. A switch that is off has none.
type Option struct {
	Key, Value string
	Line       int
}

// Parse reads a batch file, whose tasks may have keys besides id, task, needs and retries.
func Parse(file, text string, keys map[string]Kind) ([]*Task, error) {
	list, err := listIn(file, text)
	if err != nil {
		return nil, err
	}
	kinds := map[string]Kind{"id": Single, "task": Single, "needs": List, "retries": Single}
	maps.Copy(kinds, keys)
	tasks := make([]*Task, len(list))
	room := maxExpanded
	for i, entry := range list {
		tasks[i] = &Task{File: file, Line: entry.Line}
		if err := tasks[i].read(text, entry, kinds); err != nil {
			return nil, err
		}
		if room -= tasks[i].size(); room < 0 {
			return nil, core.Errorf(core.TooLarge, "%s:%d: with their aliases written out, the tasks are larger than %d MiB", file, entry.Line, maxExpanded>>20).
				WithHint("split the file")
		}
	}
	return tasks, link(tasks)
}

func (t *Task) size() int {
	const perValue = 40 // what holding one takes
	size := len(t.Text)
	for _, option := range slices.Concat(t.Options, t.needs) {
		size += perValue + len(option.Value)
	}
	return size
}

func (t *Task) read(text string, entry *yaml.Node, kinds map[string]Kind) error {
	if resolved(entry).Kind != yaml.MappingNode {
		return t.errorAt(t.Line, "a task must have keys").WithHint("give it an id and a task")
	}
	var values map[string]yaml.Node
	if err := entry.Decode(&values); err != nil {
		return notYAML(t.File, text, err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		kind, known := kinds[key]
		line := cmp.Or(lineOfKey(entry, key), values[key].Line)
		if !known {
			return suggesting(t.errorAt(line, "a task has no key %q", key), strings.TrimLeft(key, "-"), slices.Sorted(maps.Keys(kinds)),
				"the keys are id, task, needs, retries and the flags of `dshkit run`")
		}
		texts, err := textsOf(resolved(new(values[key])), kind)
		if err != nil {
			return t.errorAt(line, "%s %w", key, err).WithHint("put text that begins with { or [ in quotes")
		}
		for _, value := range texts {
			if err := t.set(Option{key, value, line}); err != nil {
				return err
			}
		}
	}
	if t.ID == "" {
		return t.errorAt(t.Line, "this task has no id").WithHint("name it, as in: id: lint")
	}
	return nil
}

func (t *Task) set(option Option) (err error) {
	switch option.Key {
	case "id":
		if t.ID = option.Value; strings.ContainsFunc(t.ID, notInID) {
			return t.errorAt(option.Line, "%q cannot be an id", t.ID).WithHint("use letters, digits, - and _")
		}
	case "task":
		t.Text, t.textLine = option.Value, option.Line
	case "needs":
		t.needs = append(t.needs, option)
	case "retries":
		if t.Retries, err = strconv.Atoi(option.Value); err != nil || t.Retries < 0 || t.Retries > maxRetries {
			return t.errorAt(option.Line, "retries cannot be %q", option.Value).WithHint("give a whole number from 0 to %d", maxRetries)
		}
	default:
		t.Options = append(t.Options, option)
	}
	return nil
}

func notInID(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '-' && r != '_'
}

func (t *Task) errorAt(line int, format string, args ...any) *core.Error {
	return errorAt(t.File, line, format, args...)
}

func errorAt(file string, line int, format string, args ...any) *core.Error {
	return core.Errorf(core.Usage, "%s:%d: %w", file, line, fmt.Errorf(format, args...))
}

func suggesting(err *core.Error, word string, candidates []string, otherwise string) error {
	if meant := core.Suggest(word, candidates); meant != "" {
		return err.WithHint("did you mean %s?", meant)
	}
	return err.WithHint("%s", otherwise)
}
