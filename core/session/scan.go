package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Scope narrows a catalogue or a search. The zero Scope is every session.
type Scope struct {
	Dir    string // only the sessions that ran there
	Source Source
}

func (s Scope) covers(header Header) bool { return s.Dir == "" || sameFolder(header.Cwd, s.Dir) }

// A foundLog is a log that has not been opened.
type foundLog struct {
	path   string
	source Source
	info   fs.FileInfo
}

// logs lists the logs that may be in scope, the last written first, and the places that cannot be looked into.
func (h Homes) logs(scope Scope) (logs []foundLog, skipped []Skipped) {
	check := func(path string, err error) bool {
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			skipped = append(skipped, Skipped{path, unreadable(path, err).Error()})
		}
		return err == nil
	}
	list := func(folder string) []string {
		names, err := readNames(folder)
		check(folder, err)
		return names
	}
	wanted := h.projectsOf(scope.Dir)
	for source, root := range h.rootsBySource() {
		for _, project := range list(root) {
			project = filepath.Join(root, project)
			if cmp.Or(scope.Source, source) != source || scope.Dir != "" && !slices.Contains(wanted, project) {
				continue
			}
			for _, folder := range list(project) {
				folder = filepath.Join(project, folder)
				if name := highestLog(list(folder)); name != "" {
					path := filepath.Join(folder, name)
					if info, err := os.Stat(path); check(path, err) {
						logs = append(logs, foundLog{path, source, info})
					}
				}
			}
		}
	}
	slices.SortFunc(logs, func(a, b foundLog) int {
		return cmp.Or(b.info.ModTime().Compare(a.info.ModTime()), cmp.Compare(a.path, b.path))
	})
	slices.SortFunc(skipped, func(a, b Skipped) int { return cmp.Compare(a.Path, b.Path) })
	return logs, skipped
}

// rootsBySource takes a folder that both homes share for dsh's, so that it is read once and never pruned.
func (h Homes) rootsBySource() map[Source]string {
	roots := map[Source]string{}
	if h.Dsh != "" {
		roots[FromDsh] = filepath.Join(h.Dsh, sessionsDir)
	}
	if own := filepath.Join(h.Own, sessionsDir); h.Own != "" && !sameFolder(own, roots[FromDsh]) {
		roots[FromDshkit] = own
	}
	return roots
}

// scan gives each log to read, opened, on all cores. It starts them in order, until one returns
// false. Logs with a huge line take turns, so that memory does not grow with the cores.
func scan(ctx context.Context, logs []foundLog, read func(i int, r *Reader, err error) bool) error {
	var (
		workers sync.WaitGroup
		next    atomic.Int64
		enough  atomic.Bool
		large   sync.Mutex
	)
	readOne := func(i int) bool {
		holding := false
		r, err := readable((&Reader{path: logs[i].path, outgrow: func() {
			if !holding {
				large.Lock()
				holding = true
			}
		}}).open())
		more := read(i, r, err)
		if holding {
			runtime.GC() // so that the next one reuses the memory
			large.Unlock()
		}
		return more
	}
	for range min(runtime.GOMAXPROCS(0), len(logs)) {
		workers.Go(func() {
			for !enough.Load() && ctx.Err() == nil {
				if i := int(next.Add(1)) - 1; i >= len(logs) || !readOne(i) {
					enough.Store(true)
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
