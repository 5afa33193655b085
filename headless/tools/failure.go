package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"dshkit/core/agent"
)

// dsh's names for the ways a call fails.
const (
	invalidArgs      = "INVALID_ARGS"
	unknownTool      = "UNKNOWN_TOOL"
	notFound         = "FS_NOT_FOUND"
	notText          = "FS_NOT_TEXT"
	notRegularFile   = "FS_NOT_REGULAR_FILE"
	tooLarge         = "FS_TOO_LARGE"
	permissionDenied = "FS_PERMISSION_DENIED"
	sandboxDenied    = "FS_SANDBOX_DENIED"
	notObserved      = "FS_NOT_OBSERVED"
	staleVersion     = "FS_STALE_VERSION"
	editNotFound     = "FS_EDIT_NOT_FOUND"
	ambiguousEdit    = "FS_AMBIGUOUS_EDIT"
	ioError          = "FS_IO_ERROR"
	invalidPattern   = "SEARCH_INVALID_PATTERN"
	searchFailed     = "SEARCH_FAILED"
	searchAborted    = "SEARCH_ABORTED"
	uncoded          = ""
)

// failure is a call that went wrong in a way that the model can act on.
type failure struct {
	code, message string
	denied        []string
	private       bool // message quotes a private file
}

func fail(code, format string, args ...any) error {
	return &failure{code: code, message: fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.message }

func (f *failure) output() agent.Output {
	return agent.Output{Text: "Error: " + f.message, IsError: true, Code: f.code, Denied: f.denied, Private: f.private}
}

// cannot words an error of the file system without the absolute path that it holds.
func cannot(verb, name string, err error) *failure {
	code, reason := ioError, rootCause(err).Error()
	switch failed, ok := errors.AsType[*failure](err); {
	case ok:
		code = failed.code
	case errors.Is(err, fs.ErrNotExist):
		code, reason = notFound, "not found"
	case errors.Is(err, syscall.ENOTDIR):
		code, reason = notFound, "part of the path is a file, not a folder"
	case errors.Is(err, fs.ErrPermission):
		code, reason = permissionDenied, "permission denied"
	}
	return &failure{code: code, message: fmt.Sprintf("cannot %s %q: %s", verb, name, reason)}
}

func rootCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
