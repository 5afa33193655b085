package session

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"dshkit/core"
)

const (
	idPrefix    = "session-"
	sessionHint = "give a session's id, the start of one, `last`, or the path of a log, its folder or an export ZIP"
)

// ShortID cuts a UUID to a start that Find still takes.
func ShortID(id string) string {
	bare := strings.TrimPrefix(id, idPrefix)
	if uuid.Validate(bare) == nil {
		return bare[:8]
	}
	return id
}

// Homes are the places where sessions are kept. Only Own is ever written.
type Homes struct {
	Own string // dshkit's home
	Dsh string // dsh's home; may be empty
}

// Find returns the path of the log that name stands for: `last` (the newest in dir that is not a
// subagent's), an id, the path from dir of a log, its folder or an export ZIP, or the start of one id.
func (h Homes) Find(name, dir string) (string, error) {
	if strings.TrimSpace(name) == "" {
		return "", core.Errorf(core.Usage, "the session's name is empty").WithHint(sessionHint)
	}
	if name == "last" {
		return h.last(dir)
	}
	matches := h.startingWith(escape(name), dir)
	if path := cmp.Or(matches[folderName(name)], logAt(name, dir)); path != "" {
		return path, nil
	}
	switch ids := slices.Sorted(maps.Keys(matches)); len(ids) {
	case 0:
		return "", core.Errorf(core.NotFound, "no session matches %q", name).WithHint(sessionHint)
	case 1:
		return matches[ids[0]], nil
	default:
		return "", core.Errorf(core.Usage, "%q matches %d sessions, among them %s and %s", name, len(ids), ids[0], ids[1]).
			WithHint("give more of the id")
	}
}

func logAt(path, dir string) string {
	path = core.Resolve(dir, path)
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	if info.IsDir() {
		return logIn(path)
	}
	if named := generationOf(info.Name()); named >= 0 {
		if highest := logIn(filepath.Dir(path)); generationOf(filepath.Base(highest)) > named {
			return highest
		}
	}
	return path
}

// roots lists the folders of projects, ours first.
func (h Homes) roots() []string {
	var roots []string
	for _, home := range []string{h.Own, h.Dsh} {
		if home != "" {
			roots = append(roots, filepath.Join(home, sessionsDir))
		}
	}
	return roots
}

// projectsOf lists the folders that may hold the sessions of dir. dsh logs a path with its links resolved.
func (h Homes) projectsOf(dir string) []string {
	var projects []string
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, root := range h.roots() {
		projects = append(projects, filepath.Join(root, projectName(dir)), filepath.Join(root, projectName(cmp.Or(resolved, dir))))
	}
	return slices.Compact(projects)
}

// startingWith maps folder names to logs, without opening any. Of sessions with one id, that of dir wins, then ours.
func (h Homes) startingWith(prefix, dir string) map[string]string {
	projects := h.projectsOf(dir)
	for _, root := range h.roots() {
		for _, name := range namesIn(root) {
			projects = append(projects, filepath.Join(root, name))
		}
	}
	matches := map[string]string{}
	for _, project := range projects {
		for _, name := range namesIn(project) {
			if matches[name] != "" || !strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, idPrefix+prefix) {
				continue
			}
			if path := logIn(filepath.Join(project, name)); path != "" {
				matches[name] = path
			}
		}
	}
	return matches
}

func (h Homes) last(dir string) (string, error) {
	type candidate struct {
		path    string
		written time.Time
		created int64
	}
	var candidates []candidate
	for _, project := range h.projectsOf(dir) {
		for _, name := range namesIn(project) {
			path := logIn(filepath.Join(project, name))
			if info, err := os.Stat(path); err == nil {
				candidates = append(candidates, candidate{path: path, written: info.ModTime()})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.written.Compare(a.written) })

	var best candidate
	for _, next := range candidates {
		if next.written.Before(best.written) {
			break
		}
		// File times are coarse, so the headers settle a tie.
		header := headerOf(next.path)
		if !header.IsSubagent() && sameFolder(header.Cwd, dir) && (best.path == "" || header.CreatedAt > best.created) {
			best, best.created = next, header.CreatedAt
		}
	}
	if best.path == "" {
		return "", core.Errorf(core.NotFound, "no session has run in %s", dir).
			WithHint("name the directory it ran in with -C, or give the session's id")
	}
	return best.path, nil
}

// headerOf returns the header of the log at path, or the zero Header if it cannot be read.
func headerOf(path string) Header { return headerIn(path, "") }

func headerIn(path, folder string) Header {
	r, err := openAny(path, folder)
	if err != nil {
		return Header{}
	}
	defer r.Close()
	return r.Header
}
