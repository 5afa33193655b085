package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock versions that brought a right.
const (
	abiRefer    = 2
	abiTruncate = 3
)

const (
	fileRights   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	folderRights = fileRights | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
)

// landlockABI is the kernel's Landlock version, or 0.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

func startLandlocked(c confinement, cmd *exec.Cmd) error {
	return startFromThread(cmd, func() error { return confineThread(c) })
}

// startFromThread restricts one thread and starts cmd from it. The thread then
// ends, which leaves the supervisor outside the sandbox and beyond its reach.
func startFromThread(cmd *exec.Cmd, restrict func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread cannot end, so it is held while another does the work
			defer runtime.UnlockOSThread()
			result <- startFromThread(cmd, restrict)
		} else if err := restrict(); err != nil {
			result <- noSandbox("cannot set up the sandbox: %w", err)
		} else {
			result <- cmd.Start()
		}
	}()
	return <-result
}

func confineThread(c confinement) error {
	if len(c.Mounts) > 0 {
		if err := applyMounts(c.Mounts); err != nil {
			return err
		}
	}
	return errors.Join(
		c.Network.cutOff(),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		restrictFiles(c.Grants, c.Readable),
		dropCapabilities())
}

func restrictFiles(grants, readable []string) error {
	var handled uint64 = folderRights&^unix.LANDLOCK_ACCESS_FS_READ_FILE | deviceRights
	abi := landlockABI()
	if abi < abiRefer {
		handled &^= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi < abiTruncate {
		handled &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if len(readable) > 0 {
		handled |= unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	// The first field of landlock_ruleset_attr is all that every version knows.
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"}
	for _, path := range slices.Concat(devices, grants) {
		if err := grant(ruleset, path, handled); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("grant %s: %w", path, err)
		}
	}
	for _, path := range readable {
		_ = grant(ruleset, path, unix.LANDLOCK_ACCESS_FS_READ_FILE) // what cannot be opened here, no command could read
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// grant does not follow links: one that the agent made must not widen the sandbox.
func grant(ruleset uintptr, path string, handled uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: handled & fileRights, Parent_fd: int32(fd)}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		attr.Allowed_access = handled & folderRights
	}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
