package commands

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/urfave/cli/v2"

	"dshkit/core"
)

func cronFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "lock", Usage: "exit 3 if another run holds the lock `NAME`"},
		&cli.BoolFlag{Name: "off-peak", Usage: "wait for the off-peak price before starting"},
		&cli.StringFlag{Name: "on-finish", Usage: "run `CMD` at the end, with the result's JSON on its stdin"},
		&cli.DurationFlag{Name: "on-finish-timeout", Value: onFinishTime, Usage: "give that command `DURATION`"},
	}
}

func (p *runPlan) useCron(in *invocation) error {
	switch notify := p.settings.Notify.URL; {
	case in.flags.IsSet("on-finish-timeout") && !in.flags.IsSet("on-finish"):
		return in.command.usageError("--on-finish-timeout does nothing without --on-finish")
	case in.flags.IsSet("on-finish") && strings.TrimSpace(in.flags.String("on-finish")) == "":
		return in.command.usageError("--on-finish needs a command")
	case notify != "": // under this name it is redacted everywhere, and withheld from tools
		p.task.Grant.Vars = p.task.Grant.Vars.With(core.NotifyVariable + "=" + notify)
	case in.flags.IsSet("notify"): // none
	case in.flags.IsSet("notify-on") || in.flags.IsSet("notify-format"):
		return in.command.usageError("--notify-on and --notify-format do nothing without --notify or %s", core.NotifyVariable)
	}
	return nil
}

// lock takes a lock that the system drops when this process dies, and that no child inherits.
func (p *runPlan) lock(in *invocation) (release func(), err error) {
	name := in.flags.String("lock")
	if name == "" {
		return func() {}, nil
	}
	folder := filepath.Join(p.settings.Home, "locks")
	lock := flock.New(filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(name)))), flock.SetPermissions(core.PrivateFile))
	taken := false
	if err = os.MkdirAll(folder, core.PrivateDir); err == nil {
		taken, err = lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, core.Errorf(core.IO, "cannot take the lock %q: %w", name, err).WithHint("fix the permissions there, or set DSHKIT_HOME to another folder")
	case !taken:
		return nil, core.Errorf(core.Locked, "another run holds the lock %q", name).WithHint("try again when that run has ended")
	}
	return func() { _ = lock.Unlock() }, nil
}

func (p *runPlan) awaitOffPeak(in *invocation) error {
	return p.task.Budget.AwaitOffPeak(in.ctx, p.task.Spec.Model, func(until time.Time) {
		if !in.quiet {
			in.stderr.printf("waiting for the off-peak price, until %s\n", until.Format(time.RFC3339))
		}
	})
}
