package commands

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"dshkit/core/proc"
)

// paged gives write the user's pager if stdout is a terminal, and otherwise stdout.
// What it writes is not escaped.
func (in *invocation) paged(write func(io.Writer) error) {
	if !in.stdout.terminal || in.env.Vars.Get("TERM") == "dumb" || !in.runPager(write) {
		_ = write(verbatim{in.stdout}) // the stream remembers a failure
	}
}

// runPager reports whether there was a pager to run. Quitting it early is no failure.
func (in *invocation) runPager(write func(io.Writer) error) bool {
	const cannotRun, notFound = 126, 127 // as a shell exits
	vars := in.env.Vars
	shell, err := proc.LookPath("sh", vars)
	if _, noLess := proc.LookPath("less", vars); err != nil || noLess != nil && vars.Get("PAGER") == "" {
		return false
	}
	// Not through proc, whose children have no terminal.
	pager := exec.CommandContext(in.ctx, shell, "-c", cmp.Or(vars.Get("PAGER"), "exec less -FRX"))
	// Without the K, less drops the sequence that tints a row to the edge.
	pager.Dir, pager.Env = in.dir, vars.With("LESS="+cmp.Or(vars.Get("LESS"), "FRX"), "LESSANSIENDCHARS=mK")
	pager.Stdout, pager.Stderr = in.env.Stdout, in.env.Stderr
	pager.Cancel = func() error { return pager.Process.Signal(syscall.SIGTERM) } // it must restore the terminal
	input, err := pager.StdinPipe()
	if err != nil || pager.Start() != nil {
		return false
	}
	signal.Ignore(os.Interrupt) // Ctrl-C is now the pager's, as to stop a search
	_ = write(input)
	_ = input.Close()
	_ = pager.Wait()
	status := pager.ProcessState.ExitCode()
	return status != cannotRun && status != notFound
}
