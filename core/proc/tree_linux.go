package proc

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable still works after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// wokenWhenOrphaned lets a supervisor that was stopped notice its parent's death. The signal may also come early, and then does nothing.
func wokenWhenOrphaned(attr syscall.SysProcAttr) syscall.SysProcAttr {
	attr.Pdeathsig = syscall.SIGCONT
	return attr
}

// adoptOrphans keeps every descendant below this process, however it detaches.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func signalDescendants(_ group, signal syscall.Signal) {
	children := map[int][]int{}
	for _, entry := range processTable() {
		children[entry.parent] = append(children[entry.parent], entry.pid)
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		_ = syscall.Kill(queue[0], signal)
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0]) // the table is no snapshot, so it could hold a cycle
	}
}

// onlyZombies matters in containers whose first process never reaps.
func (g group) onlyZombies() bool {
	return !slices.ContainsFunc(processTable(), func(entry tableEntry) bool { return entry.group == g && entry.state != "Z" })
}

type tableEntry struct {
	pid, parent int
	group       group
	state       string
}

func processTable() (table []tableEntry) {
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		pid, err := strconv.Atoi(name.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + name.Name() + "/stat")
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
		entry := tableEntry{pid: pid}
		if _, err := fmt.Sscan(string(afterName), &entry.state, &entry.parent, &entry.group); err == nil {
			table = append(table, entry)
		}
	}
	return table
}
