package commands

import (
	"context"
	"os"
	"os/signal"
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
func watchSignals(cancel context.CancelCauseFunc) (abandoned <-chan *core.Error, stop func()) {
	signals := make(chan os.Signal, 2)
	for _, caught := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(caught) { // as under nohup
			signal.Notify(signals, caught)
		}
	}
	// Caught, SIGPIPE becomes a write error. Ignoring it would pass on to child processes.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	abandon := make(chan *core.Error, 1)
	go func() {
		first, ok := <-signals
		if !ok {
			return
		}
		cause := interruption(first.(syscall.Signal))
		cancel(cause)
		if _, ok := <-signals; ok {
			time.Sleep(lastChance)
			abandon <- cause
		}
	}()
	return abandon, func() {
		signal.Stop(signals)
		signal.Stop(brokenPipes)
		close(signals)
	}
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
