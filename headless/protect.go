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

	"dshkit/core/agent"
	"dshkit/core/tree"
	"dshkit/headless/tools"
)

// protector tells which protected files differ from when it first looked.
type protector struct {
	task  agent.Task
	rules *tree.Tree        // kept from the first look, so that a new ignore rule hides nothing
	first map[string]string // fingerprints by path
}

func (p *protector) check(ctx context.Context) (agent.Finding, error) {
	if p.rules == nil {
		p.rules = tree.Open(p.task.Dir, p.task.Grant.Vars)
	}
	now, err := p.look(ctx)
	if err != nil {
		return agent.Finding{}, fmt.Errorf("look at the protected files: %w", err)
	}
	if p.first == nil {
		p.first = now
		p.warnOfIdleGlobs()
	}
	var changed []string
	for name, was := range p.first {
		if is := p.fingerprint(name); is == "" {
			changed = append(changed, name+" (deleted)")
		} else if is != was {
			changed = append(changed, name+" (modified)")
		}
	}
	for name := range now {
		if p.first[name] == "" {
			changed = append(changed, name+" (added)")
		}
	}
	slices.Sort(changed)
	return agent.Finding{Output: agent.Output{Text: strings.Join(changed, "\n"), IsError: len(changed) > 0}}, nil
}

func (p *protector) warnOfIdleGlobs() {
	names := slices.Collect(maps.Keys(p.first))
	for _, glob := range p.task.Spec.Proof.Protect {
		if !slices.ContainsFunc(names, func(name string) bool { return Protects(glob, name) }) {
			p.task.Emit(agent.Warned{Message: fmt.Sprintf("--protect %s matches no file yet", glob)})
		}
	}
}

func (p *protector) look(ctx context.Context) (map[string]string, error) {
	all, err := p.rules.Files(ctx, ".")
	if err != nil {
		return nil, err
	}
	found := map[string]string{}
	for _, glob := range p.task.Spec.Proof.Protect {
		ignored, err := p.namedIgnored(ctx, glob)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Concat(all, ignored) {
			if !Protects(glob, name) || p.isByproduct(name) {
				continue
			}
			if found[name] = p.first[name]; found[name] == "" {
				found[name] = p.fingerprint(name)
			}
		}
	}
	maps.DeleteFunc(found, func(_, fingerprint string) bool { return fingerprint == "" })
	return found, nil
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

// Protects reports whether glob matches a file or a folder above it.
func Protects(glob, name string) bool {
	for ; name != path.Dir(name); name = path.Dir(name) {
		if tools.MatchesGlob(glob, name) {
			return true
		}
	}
	return false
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
