// Package commands is dshkit's command line: flags, wiring and rendering. A frame
// applies the rules that all commands share, and each command has a file of its own.
package commands

import (
	"context"
	"errors"
	"runtime/debug"
	"strings"

	"dshkit/core"
	"dshkit/headless/sandbox"
)

// Main runs a command line, whose first word is the program, and returns the exit status.
func Main(args []string, env core.Env) int {
	if status, handled := sandbox.Reenter(args); handled {
		return status
	}
	return execute(rootCommand(), args[1:], env)
}

func execute(root *command, args []string, env core.Env) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	abandoned := watchSignals(env, cancel)

	line := splitArguments(root, args)
	in := newInvocation(ctx, env, line)
	// Work whose result cannot be delivered is not worth paying for.
	in.stdout.onFailure = func(err error) { cancel(stdoutError(err)) }
	out := newPrinter(in, line)

	status := make(chan int, 2)
	go func() { status <- out.finish(dispatch(in, line, out)) }()
	select {
	case code := <-status:
		return code
	case cause := <-abandoned:
		go func() { status <- out.finish(nil, cause) }()
		return awaitLastWords(status, cause)
	}
}

func newInvocation(ctx context.Context, env core.Env, line commandLine) *invocation {
	when, _ := line.value("color")
	when = strings.ToLower(when)
	in := &invocation{
		ctx: ctx, env: env, command: line.command, operands: line.operands, rest: line.rest, quiet: line.isOn("quiet"),
		stdout: newStream(env.Stdout, when, env.Vars), stderr: newStream(env.Stderr, when, env.Vars),
	}
	in.stderr.escapes = true // a CI log is shown as a terminal would show it
	return in
}

// dispatch checks all that can be checked, then runs the command.
func dispatch(in *invocation, line commandLine, out *printer) (found report, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			in.stderr.printf("%s", debug.Stack())
			err = core.Errorf(core.Internal, "dshkit has a bug: %v", bug).WithHint("please report it, with the trace on stderr")
		} else if errors.Is(err, context.Canceled) && core.HasCode(err, core.Interrupted) && in.ctx.Err() != nil {
			err = context.Cause(in.ctx)
		}
		if line.command.ended != nil && !line.isOn("help") {
			found = line.command.ended(in, line, found, err)
		}
	}()
	if err := line.checkCommand(); err != nil {
		return nil, err
	}
	if err := out.prepare(); err != nil {
		return nil, err
	}
	if line.isOn("help") {
		return helpFor(line.command), nil
	}
	if in.flags, err = line.parseFlags(); err != nil {
		return nil, err
	}
	if words := line.words(); len(words) > 0 && line.command.operands == "" {
		return nil, line.command.usageError("%s takes no operand, but got %q", line.command.path, words[0])
	}
	if err := in.prepare(); err != nil {
		return nil, err
	}
	if line.command.run == nil {
		return nil, line.command.needsSubcommand()
	}
	return line.command.run(in)
}
