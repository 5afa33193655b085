package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"dshkit/cassette/proxy"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/notice"
	"dshkit/core/proc"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

const (
	onFinishTime = time.Minute
	// afterSignal is less than lastChance, so that the result is still printed.
	afterSignal = 2 * time.Second
)

// A delivery says whether a notice or the --on-finish command succeeded.
type delivery struct {
	OK    bool    `json:"ok"`
	Error *string `json:"error"`
}

// An ending is a run's outcome and where it is to be sent. It comes from the raw
// command line, since the run may have ended at a bad flag or setting.
type ending struct {
	in      *invocation
	line    commandLine
	dir     string
	notify  core.NotifySettings
	run     *runReport
	failure *core.Error
}

// announceEnd sends the notice and runs --on-finish. Neither can change the outcome.
func announceEnd(in *invocation, line commandLine, found report, err error) report {
	end := ending{in: in, line: line, dir: in.dir, failure: core.AsError(err)}
	if end.dir == "" {
		given, _ := line.value("C")
		dir, _ := workingDirectory(given)
		end.dir = cmp.Or(dir, given)
	}
	end.notify = end.notifySettings()
	command, _ := line.value("on-finish")
	if end.notify.URL == "" && command == "" || end.replayed() {
		return found
	}
	if end.run, _ = found.(*runReport); end.run == nil {
		end.run = &runReport{Status: agent.StatusOf(err)}
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(in.ctx))
	defer cancel(nil)
	defer context.AfterFunc(in.ctx, func() { time.AfterFunc(afterSignal, func() { cancel(context.Cause(in.ctx)) }) })()

	var notified, finished *delivery
	var both sync.WaitGroup
	if end.wantsNotice() {
		both.Go(func() { notified = end.deliveryOf("the notice", notice.Send(ctx, end.notify, end.notice())) })
	}
	if command != "" {
		finished = end.deliveryOf("--on-finish", end.runCommand(ctx, command))
	}
	both.Wait()
	end.run.Notice, end.run.OnFinish = notified, finished
	return end.run
}

func (e ending) notifySettings() core.NotifySettings {
	if e.in.settings != nil {
		if settings, err := e.in.settings(); err == nil {
			return settings.Notify
		}
	}
	sources := core.SettingSources{Vars: e.in.env.Vars, Dir: e.dir, Flags: map[string][]string{}}
	for _, given := range e.line.options {
		sources.Flags[given.name] = []string{given.value}
	}
	if config, _ := e.line.value("config"); config != "" {
		sources.Config = core.Resolve(e.dir, config)
	}
	return core.SalvageNotify(sources)
}

func (e ending) replayed() bool {
	if _, given := e.line.value("replay"); given {
		return true
	}
	joint, _ := proxy.Join(e.in.env.Vars)
	return joint != nil && joint.Replaying
}

func (e ending) wantsNotice() bool {
	switch {
	case e.notify.URL == "":
		return false
	case e.failure != nil:
		return true
	case e.notify.On == "change":
		return howToReview(e.dir, e.run.Result) != ""
	}
	return e.notify.On != "failure"
}

func (e ending) notice() notice.Notice {
	secrets := redact.New(e.in.env.Vars.With(core.NotifyVariable+"="+e.notify.URL), e.dir, tree.ProjectRoot(e.dir))
	if e.run.secrets != nil {
		secrets = redact.Join(secrets, e.run.secrets())
	}
	told := notice.Notice{Status: string(e.run.Status), Project: secrets.Text(e.dir), Cost: e.run.Cost, SessionID: e.run.SessionID}
	if review := howToReview(e.dir, e.run.Result); review != "" {
		told.Review = new(secrets.Text(review))
	}
	if e.failure != nil {
		told.Error = &core.Error{Code: e.failure.Code, Message: secrets.Text(e.failure.Message), Hint: secrets.Text(e.failure.Hint)}
	}
	if e.run.Answer != nil {
		told.Answer = new(secrets.Text(*e.run.Answer))
	}
	return told
}

// howToReview is empty if nothing changed.
func howToReview(dir string, result agent.Result) string {
	quoted := func(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
	switch {
	case result.Change != nil:
		return "dshkit review -C " + quoted(dir) + " " + result.Change.ID
	case result.Worktree != nil:
		return "git -C " + quoted(result.Worktree.Path) + " diff " + result.Worktree.Base
	}
	return ""
}

func (e ending) runCommand(ctx context.Context, command string) error {
	result, err := resultObject(e.run, e.failure)
	if err != nil {
		return err
	}
	given, _ := e.line.value("on-finish-timeout")
	limit, _ := time.ParseDuration(given) // a bad one is what ended the run
	limit = cmp.Or(max(limit, 0), onFinishTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("it did not end within "+limit.String()))
	defer cancel()
	vars := e.in.env.Vars.Without(func(name string) bool { return name == core.NotifyVariable })
	exit, err := proc.Run(ctx, proc.Command{
		Args: []string{"sh", "-c", command}, Dir: e.dir, Env: vars.With("PWD=" + e.dir),
		Stdin: bytes.NewReader(append(result, '\n')), Stdout: e.in.stderr, Stderr: e.in.stderr,
	})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("it exited with status %d", exit.Code)
	}
	return err
}

func (e ending) deliveryOf(what string, err error) *delivery {
	if err == nil {
		return &delivery{OK: true}
	}
	e.in.warn("%s failed: %s", what, err.Error())
	return &delivery{Error: new(err.Error())}
}
