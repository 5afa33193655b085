package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"dshkit/core"
)

func fetchTarball(ctx context.Context, location string, options Options) (*Package, error) {
	if isWeb(location) {
		data, err := NewRegistry(options).download(ctx, location, anyArchive)
		if err != nil {
			return nil, err
		}
		return unpack(bytes.NewReader(data), KindTarball)
	}
	file, err := os.Open(location)
	if err != nil {
		return nil, unreadable(location, err)
	}
	defer file.Close()
	return unpack(file, KindTarball)
}

// unpack reads an archive into memory, less the one folder that holds everything.
func unpack(compressed io.Reader, kind Kind) (*Package, error) {
	expanded, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, damaged(err)
	}
	limited := &io.LimitedReader{R: expanded, N: maxBytes}
	files, err := readEntries(tar.NewReader(limited))
	if err == nil {
		if _, err = io.Copy(io.Discard, limited); err != nil { // the checksum is at the end
			err = damaged(err)
		}
	}
	if limited.N == 0 {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, err
	}
	return &Package{Kind: kind, Files: files, Committed: files, Present: files}, nil
}

func readEntries(archive *tar.Reader) (*fileSet, error) {
	files, room := newFileSet(), int64(maxBytes)
	for range maxEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, damaged(err)
		}
		name, err := entryName(header)
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || name == "." { // an install unpacks no links
			continue
		}
		if room -= header.Size; room < 0 {
			break
		}
		data := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, data); err != nil {
			return nil, damaged(err)
		}
		if err := files.addData(name, data); err != nil {
			return nil, err
		}
	}
	return nil, tooLarge()
}

// entryName is the entry's path in the package. It refuses one that leads outside.
func entryName(header *tar.Header) (string, error) {
	full, link := strings.ReplaceAll(header.Name, `\`, "/"), strings.ReplaceAll(header.Linkname, `\`, "/")
	if climbs(full) {
		return "", refused(header.Name, "climbs out of its folder")
	}
	top, name, nested := strings.Cut(full, "/")
	if !nested {
		name = top
	}
	name = path.Join(".", name)
	if header.Typeflag == tar.TypeSymlink && (isRooted(link) || climbs(path.Join(path.Dir(name), link))) ||
		header.Typeflag == tar.TypeLink && (climbs(link) || !strings.HasPrefix(link, top+"/")) {
		return "", refused(header.Name, "links outside its folder")
	}
	return name, nil
}

func isRooted(name string) bool { return path.IsAbs(name) || strings.Index(name, ":/") == 1 }

func climbs(name string) bool {
	return isRooted(name) || slices.Contains(strings.Split(name, "/"), "..")
}

func refused(name, why string) error {
	return core.Errorf(core.Rejected, "the package is refused: %.200q %s", name, why).WithHint("do not install it; tell its author")
}

func damaged(err error) error {
	return core.Errorf(core.Usage, "the archive is not a whole .tgz file: %w", err).WithHint("download it again, or make one with `npm pack`")
}
