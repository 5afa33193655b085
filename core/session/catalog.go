package session

import (
	"context"
	"path/filepath"
)

// Scope narrows a catalogue. The zero Scope is every session.
type Scope struct {
	Dir    string // only the sessions that ran there
	Source Source
}

// Catalog lists the sessions of both homes, subagents' too, the last written first.
func (h Homes) Catalog(ctx context.Context, scope Scope) (entries []Entry, skipped []Skipped, err error) {
	for _, root := range h.roots() {
		source := FromDsh
		if root == filepath.Join(h.Own, sessionsDir) {
			source = FromDshkit
		}
		for _, project := range namesIn(root) {
			for _, name := range namesIn(filepath.Join(root, project)) {
				path := logIn(filepath.Join(root, project, name))
				if summary, err := Summarize(path); err == nil {
					entries = append(entries, Entry{Path: path, Source: source, Summary: summary})
				} else if path != "" {
					skipped = append(skipped, Skipped{path, err.Error()})
				}
			}
		}
	}
	return entries, skipped, ctx.Err()
}
