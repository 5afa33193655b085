package core

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CheckOutput says whether WriteOutput can be expected to work, and leaves nothing behind.
func CheckOutput(path string) error {
	target, err := findOutput(path)
	if err == nil && !target.inPlace {
		err = probeFolder(filepath.Dir(target.path))
	}
	if err != nil {
		return Errorf(Usage, "cannot write %s: %w", path, withoutPath(err)).WithHint("name a file in a folder that exists and that you may write to")
	}
	return nil
}

// WriteOutput writes a file that the user named, whole or not at all. It keeps a
// file's mode and follows links. Devices and pipes are written in place.
func WriteOutput(path string, write func(io.Writer) error) error {
	target, err := findOutput(path)
	if err == nil {
		err = target.write(write)
	}
	if HasCode(err, IO) {
		return Errorf(IO, "cannot write %s: %w", path, withoutPath(err)).WithHint("check the folder and the free space")
	}
	return err
}

type output struct {
	path    string
	mode    fs.FileMode // 0 for a new file
	inPlace bool
}

// findOutput follows links one by one, since the last may dangle or be a descriptor's.
func findOutput(path string) (output, error) {
	info, err := os.Stat(path)
	var mode fs.FileMode
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return output{}, err
	case info.IsDir():
		return output{}, errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return output{path: path, inPlace: true}, nil
	case info.Mode()&0o222 == 0:
		return output{}, errors.New("it is read-only")
	default:
		mode = info.Mode().Perm()
	}
	for {
		parent, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(parent + ".")
		if err != nil {
			return output{}, errors.New("its folder does not exist")
		}
		path = filepath.Join(dir, name)
		link, err := os.Readlink(path)
		// /dev/stdout may lead to a file that the shell opened; replacing it would cut the shell off.
		descriptor := dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/")
		if err != nil || descriptor {
			return output{path: path, mode: mode, inPlace: descriptor && mode != 0}, nil //nolint:nilerr // it is no link
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + string(filepath.Separator) + link
		}
	}
}

func (o output) write(write func(io.Writer) error) error {
	if o.inPlace {
		file, err := openInPlace(o.path)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if o.mode == 0 {
		return replace(o.path, 0o666, func(temp *os.File) error { return write(temp) })
	}
	return ReplaceFile(o.path, o.mode, write)
}

func probeFolder(dir string) error {
	file, err := createTemp(dir, PrivateFile)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// withoutPath drops the name of a temporary file, which means nothing to the user.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
