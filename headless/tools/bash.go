package tools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/proc"
)

const (
	defaultTimeout = time.Minute
	maxCommand     = 128<<10 - 1 // the longest argument that Linux passes to a program
)

type bashArgs struct {
	Command    string `json:"command"`
	Timeout    count  `json:"timeoutMs"`
	Workdir    string `json:"workdir"`
	Background toggle `json:"run_in_background"`
}

// command is a shell that was started.
type command struct {
	process        *proc.Process
	stdout, stderr stream
	endTracking    func() // called once nothing of the command is alive
}

func (b *Box) bash(ctx context.Context, args bashArgs) (agent.Output, error) {
	if args.Background && b.cfg.Gate != nil {
		const reason = "a gated run has no background jobs"
		return agent.Output{}, &failure{message: reason + "; run it in the foreground", denied: []string{reason}}
	}
	if args.Background {
		return b.startJob(ctx, args)
	}
	c, err := b.start(ctx, args)
	if err != nil {
		return agent.Output{}, err
	}
	defer c.release()
	limit := args.Timeout.millis(defaultTimeout)
	ended := c.wait(ctx, limit)
	if !ended || b.cfg.Gate != nil { // nothing may write while the gate looks, or after
		c.process.Stop()
	}
	if ctx.Err() != nil {
		return agent.Output{}, ctx.Err()
	}
	return b.outcome(c, ended, limit), nil
}

// outcome words what a command printed and how it ended.
func (b *Box) outcome(c *command, ended bool, limit time.Duration) agent.Output {
	out := b.audit(c, cmp.Or(b.show(c.stdout.swap(nil), c.stderr.swap(nil)), "(no output)"))
	if !ended {
		out.Text = withLine(out.Text, fmt.Sprintf("[timed out after %dms]", limit.Milliseconds()))
	} else if c.process.Exit().Code != 0 {
		out.Text = withLine(out.Text, "["+c.ending()+"]")
	}
	return out
}

func (b *Box) start(ctx context.Context, args bashArgs) (*command, error) {
	if strings.TrimSpace(args.Command) == "" {
		return nil, fail(invalidArgs, "command is empty")
	}
	if strings.Contains(args.Command, "\x00") {
		return nil, fail(invalidArgs, "command holds a NUL character")
	}
	if len(args.Command) > maxCommand {
		return nil, fail(invalidArgs, "command is over 128 KiB; put it in a file with write, and run that")
	}
	dir := b.locate(args.Workdir)
	if _, err := os.Stat(dir.abs + "/."); err != nil {
		return nil, cannot("work in", dir.name, err)
	}
	c := &command{endTracking: func() {}}
	var err error
	if b.cfg.Permission != core.ReadOnly { // or what others write meanwhile would count as its change
		if c.endTracking, err = b.cfg.Changes.BeginCommand(ctx); err != nil {
			return nil, err
		}
	}
	c.stdout.capture, c.stderr.capture = b.newCaptures()
	if c.process, err = b.cfg.Sandbox.Start([]string{b.shell(), "-c", args.Command}, dir.abs, &c.stdout, &c.stderr); err != nil {
		c.endTracking()
		return nil, err
	}
	b.commands = append(b.commands, c)
	return c, nil
}

func (b *Box) newCaptures() (stdout, stderr *capture) {
	b.captures++
	return b.newCapture(fmt.Sprintf("bash-%d.stdout", b.captures)), b.newCapture(fmt.Sprintf("bash-%d.stderr", b.captures))
}

// wait reports whether the shell ended before the limit and the context did.
func (c *command) wait(ctx context.Context, limit time.Duration) bool {
	select {
	case <-c.process.Done():
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return c.ended()
}

func (c *command) ended() bool {
	select {
	case <-c.process.Done():
		return true
	default:
		return false
	}
}

// release drops any further output.
func (c *command) release() {
	c.stdout.swap(nil).close()
	c.stderr.swap(nil).close()
}

// stillRunning reports whether any process that the tools started is alive.
func (b *Box) stillRunning() bool {
	b.commands = slices.DeleteFunc(b.commands, func(c *command) bool {
		gone := c.ended() && !c.process.Lingering()
		if gone {
			c.endTracking()
		}
		return gone
	})
	return len(b.commands) > 0
}

// stopCommands ends the processes of this Box alone.
func (b *Box) stopCommands() {
	var stopping sync.WaitGroup
	for _, c := range b.commands {
		stopping.Go(c.process.Stop)
	}
	stopping.Wait()
	b.stillRunning()
}

func shellIn(vars core.Vars) string {
	if _, err := proc.LookPath("bash", vars); err != nil {
		return "sh"
	}
	return "bash"
}

// ending says how a command that has ended did so.
func (c *command) ending() string {
	exit := c.process.Exit()
	if exit.Signal != 0 {
		return "killed by signal: " + signalName(exit.Signal)
	}
	return fmt.Sprintf("exit code: %d", exit.Code)
}

// audit has the sandbox look over what a command printed and did.
func (b *Box) audit(c *command, text string) agent.Output {
	var exit proc.Exit
	if c.ended() {
		exit = c.process.Exit()
	}
	out := agent.Output{Text: text, Denied: b.cfg.Sandbox.Audit(text, exit)}
	for _, reason := range out.Denied {
		if !strings.Contains(text, reason) { // something was put back, which the command cannot know
			out.Text = withLine(out.Text, "[sandbox: "+b.withRelativePaths(reason)+"]")
		}
	}
	if len(out.Denied) > 0 {
		out.Text = withLine(out.Text, b.denialMarker())
	}
	return out
}
