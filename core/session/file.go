package session

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/klauspost/compress/zstd"

	"dshkit/core"
)

// Frames are a few kilobytes each, so one small encoder serves every log.
// Entropy tables for each would add a quarter to the CPU that logging takes.
var frameEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(false),
		zstd.WithNoEntropyCompression(true))
	return encoder
})

// storage is what a logFile needs of its *os.File.
type storage interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// logFile is a locked log that grows by whole frames.
type logFile struct {
	path  string
	lock  *flock.Flock
	file  storage
	size  int64 // where the whole frames end
	torn  bool  // a part of a frame lies beyond size
	frame []byte
}

// createLog makes a session's folder, and in it a log that holds header and
// the inherited lines. The log appears whole or not at all.
func createLog(home string, header Header, inherited []byte) (*logFile, error) {
	line, err := json.Marshal(header, core.LenientJSON())
	if err != nil {
		return nil, err
	}
	frames := frameEncoder().EncodeAll(inherited, frameEncoder().EncodeAll(append(line, '\n'), nil))

	folder := sessionFolder(home, header)
	if err := os.MkdirAll(filepath.Dir(folder), core.PrivateDir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, core.PrivateDir); err != nil {
		return nil, err
	}
	log := &logFile{path: filepath.Join(folder, logName)}
	if log.lock, err = lockSession(folder); err == nil {
		if err = core.WriteFile(log.path, core.PrivateFile, frames); err == nil {
			err = log.open(int64(len(frames)))
		}
	}
	if err != nil {
		log.discard()
		return nil, err
	}
	return log, nil
}

// lockSession takes the lock that dsh's writers take. The system drops it when its holder dies.
func lockSession(folder string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(folder, lockName), flock.SetPermissions(core.PrivateFile))
	// checkIdle holds the lock for an instant, which must not turn a writer away.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		locked, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	}
	switch {
	case err != nil:
		return nil, cannotWrite(folder, err)
	case !locked:
		return nil, inUse(folder)
	}
	return lock, nil
}

// checkIdle fails if a writer holds the session in folder. It creates nothing there.
func checkIdle(folder string) error {
	lock := flock.New(filepath.Join(folder, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if locked, err := lock.TryRLock(); err == nil && !locked {
		return inUse(folder)
	}
	return nil
}

func (l *logFile) open(size int64) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY, 0)
	if err == nil {
		l.file, l.size = file, size
	}
	return err
}

// write appends lines as one frame, or leaves the log ending on the frame before.
func (l *logFile) write(lines []byte) error {
	if l.torn {
		if err := l.file.Truncate(l.size); err != nil {
			return err
		}
		l.torn = false
	}
	l.frame = frameEncoder().EncodeAll(lines, l.frame[:0])
	if _, err := l.file.WriteAt(l.frame, l.size); err != nil {
		return errors.Join(err, l.file.Truncate(l.size))
	}
	l.size += int64(len(l.frame))
	return nil
}

// close has no error to give: whatever matters was synced, or its failure reported, before.
func (l *logFile) close() {
	if l.file != nil {
		_ = l.file.Close()
	}
	if l.lock != nil {
		_ = l.lock.Close()
	}
}

// discard removes a log that createLog made.
func (l *logFile) discard() {
	_ = os.Remove(l.path) // first, so that nobody can resume it once the lock is gone
	l.close()
	_ = os.RemoveAll(filepath.Dir(l.path))
}

func inUse(folder string) error {
	return core.Errorf(core.Locked, "another process is using the session in %s", folder).
		WithHint("wait for that run to end, or start a new session")
}

func cannotWrite(path string, err error) error {
	return core.Errorf(core.IO, "cannot write the session log in %s: %w", path, err).
		WithHint("free some space there, point DSHKIT_HOME at a folder that you may write, or pass --no-session")
}
