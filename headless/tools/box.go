// Package tools is the built-in toolbox: files, search, a shell and a checklist,
// under dsh's names, arguments and result markers.
//
// Start with Box.Call, below; specs.go lists the tools.
//
// Results are replayed on other machines, so they hold no times, process ids or
// random names, and paths in the workspace are relative to it.
package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/tree"
	"dshkit/headless/sandbox"
)

// Config says where a Box works.
type Config struct {
	Dir     string // the workspace, absolute
	Vars    core.Vars
	Sandbox *sandbox.Sandbox
	Changes *change.Tracker
	Images  bool     // offer read_image
	Effects bool     // work out Output.Effect and Output.Private
	Hidden  []string // absolute paths that glob and grep never show

	Redirect func(path string) string // if set, where an absolute path of the model's leads
	Gate     agent.Gate               // if set, it works out Output.Effect

	// These repeat the sandbox's policy, which alone enforces it.
	Permission core.Permission // empty: workspace-write
	Home       string          // dshkit's own state, which glob and grep never show
}

// Box is the toolbox of one agent. It takes one call at a time.
type Box struct {
	cfg     Config
	tools   []tool
	specs   []llm.ToolSpec // of tools, once asked for
	realDir func() string
	shell   func() string
	tree    *tree.Tree // of this call: ignore rules can change between calls
	reader  textReader

	seen     map[string]version // by real path
	spills   map[string]bool    // our own files, and whether they hold private text
	captures int                // how many outputs have been numbered
	commands []*command         // those that may still have a process
	jobs     []*job
	prefix   string // of a subagent's files in the temporary folder; empty for the first agent
}

var (
	_ agent.Toolbox = (*Box)(nil)
	_ agent.Witness = (*Box)(nil)
)

// New returns a Box. It touches nothing until the first call.
func New(cfg Config) *Box {
	cfg.Dir, cfg.Permission = filepath.Clean(cfg.Dir), cmp.Or(cfg.Permission, core.WorkspaceWrite)
	b := &Box{cfg: cfg, seen: map[string]version{}, spills: map[string]bool{}}
	b.tools = slices.Concat(b.fileTools(), b.imageTools(), b.otherTools())
	b.shell = sync.OnceValue(func() string { return shellIn(b.cfg.Vars) })
	b.realDir = sync.OnceValue(func() string { return tree.Resolve(cfg.Dir) })
	return b
}

// Child returns the toolbox of the subagent in lane, with reads and jobs of its own.
// The sandbox is shared: a second one could take another command's tampering with git for the user's doing.
func (b *Box) Child(lane string) *Box {
	child := New(b.cfg)
	child.prefix = "subagent-" + strings.ReplaceAll(lane, "/", "-") + "-"
	return child
}

// Names lists the built-in tools.
func Names() []string {
	specs, _ := New(Config{Images: true}).Specs(context.Background()) // the list is fixed, and cannot fail
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return names
}

// Specs lists the same tools in every permission mode, so that a refused attempt shows in the result.
func (b *Box) Specs(context.Context) ([]llm.ToolSpec, error) {
	if b.specs == nil {
		for _, t := range b.tools {
			b.specs = append(b.specs, t.spec())
		}
	}
	return slices.Clone(b.specs), nil
}

// Call runs one tool.
func (b *Box) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if ctx.Err() != nil {
		return agent.Output{}, context.Cause(ctx)
	}
	b.tree = tree.Open(b.realDir(), b.cfg.Vars)
	t, err := b.find(call.Name)
	var out agent.Output
	var seenBefore map[string]version
	if t.writes && b.cfg.Gate != nil {
		seenBefore = maps.Clone(b.seen)
	}
	if err == nil {
		out, err = b.run(ctx, t, call.Arguments)
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		if ctx.Err() != nil {
			return agent.Output{}, context.Cause(ctx)
		}
		out, err = failed.output(), nil
	}
	// This comes first: a process that ends in between has its last writes in the effect.
	out.Background = b.stillRunning()
	switch {
	case err != nil || !t.writes:
	case b.cfg.Gate != nil:
		if out, err = b.cfg.Gate(ctx, call, out); out.Code == agent.GateRejected {
			b.seen = seenBefore
		}
	case b.cfg.Effects:
		out.Effect, err = b.cfg.Changes.Step(ctx)
	}
	if err != nil {
		return agent.Output{}, cmp.Or(context.Cause(ctx), err)
	}
	out.Text = validUTF8(out.Text)
	return out, nil
}

func (b *Box) find(name string) (tool, error) {
	if i := slices.IndexFunc(b.tools, func(t tool) bool { return t.name == name }); i >= 0 {
		return b.tools[i], nil
	}
	var names []string
	for _, t := range b.tools {
		names = append(names, t.name)
	}
	return tool{}, fail(unknownTool, "unknown tool %q. The tools are: %s", name, strings.Join(names, ", "))
}

func (b *Box) run(ctx context.Context, t tool, written string) (agent.Output, error) {
	arguments, err := t.checkShape(written)
	if err != nil {
		return agent.Output{}, err
	}
	// Models that know dsh ask for this although it is not offered. Nobody is there to approve.
	asked, mode := core.Permission(gjson.GetBytes(arguments, "sandbox_permissions").Str), b.cfg.Permission
	if t.writes && mode.Narrower(asked) != asked {
		reason := fmt.Sprintf("asked for %s in a %s run", asked, mode)
		return agent.Output{}, b.denial(reason, "nothing was done: this call "+reason+", and rights cannot be widened")
	}
	return t.run(ctx, arguments)
}

func (b *Box) denial(reason, message string) error {
	return &failure{code: sandboxDenied, message: message + "\n" + b.denialMarker(), denied: []string{reason}}
}

func (b *Box) denialMarker() string {
	return fmt.Sprintf("[sandbox: file access denied under %s mode]", b.cfg.Permission)
}

// Witness counts the file at path, as it is now, as read.
func (b *Box) Witness(path string) {
	resolved := b.locate(path).real
	if data, _, err := readWhole(resolved); err == nil {
		b.seen[resolved] = sha256.Sum256(data)
	}
}

// Close stops every process that the tools started and closes the sandbox.
// It returns what the sandbox took back at the end.
func (b *Box) Close() (denied []string, err error) {
	if b.prefix == "" {
		denied, err = b.cfg.Sandbox.Close()
	} else { // the sandbox is the first agent's
		b.stopCommands()
	}
	for _, j := range b.jobs {
		j.release()
	}
	return denied, err
}
