package core

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Env is everything a command takes from its process. Nothing below main reads
// the real one, so many runs can share a process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Vars           Vars
	Now            func() time.Time
	// CatchSignals, if set, turns those that ask the process to end into messages, for the rest of its life.
	CatchSignals func() <-chan os.Signal
}

// SystemEnv is the Env of this process.
func SystemEnv() Env {
	if zone, _ := Vars(os.Environ()).Zone(); zone != nil { // commands that count by the day refuse a bad TZ
		time.Local = zone
	}
	return Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Vars: os.Environ(), Now: time.Now, CatchSignals: catchSignals}
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 2)
	for _, caught := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(caught) { // as under nohup
			signal.Notify(signals, caught)
		}
	}
	// Caught, SIGPIPE becomes a write error. Ignoring it would pass on to child processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// Vars is a list of NAME=value pairs, in which a later pair wins.
type Vars []string

// Get returns the value of name, or "" if it is not set.
func (v Vars) Get(name string) string {
	for _, pair := range slices.Backward(v) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// With returns a copy of v in which the NAME=value pairs are set.
func (v Vars) With(pairs ...string) Vars {
	kept := v.Without(func(name string) bool {
		return slices.ContainsFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	})
	return append(kept, pairs...)
}

// Without returns a copy of v that lacks the variables whose names match.
func (v Vars) Without(match func(name string) bool) Vars {
	return slices.DeleteFunc(slices.Clone(v), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return match(name)
	})
}
