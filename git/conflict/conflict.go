// Package conflict reads the files that git could not merge, and resolves them one by one.
// Start with Read and Resolve.
package conflict

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// File is a path that is in conflict.
type File struct {
	Path  string `json:"path"` // from the top of the checkout
	Kind  string `json:"kind"` // as `git status` words it, such as "deleted by them"
	Token string `json:"token"`

	Base   *Side `json:"base"` // nil where the file does not exist
	Ours   *Side `json:"ours"`
	Theirs *Side `json:"theirs"`

	MarkerSize int     `json:"markerSize"`
	Blocks     []Block `json:"blocks"`

	working    *change.Version
	unreadable error // why working is not known
}

// Read lists the conflicts at or below paths, which start at the top of the checkout, or all.
func Read(ctx context.Context, repo *gitexec.Repo, paths ...string) ([]File, error) {
	files, err := unmerged(ctx, repo, paths)
	if len(files) == 0 || err != nil {
		return nil, err
	}
	if err := readMarkerSizes(ctx, repo, files); err != nil {
		return nil, err
	}
	if err := readSides(ctx, repo, files); err != nil {
		return nil, err
	}
	for i := range files {
		files[i].look(repo.Root)
	}
	return files, nil
}

// Paths names every file that is in conflict.
func Paths(ctx context.Context, repo *gitexec.Repo) ([]string, error) {
	files, err := unmerged(ctx, repo, nil)
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths, err
}

// unmerged gives the files as far as the index knows them.
func unmerged(ctx context.Context, repo *gitexec.Repo, paths []string) (files []File, err error) {
	if err := repo.NeedCheckout(); err != nil {
		return nil, err
	}
	listing, err := repo.Read(ctx, append([]string{"--literal-pathspecs", "ls-files", "--unmerged", "-z", "--"}, paths...)...)
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		facts, path, ok := strings.Cut(entry, "\t")
		if !ok {
			continue
		}
		if len(files) == 0 || files[len(files)-1].Path != path {
			files = append(files, File{Path: path})
		}
		file, fields := &files[len(files)-1], strings.Fields(facts)
		switch side := (&Side{Mode: fields[0], ID: fields[1]}); fields[2] {
		case "1":
			file.Base = side
		case "2":
			file.Ours = side
		default:
			file.Theirs = side
		}
	}
	return files, err
}

const (
	defaultMarkerSize = 7
	maxMarkerSize     = 1 << 16
)

func readMarkerSizes(ctx context.Context, repo *gitexec.Repo, files []File) error {
	var paths []byte
	for _, file := range files {
		paths = append(append(paths, file.Path...), 0)
	}
	out, err := repo.Output(ctx, gitexec.Call{Args: []string{"check-attr", "-z", "--stdin", "conflict-marker-size"}, Stdin: paths, Inert: true})
	if err != nil {
		return err
	}
	fields := strings.Split(string(out), "\x00") // path, attribute and value of each
	for i := range files {
		if files[i].MarkerSize, _ = strconv.Atoi(fields[3*i+2]); files[i].MarkerSize <= 0 || files[i].MarkerSize > maxMarkerSize {
			files[i].MarkerSize = defaultMarkerSize
		}
	}
	return nil
}

func (f *File) sides() [3]*Side { return [3]*Side{f.Base, f.Ours, f.Theirs} }

// look adds what the working file tells.
func (f *File) look(root string) {
	f.working, f.unreadable = change.Read(root, f.Path)
	f.Kind, f.Blocks = f.kind(), f.blocksIn(textOf(f.working))

	hash := sha256.New()
	fmt.Fprintf(hash, "%q", f.Path)
	for stage, side := range f.sides() {
		if side != nil {
			fmt.Fprintln(hash, stage, side.Mode, side.ID, side.Commit)
		}
	}
	if f.working != nil {
		fmt.Fprintf(hash, "%v %s", f.working.Mode, f.working.Data)
	} else if info, err := os.Lstat(filepath.Join(root, f.Path)); err == nil {
		fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
	}
	f.Token = hex.EncodeToString(hash.Sum(nil)[:10])
}

func (f *File) kind() string {
	switch base, ours, theirs := f.Base != nil, f.Ours != nil, f.Theirs != nil; {
	case base && ours && theirs:
		return "both modified"
	case ours && theirs:
		return "both added"
	case base && ours:
		return "deleted by them"
	case base && theirs:
		return "deleted by us"
	case ours:
		return "added by us"
	case theirs:
		return "added by them"
	default:
		return "both deleted"
	}
}

// textOf is empty for whatever cannot hold markers.
func textOf(version *change.Version) string {
	if version == nil || !version.Mode.IsRegular() || change.IsBinary(version.Data) {
		return ""
	}
	return string(version.Data)
}
