package batch

import (
	"maps"
	"slices"
	"strings"
)

// link turns the names of needs into tasks, and refuses a batch that could not be finished.
func link(tasks []*Task) error {
	byID := map[string]*Task{}
	for _, task := range tasks {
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
	acyclic := map[*Task]bool{}
	for _, task := range tasks {
		if err := refuseCycle(task, nil, acyclic); err != nil {
			return err
		}
		if err := task.checkPlaceholders(byID); err != nil {
			return err
		}
	}
	return nil
}

func refuseCycle(task *Task, path []string, acyclic map[*Task]bool) error {
	if acyclic[task] {
		return nil
	}
	if at := slices.Index(path, task.ID); at >= 0 {
		return task.errorAt(task.needs[0].Line, "there is a cycle: %s needs %s", strings.Join(path[at:], " needs "), task.ID).
			WithHint("remove one of those needs")
	}
	path = append(path, task.ID)
	for _, need := range task.Needs {
		if err := refuseCycle(need, path, acyclic); err != nil {
			return err
		}
	}
	acyclic[task] = true
	return nil
}

// Before returns the tasks that t needs, directly or not.
func (t *Task) Before() map[*Task]bool {
	return reach(t.Needs, func(task *Task) []*Task { return task.Needs })
}

// Groups parts tasks so that none needs one of another group. The groups are in the order of their first tasks.
func Groups(tasks []*Task) []map[*Task]bool {
	neighbours := map[*Task][]*Task{}
	for _, task := range tasks {
		for _, need := range task.Needs {
			neighbours[task], neighbours[need] = append(neighbours[task], need), append(neighbours[need], task)
		}
	}
	var groups []map[*Task]bool
	placed := map[*Task]bool{}
	for _, task := range tasks {
		if !placed[task] {
			group := reach([]*Task{task}, func(task *Task) []*Task { return neighbours[task] })
			groups = append(groups, group)
			maps.Copy(placed, group)
		}
	}
	return groups
}

func reach(from []*Task, next func(*Task) []*Task) map[*Task]bool {
	reached := map[*Task]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if task := queue[0]; !reached[task] {
			reached[task], queue = true, append(queue, next(task)...)
		}
	}
	return reached
}
