package change

import (
	"context"
	"maps"
	"os"
	"path/filepath"

	"dshkit/core/tree"
)

// Write saves what is at an absolute path, and then calls write, which changes
// it and must not use the tracker. Of a link it saves both the link and what it points to.
func (t *Tracker) Write(ctx context.Context, absPath string, write func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.open(ctx); err != nil {
		return err
	}
	return t.writing(ctx, t.scope.withTargets(absPath), write)
}

// withTargets names a path and each one that it leads to as a link.
func (s scope) withTargets(absPath string) (paths []string) {
	const maxLinks = 40
	for range maxLinks {
		parent := tree.Resolve(filepath.Dir(absPath))
		absPath = filepath.Join(parent, filepath.Base(absPath))
		paths = append(paths, s.name(absPath))
		target, err := os.Readlink(absPath)
		if err != nil {
			break
		}
		if absPath = target; !filepath.IsAbs(target) {
			absPath = filepath.Join(parent, target)
		}
	}
	return paths
}

// look reads paths, and the folders that writing or deleting them may make or remove.
func (t *Tracker) look(ctx context.Context, paths []string) (snapshot, error) {
	scan := t.scanner(t.last)
	scan.touched = map[string]bool{}
	for _, path := range paths {
		if t.scope.excludes(path) {
			continue
		}
		if scan.touched[path] = true; !isOutside(path) {
			for parent := range parents(path) {
				scan.touched[parent] = true
			}
		}
	}
	for path := range scan.touched {
		scan.look(path)
	}
	return scan.found, scan.save(ctx, t.run.own, 0, 0)
}

// touch is look, and also makes durable what it sees of a path for the first time.
func (t *Tracker) touch(ctx context.Context, paths []string) (snapshot, error) {
	found, err := t.look(ctx, paths)
	if err != nil {
		return nil, err
	}
	fresh := maps.Clone(found)
	maps.DeleteFunc(fresh, func(path string, _ entry) bool { return t.touched[path] })
	first := t.start.filledFrom(fresh)
	if err := t.run.log(first); err != nil {
		return nil, err
	}
	maps.Copy(t.last, t.last.filledFrom(fresh))
	maps.Copy(t.start, first)
	for path := range fresh {
		t.touched[path] = true
	}
	return found, nil
}
