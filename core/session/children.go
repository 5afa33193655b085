package session

import (
	"archive/zip"
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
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

// Families are subagents by the id of their parent.
type Families map[string][]Child

// FamiliesOf leaves out the logs that are not a subagent's.
func FamiliesOf(logs []Child) Families {
	families := Families{}
	for _, log := range logs {
		if log.Header.IsSubagent() {
			families[log.Header.ParentSession] = append(families[log.Header.ParentSession], log)
		}
	}
	return families
}

// Children finds the subagents of the session at logPath, and theirs in turn, oldest first.
// It looks in the same home or export ZIP. A user's fork is not a child.
func Children(logPath string) []Child {
	header := headerOf(logPath)
	if header.ID == "" {
		return nil
	}
	logs := logsAround(logPath, header)
	for i, log := range logs {
		logs[i].Header = headerIn(log.Path, log.folder)
	}
	byParent := FamiliesOf(logs)
	var found []Child
	seen := map[string]bool{header.ID: true}
	for parents := []string{header.ID}; len(parents) > 0; parents = parents[1:] {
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

// logsAround lists the logs that may be children, in the export or the home that logPath belongs to. It opens none.
func logsAround(logPath string, header Header) []Child {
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
	root, own := filepath.Dir(project), filepath.Dir(logPath)
	// No child is older than its parent. A copy may have reset the times of both, or moved them to another zone.
	earliest := min(header.CreatedAt, changedAt(own)) - (24 * time.Hour).Milliseconds()
	for _, project := range namesIn(root) { // a subagent may work in another folder
		for _, name := range namesIn(filepath.Join(root, project)) {
			folder := filepath.Join(root, project, name)
			if folder == own || changedAt(folder) < earliest {
				continue
			}
			if log := logIn(folder); log != "" {
				logs = append(logs, Child{Path: log})
			}
		}
	}
	return logs
}

// changedAt is in Unix milliseconds, or 0.
func changedAt(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime().UnixMilli()
	}
	return 0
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
