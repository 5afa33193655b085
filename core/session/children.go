package session

import (
	"archive/zip"
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Child is the session of a subagent.
type Child struct {
	Header Header
	Path   string // of its log, or of the export that holds it
	folder string // within the export
}

// ReadTurns reads the child's log.
func (c Child) ReadTurns() (*Log, error) { return whole(readTurnsIn(c.Path, c.folder, true)) }

// SalvageTurns reads what can be read of the child's log.
func (c Child) SalvageTurns() (*Log, error) { return readTurnsIn(c.Path, c.folder, false) }

// Children finds the subagents of the session at logPath, and theirs in turn, oldest first.
// It looks in the same home or export ZIP. A user's fork is not a child.
func Children(logPath string) []Child {
	byParent := map[string][]Child{}
	for _, other := range logsAround(logPath) {
		other.Header = headerIn(other.Path, other.folder)
		if other.Header.Origin == originSubagent {
			byParent[other.Header.ParentSession] = append(byParent[other.Header.ParentSession], other)
		}
	}
	var found []Child
	id := headerOf(logPath).ID
	seen := map[string]bool{id: true}
	for parents := []string{id}; id != "" && len(parents) > 0; parents = parents[1:] {
		for _, child := range byParent[parents[0]] {
			if !seen[child.Header.ID] {
				seen[child.Header.ID] = true
				found, parents = append(found, child), append(parents, child.Header.ID)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Child) int { return cmp.Compare(a.Header.CreatedAt, b.Header.CreatedAt) })
	return found
}

// logsAround lists the logs of the export or the home that logPath belongs to, without their headers.
func logsAround(logPath string) []Child {
	if headerOf(logPath).ID == "" {
		return nil
	}
	if archive, err := zip.OpenReader(logPath); err == nil {
		defer archive.Close()
		return subagentsIn(&archive.Reader, logPath)
	}
	logPath, _ = filepath.Abs(logPath)
	project := filepath.Dir(filepath.Dir(logPath))
	if !strings.HasPrefix(filepath.Base(project), "--") && filepath.Base(project) != "_no-cwd" {
		return nil
	}
	var logs []Child
	root := filepath.Dir(project)
	for _, project := range namesIn(root) { // a subagent may work in another folder
		for _, name := range namesIn(filepath.Join(root, project)) {
			if log := logIn(filepath.Join(root, project, name)); log != "" {
				logs = append(logs, Child{Path: log})
			}
		}
	}
	return logs
}

func subagentsIn(archive *zip.Reader, archivePath string) []Child {
	folders := map[string]bool{}
	for _, entry := range archive.File {
		if folder, name := path.Split(entry.Name); strings.HasPrefix(folder, "subagents/") && generationOf(name) >= 0 {
			folders[folder] = true
		}
	}
	var logs []Child
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		logs = append(logs, Child{Path: archivePath, folder: folder})
	}
	return logs
}
