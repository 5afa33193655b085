package git

import (
	"slices"
	"strings"
)

// GraphRow is a line of a drawn history.
type GraphRow struct {
	Lanes  string
	Commit *Commit // nil where lanes only fork or join
}

// Graph draws the history, with a lane for each parent that is still to come.
func (h History) Graph() []GraphRow {
	listed := map[string]bool{}
	for _, commit := range h.Commits {
		listed[commit.ID] = true
	}
	var rows []GraphRow
	var open lanes
	for i, commit := range h.Commits {
		at := slices.Index(open, commit.ID)
		if at < 0 {
			at = open.take(0, commit.ID)
		}
		if joined := open.release(at); len(joined) > 0 {
			rows = append(rows, GraphRow{Lanes: open.draw(at, '├', joined, '┴', '╯')})
		}
		rows = append(rows, GraphRow{Lanes: open.draw(at, '●', nil, 0, 0), Commit: &h.Commits[i]})
		parents := slices.DeleteFunc(slices.Clone(commit.links), func(id string) bool { return !listed[id] && !h.More })
		if forked := open.follow(at, parents); len(forked) > 0 {
			rows = append(rows, GraphRow{Lanes: open.draw(at, '├', forked, '┬', '╮')})
		}
	}
	return rows
}

// lanes holds the commit that each column leads to, or "" if it is free.
type lanes []string

// take gives id the first free column that is not left of from.
func (l *lanes) take(from int, id string) int {
	if free := slices.Index((*l)[from:], ""); free >= 0 {
		(*l)[from+free] = id
		return from + free
	}
	*l = append(*l, id)
	return len(*l) - 1
}

// release frees the further columns that lead to the same commit as at.
func (l *lanes) release(at int) (freed []int) {
	for column := at + 1; column < len(*l); column++ {
		if (*l)[column] == (*l)[at] {
			(*l)[column], freed = "", append(freed, column)
		}
	}
	return freed
}

// follow leads a column on to the first parent, and returns the columns of the others.
func (l *lanes) follow(at int, parents []string) (forked []int) {
	if len(parents) == 0 {
		(*l)[at] = ""
		return nil
	}
	(*l)[at] = parents[0]
	for _, parent := range parents[1:] {
		forked = append(forked, l.take(at, parent))
	}
	return forked
}

// draw puts mark in column at, and connects it to the ends on its right.
func (l *lanes) draw(at int, mark rune, ends []int, inner, last rune) string {
	reach := slices.Max(append(ends, at))
	var row []rune
	for column, id := range *l {
		filler := ' '
		if at <= column && column < reach {
			filler = '─'
		}
		glyph := filler
		switch {
		case column == at:
			glyph = mark
		case column == reach:
			glyph = last
		case slices.Contains(ends, column):
			glyph = inner
		case id != "":
			glyph = '│'
		}
		row = append(row, glyph, filler)
	}
	return strings.TrimRight(string(row), " ")
}
