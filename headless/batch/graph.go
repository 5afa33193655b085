package batch

import (
	"maps"
	"math/big"
	"slices"
	"strings"
)

// link turns the names of needs into tasks, and refuses a batch that could not be finished.
func link(tasks []*Task) error {
	byID := map[string]*Task{}
	for i, task := range tasks {
		task.index = i
		if first := byID[task.ID]; first != nil {
			return task.errorAt(task.Line, "the id %s is already that of the task on line %d", task.ID, first.Line).WithHint("give each task its own")
		}
		byID[task.ID] = task
	}
	for _, task := range tasks {
		for _, need := range task.needs {
			if byID[need.Value] == nil {
				return suggesting(task.errorAt(need.Line, "%s needs %q, but no task has that id", task.ID, need.Value),
					need.Value, slices.Sorted(maps.Keys(byID)), "list ids, as in: needs: [lint, test]")
			}
			task.Needs = append(task.Needs, byID[need.Value])
		}
	}
	for _, task := range tasks {
		if err := task.traceNeeds(nil); err != nil {
			return err
		}
		if err := task.checkPlaceholders(byID); err != nil {
			return err
		}
	}
	return nil
}

// traceNeeds works out all that t needs, or finds a cycle. path leads from where the tracing began.
func (t *Task) traceNeeds(path []*Task) error {
	if t.before != nil {
		return nil
	}
	if at := slices.Index(path, t); at >= 0 {
		var cycle strings.Builder
		for _, task := range path[at:] {
			cycle.WriteString(task.ID + " needs ")
		}
		return t.errorAt(t.needs[0].Line, "there is a cycle: %.1000s", cycle.String()+t.ID).WithHint("remove one of those needs")
	}
	path, before := append(path, t), new(big.Int)
	for _, need := range t.Needs {
		if err := need.traceNeeds(path); err != nil {
			return err
		}
		before.SetBit(before.Or(before, need.before), need.index, 1)
	}
	t.before = before
	return nil
}

// Follows reports whether t needs other, directly or not.
func (t *Task) Follows(other *Task) bool { return t.before.Bit(other.index) == 1 }

// Groups parts tasks so that none needs one of another group. The groups are in the order of their first tasks.
func Groups(tasks []*Task) (groups [][]*Task) {
	neighbours := map[*Task][]*Task{}
	for _, task := range tasks {
		for _, need := range task.Needs {
			neighbours[task], neighbours[need] = append(neighbours[task], need), append(neighbours[need], task)
		}
	}
	placed := map[*Task]bool{}
	for _, first := range tasks {
		var group []*Task
		for queue := []*Task{first}; len(queue) > 0; queue = queue[1:] {
			if task := queue[0]; !placed[task] {
				placed[task], group, queue = true, append(group, task), append(queue, neighbours[task]...)
			}
		}
		if group != nil {
			groups = append(groups, group)
		}
	}
	return groups
}
