package sandbox

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// mayUnshare lets a supervisor make namespaces. Everyone keeps their ids:
// root needs no user namespace, and other users are mapped to themselves.
func mayUnshare(way network) syscall.SysProcAttr {
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		return syscall.SysProcAttr{}
	}
	attr := syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	if way == ownLoopback {
		attr.AmbientCaps = append(attr.AmbientCaps, unix.CAP_NET_ADMIN)
	}
	return attr
}

// applyMounts gives the calling thread mounts of its own. It makes everything read-only, which
// also stops the chmod that Landlock lets through, and lays the mounts over that, outermost first.
func applyMounts(mounts []rule) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	// Copies are taken first, so that they keep the flags that the machine gave them.
	trees := make([]int, len(mounts))
	for i, mount := range mounts {
		tree, err := unix.OpenTree(unix.AT_FDCWD, mount.source(), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
		if err != nil {
			return fmt.Errorf("open %s: %w", mount.Path, err)
		}
		defer unix.Close(tree)
		trees[i] = tree
	}
	if mounts[0].Path != "/" || mounts[0].Access != writable {
		if err := makeReadOnly(rule{Path: "/"}); err != nil {
			return fmt.Errorf("make / read-only: %w", err)
		}
	}
	for i, mount := range mounts {
		if mount.Path == "/" {
			continue
		}
		err := unix.MoveMount(trees[i], "", unix.AT_FDCWD, mount.Path, unix.MOVE_MOUNT_F_EMPTY_PATH)
		if err == nil && mount.Access != writable {
			err = makeReadOnly(mount)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", mount.Path, err)
		}
	}
	return nil
}

// source is what is mounted at the rule's path. The null device cannot be opened on a mount that allows no devices.
func (r rule) source() string {
	if r.Access == secret {
		return os.DevNull
	}
	return r.Path
}

func makeReadOnly(mount rule) error {
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if mount.Access == secret {
		attr.Attr_set |= unix.MOUNT_ATTR_NODEV
	}
	return unix.MountSetattr(unix.AT_FDCWD, mount.Path, unix.AT_RECURSIVE, &attr)
}

type capability struct {
	name string
	bit  int
}

// keptCapabilities let root go on owning files and running servers. The others could undo the mounts.
func keptCapabilities() []capability {
	return []capability{
		{"CAP_CHOWN", unix.CAP_CHOWN}, {"CAP_DAC_OVERRIDE", unix.CAP_DAC_OVERRIDE}, {"CAP_FOWNER", unix.CAP_FOWNER},
		{"CAP_FSETID", unix.CAP_FSETID}, {"CAP_KILL", unix.CAP_KILL}, {"CAP_SETGID", unix.CAP_SETGID},
		{"CAP_SETUID", unix.CAP_SETUID}, {"CAP_NET_BIND_SERVICE", unix.CAP_NET_BIND_SERVICE},
	}
}

// dropCapabilities is final, because no_new_privs stops exec from giving any back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	if os.Geteuid() == 0 {
		for _, capability := range keptCapabilities() {
			kept[0].Permitted |= held[0].Permitted & (1 << capability.bit)
		}
		kept[0].Effective = kept[0].Permitted
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &kept[0]))
}
