package headless

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/tree"
	"dshkit/headless/tools"
)

// protector tells which protected files differ from when it first looked.
type protector struct {
	task  agent.Task
	rules *tree.Tree // kept from the first look, so that a new ignore rule hides nothing
	known []string   // files to look at even if they are ignored by now
	first fingerprints
}

// fingerprints are by path, and have no entry for a file that is not there.
type fingerprints map[string]string

// changedIn lists the files that differ in now, and says how.
func (before fingerprints) changedIn(now fingerprints) (changed []string) {
	for name, was := range before {
		if is := now[name]; is == "" {
			changed = append(changed, name+" (deleted)")
		} else if is != was {
			changed = append(changed, name+" (modified)")
		}
	}
	for name := range now {
		if before[name] == "" {
			changed = append(changed, name+" (added)")
		}
	}
	slices.Sort(changed)
	return changed
}

// check compares the files with their originals, which the first call settles.
func (p *protector) check(ctx context.Context) (agent.Finding, error) {
	look := p.look
	if p.first == nil {
		look = p.begin
	}
	now, err := look(ctx)
	changed := p.first.changedIn(now)
	return agent.Finding{Output: agent.Output{Text: strings.Join(changed, "\n"), IsError: len(changed) > 0}}, err
}

func (p *protector) begin(ctx context.Context) (now fingerprints, err error) {
	if p.first, now, err = p.originals(ctx); err != nil {
		return nil, err
	}
	globs := p.task.Spec.Proof.Protect
	p.known = slices.AppendSeq(p.known, maps.Keys(p.first))
	for _, glob := range globs {
		if !slices.ContainsFunc(p.known, func(name string) bool { return protects(glob, name) }) {
			p.task.Emit(agent.Warned{Message: fmt.Sprintf("--protect %s matches no file yet", glob)})
		}
	}
	return now, baseline{Globs: globs, Before: p.first}.save(p.task.Baselines)
}

// originals differ from the files as they are now where an earlier run left them changed.
func (p *protector) originals(ctx context.Context) (originals, now fingerprints, err error) {
	earlier, err := loadBaseline(p.task.Baselines)
	if err != nil {
		return nil, nil, err
	}
	p.known = slices.DeleteFunc(earlier.names(), func(name string) bool { return !anyProtects(p.task.Spec.Proof.Protect, name) })
	if now, err = p.look(ctx); err != nil {
		return nil, nil, err
	}
	return earlier.originals(now, p.known), now, nil
}

// finish notes how the run leaves the files, however it ended.
func (p *protector) finish(ctx context.Context) error {
	if p.first == nil || len(p.task.Baselines) == 0 {
		return nil
	}
	now, err := p.look(ctx)
	switch {
	case err != nil:
		return err
	case maps.Equal(p.first, now):
		return core.RemoveIfThere(p.task.Baselines...)
	}
	return baseline{Globs: p.task.Spec.Proof.Protect, Before: p.first, After: now, Ended: true}.save(p.task.Baselines)
}

func (p *protector) look(ctx context.Context) (fingerprints, error) {
	names, err := p.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("look at the protected files: %w", err)
	}
	found := fingerprints{}
	for _, name := range append(names, p.known...) {
		if _, done := found[name]; !done {
			found[name] = p.fingerprint(name)
		}
	}
	maps.DeleteFunc(found, func(_, fingerprint string) bool { return fingerprint == "" })
	return found, nil
}

func (p *protector) list(ctx context.Context) (names []string, err error) {
	if p.rules == nil {
		p.rules = tree.Open(p.task.Dir, p.task.Grant.Vars)
	}
	all, err := p.rules.Files(ctx, ".")
	if err != nil {
		return nil, err
	}
	for _, glob := range p.task.Spec.Proof.Protect {
		ignored, err := p.namedIgnored(ctx, glob)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Concat(all, ignored) {
			if protects(glob, name) && !p.isByproduct(name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// namedIgnored lists the ignored file or folder that a glob spells out, as in .env or dist/**.
func (p *protector) namedIgnored(ctx context.Context, glob string) ([]string, error) {
	base, _ := doublestar.SplitPattern(glob)
	for _, name := range []string{path.Clean(glob), path.Clean(base)} {
		info, err := os.Lstat(filepath.Join(p.task.Dir, name))
		if err == nil && name != "." && filepath.IsLocal(name) && p.rules.Ignored(name, info.IsDir()) {
			return p.rules.Files(ctx, name)
		}
	}
	return nil, nil
}

// protects reports whether glob matches a file or a folder above it.
func protects(glob, name string) bool {
	for ; name != path.Dir(name); name = path.Dir(name) {
		if tools.MatchesGlob(glob, name) {
			return true
		}
	}
	return false
}

func anyProtects(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return protects(glob, name) })
}

// isByproduct tells what dshkit writes itself, and what Python does whenever tests run.
func (p *protector) isByproduct(name string) bool {
	return agent.IsBytecode(path.Dir(name)) || slices.ContainsFunc(append(p.task.OwnFiles(), p.task.Temp, p.task.Grant.Home), func(own string) bool {
		within, err := filepath.Rel(p.task.Dir, own)
		return err == nil && strings.HasPrefix(name+"/", filepath.ToSlash(within)+"/")
	})
}

// fingerprint is empty if nothing is there. That of a link takes in what it leads to.
func (p *protector) fingerprint(name string) string {
	name = filepath.Join(p.task.Dir, name)
	link, _ := os.Readlink(name)
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return link
	case err != nil || !info.Mode().IsRegular():
		return link + " no file"
	}
	file, err := os.Open(name)
	if err != nil {
		return link + " unreadable"
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%s %v %x %v", link, info.Mode()&0o100, sum.Sum(nil), err)
}
