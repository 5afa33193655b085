package commands

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/fatih/color"

	"dshkit/core"
)

// An invocation is all that a command gets from the frame.
type invocation struct {
	ctx     context.Context // its cause says why it ended: a signal, or a closed stdout
	env     core.Env
	command *command
	dir     string // the working directory: absolute, with links resolved

	flags    flagValues
	operands []string
	rest     []string // what follows "--"; nil if there is no "--"

	stdout, stderr *stream
	quiet          bool

	// settings are loaded on first use, which also prints their warnings.
	settings func() (core.Settings, error)
	// exitStatus is for a command that exits as its child did. An error overrides it.
	exitStatus int
	// share is zero unless this is a task of a batch.
	share batchShare
}

// path resolves a path that the user gave. An empty one stays empty.
func (in *invocation) path(given string) string {
	if given == "" {
		return ""
	}
	return core.Resolve(in.dir, given)
}

func (in *invocation) warn(format string, args ...any) {
	if !in.quiet {
		in.stderr.printf("%s "+format+"\n", append([]any{paint("warning:", color.FgYellow)}, args...)...)
	}
}

func (in *invocation) hint(format string, args ...any) {
	if !in.quiet {
		in.stderr.printf("%s "+format+"\n", append([]any{paint("hint:", color.FgCyan)}, args...)...)
	}
}

// prepare applies the flags that every command has.
func (in *invocation) prepare() (err error) {
	if in.dir, err = workingDirectory(in.flags.String("C")); err != nil {
		return err
	}
	sources := core.SettingSources{Vars: in.env.Vars, Dir: in.dir, Config: in.path(in.flags.String("config")), Flags: map[string][]string{}}
	for _, name := range in.command.settings {
		if in.flags.IsSet(name) {
			sources.Flags[name] = in.flags.StringSlice(name)
		}
	}
	in.settings = sync.OnceValues(func() (core.Settings, error) {
		settings, err := core.LoadSettings(sources)
		for _, warning := range settings.Warnings {
			in.warn("%s", warning)
		}
		return settings, err
	})
	if sources.Config != "" || len(sources.Flags) > 0 {
		_, err = in.settings() // a bad flag is an error even if this run would not have read it
	}
	return err
}

func workingDirectory(given string) (string, error) {
	dir, err := filepath.Abs(given)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", core.Errorf(core.NotFound, "cannot find the working directory: %w", err).WithHint("give -C a folder that exists")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", core.Errorf(core.Usage, "%s is not a folder", dir).WithHint("give -C a folder")
	}
	return dir, nil
}
