package sandbox

import (
	"dshkit/core"
)

// network is how a command is kept off the network.
type network int

const (
	online      network = iota
	ownLoopback         // a network namespace
	noSockets           // a filter on system calls, or Seatbelt
)

// CheckOffline returns an error if commands cannot be kept off the network on this machine.
func CheckOffline(backend Backend) error {
	_, err := offline(backend)
	return err
}

func cannotGoOffline(cause error) error {
	return core.Errorf(core.NoSandbox, "--no-network cannot be enforced on this machine: %v", cause).
		WithHint("run dshkit where only the model's endpoint can be reached, and leave the flag out")
}
