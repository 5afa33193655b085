package commands

import (
	"context"
	"syscall"
	"time"

	"dshkit/core"
)

const (
	// lastChance is how long clean-up may go on after a second signal. It is not zero because
	// one request often arrives twice: timeout(1) signals both its child and the process group.
	lastChance = 3 * time.Second
	// lastWords is how long the result may then take to print; stdout may be a full pipe.
	lastWords = time.Second
)

// watchSignals cancels at the first signal. After a second one, it tells the
// caller to stop waiting for the command.
func watchSignals(env core.Env, cancel context.CancelCauseFunc) (abandoned <-chan *core.Error) {
	if env.CatchSignals == nil {
		return nil
	}
	signals, abandon := env.CatchSignals(), make(chan *core.Error, 1)
	go func() {
		cause := interruption((<-signals).(syscall.Signal))
		cancel(cause)
		<-signals
		time.Sleep(lastChance)
		abandon <- cause
	}()
	return abandon
}

func interruption(by syscall.Signal) *core.Error {
	names := map[syscall.Signal]string{syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "SIGHUP"}
	return &core.Error{Code: core.Interrupted, Signal: by, Message: "interrupted by " + names[by]}
}

func awaitLastWords(status <-chan int, cause *core.Error) int {
	select {
	case code := <-status:
		return code
	case <-time.After(lastWords):
		return cause.ExitStatus()
	}
}
