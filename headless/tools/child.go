package tools

import (
	"strings"
	"sync"
)

// Child returns the toolbox of the subagent in lane, with reads and jobs of its own.
// The sandbox is shared: a second one could take another command's tampering with git for the user's doing.
func (b *Box) Child(lane string) *Box {
	child := New(b.cfg)
	child.prefix = "subagent-" + strings.ReplaceAll(lane, "/", "-") + "-"
	return child
}

// stopCommands ends the processes of this Box alone.
func (b *Box) stopCommands() {
	var stopping sync.WaitGroup
	for _, c := range b.commands {
		stopping.Go(c.process.Stop)
	}
	stopping.Wait()
}
