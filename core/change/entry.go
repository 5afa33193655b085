package change

import (
	"crypto/sha256"
	"io/fs"
	"time"

	"dshkit/core"
)

// entry is what was seen at a path. The zero entry is "nothing there".
type entry struct {
	flags  flags
	mode   fs.FileMode
	stamp  stamp
	size   int64
	hash   [sha256.Size]byte // if saved
	offset int64             // in a pack, if saved
}

// stamp changes whenever a file does. No program can put a ctime back.
type stamp struct {
	inode        uint64
	mtime, ctime int64
}

type flags uint16

// The values are stored in manifests: add new ones at the end.
const (
	present    flags = 1 << iota
	saved            // the content is in a pack
	shared           // that pack is the workspace's, not the run's
	racy             // written so lately that another write could leave the stamp as it is
	ignored          // by git's rules
	excluded         // no part of any change
	cassette         // likewise, by its content
	unreadable       // for lack of permission, or a fault
	unlisted         // a folder whose entries were not looked at
	tooMany          // unlisted because of the limit on entries
)

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// newEntry describes a file, link or folder, the last as unlisted. Anything else counts as nothing.
func newEntry(info fs.FileInfo, now time.Time) entry {
	mode := info.Mode()
	switch mode.Type() {
	case fs.ModeDir:
		return entry{flags: present | unlisted, mode: mode & (modeBits | fs.ModeDir)}
	case fs.ModeSymlink:
		mode = linkMode
	case 0:
		mode &= modeBits
	default:
		return entry{}
	}
	e := entry{flags: present, mode: mode, stamp: stampOf(info), size: info.Size()}
	tick := 50 * time.Millisecond
	if e.stamp.ctime%int64(time.Second) == 0 { // a file system that counts whole seconds, or pairs of them
		tick = 3 * time.Second
	}
	if e.stamp.ctime > now.Add(-tick).UnixNano() {
		e.flags |= racy
	}
	return e
}

// is reports whether e has any of the flags.
func (e entry) is(some flags) bool { return e.flags&some != 0 }

// isFile is true of links too.
func (e entry) isFile() bool { return e.is(present) && !e.mode.IsDir() }

func (e entry) sameStat(other entry) bool {
	return e.mode == other.mode && e.size == other.size && e.stamp == other.stamp
}

func (e entry) same(other entry) bool {
	if e.is(saved) && other.is(saved) {
		return e.mode == other.mode && e.hash == other.hash
	}
	return e.is(present) == other.is(present) && e.sameStat(other)
}

// withContent takes over what was learnt by reading the same bytes earlier.
func (e entry) withContent(from entry) entry {
	e.flags |= from.flags & (saved | shared | cassette | unreadable)
	e.size, e.hash, e.offset = from.size, from.hash, from.offset
	return e
}

// gap says why the content of a file, or the entries of a folder, are unknown.
func (e entry) gap() Omission {
	switch {
	case !e.is(present) || e.is(saved|excluded|cassette), e.mode.IsDir() && !e.is(unlisted):
		return ""
	case e.is(unreadable):
		return Unreadable
	case e.is(ignored):
		return Ignored
	case e.is(tooMany):
		return TooMany
	case e.isFile():
		return TooLarge
	}
	return ""
}

func stampOf(info fs.FileInfo) stamp {
	found := core.StampOf(info)
	return stamp{inode: found.Inode, mtime: found.Modified, ctime: found.Changed}
}
