//go:build unix && !linux

package proc

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

func wokenWhenOrphaned(attr syscall.SysProcAttr) syscall.SysProcAttr { return attr }

// Orphans go to the system here, so the process group is all that can be followed.
func adoptOrphans() error { return nil }

func signalDescendants(members group, signal syscall.Signal) { members.signal(signal) }

func (g group) onlyZombies() bool { return false }
