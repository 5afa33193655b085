package render

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zlib"

	"dshkit/core"
	"dshkit/core/change"
)

// Patch writes a change as `git apply` takes it, and says what such a patch cannot hold.
// The prefix goes before each path: git reads them from the top of a repository.
func Patch(w io.Writer, d change.Detail, prefix string) (leftOut []string, err error) {
	out := bufio.NewWriterSize(w, 64<<10)
	for _, file := range d.Files {
		if why := beyondPatch(file); why != "" {
			leftOut = append(leftOut, core.OneLine(file.Path)+": "+why)
		}
		from, to := prefix+cmp.Or(file.OldPath, file.Path), prefix+file.Path
		switch {
		case file.Folder || file.Omitted != "" || lacksNumbers(file):
		case file.Before != nil && file.After != nil && (isLink(file.Before) != isLink(file.After) || isLink(file.Before) && from != to):
			// git has no change of type, and puts a folder in a link's place only if the link is removed.
			for _, edit := range []change.Edit{{Path: from, Before: file.Before}, {Path: to, After: file.After}} {
				writeFilePatch(out, change.Describe([]change.Edit{edit})[0], edit.Path, edit.Path)
			}
		default:
			writeFilePatch(out, file, from, to)
		}
	}
	return leftOut, out.Flush()
}

func beyondPatch(file change.FileDetail) string {
	switch before, after := file.Before, file.After; {
	case file.Folder:
		return "a folder, " + string(file.Status)
	case file.Omitted != "":
		return omission(file.Omitted)
	case lacksNumbers(file):
		return "its line numbers are not known"
	case before != nil && after != nil && before.Mode != after.Mode && gitMode(before) == gitMode(after):
		return kindOf(file)
	}
	return ""
}

func lacksNumbers(file change.FileDetail) bool {
	return len(file.Hunks) > 0 && !file.Hunks[0].Numbered()
}

func gitMode(v *change.Version) string {
	switch {
	case isLink(v):
		return "120000"
	case v != nil && v.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func writeFilePatch(out *bufio.Writer, file change.FileDetail, from, to string) {
	oldName, newName := quotePath("a/"+from), quotePath("b/"+to)
	header := extendedHeader(file, from, to)
	binary := file.Binary && !bytes.Equal(dataOf(file.Before), dataOf(file.After))
	if header == "" && !binary && len(file.Hunks) == 0 {
		return
	}
	fmt.Fprintf(out, "diff --git %s %s\n%s", oldName, newName, header)
	if binary {
		fmt.Fprintf(out, "index %x..%x\nGIT binary patch\n", blobID(file.Before), blobID(file.After))
		writeLiteral(out, dataOf(file.After))
		writeLiteral(out, dataOf(file.Before))
		return
	}
	switch {
	case len(file.Hunks) == 0:
		return
	case file.Status == change.Added:
		oldName = "/dev/null"
	case file.Status == change.Deleted:
		newName = "/dev/null"
	}
	fmt.Fprintf(out, "--- %s\n+++ %s\n", oldName, newName)
	for _, hunk := range file.Hunks {
		fmt.Fprintln(out, hunk.Header)
		for _, line := range hunk.Lines {
			_, _ = out.WriteString(line) // Flush reports it
			_ = out.WriteByte('\n')
		}
	}
}

func extendedHeader(file change.FileDetail, from, to string) (header string) {
	switch before, after := gitMode(file.Before), gitMode(file.After); {
	case file.Status == change.Added:
		return "new file mode " + after + "\n"
	case file.Status == change.Deleted:
		return "deleted file mode " + before + "\n"
	case before != after:
		header = "old mode " + before + "\nnew mode " + after + "\n"
	}
	if from != to {
		header += "rename from " + quotePath(from) + "\nrename to " + quotePath(to) + "\n"
	}
	return header
}

// quotePath quotes spaces too, so that no name can be split in the wrong place.
func quotePath(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
		return path
	}
	quoted := []byte{'"'}
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}

func blobID(v *change.Version) []byte {
	if v == nil {
		return make([]byte, sha1.Size)
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", len(v.Data))
	hash.Write(v.Data)
	return hash.Sum(nil)
}

// writeLiteral writes data deflated, in git's base 85, with each line's length as its first letter.
func writeLiteral(out *bufio.Writer, data []byte) {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	_, _ = deflater.Write(data) // a buffer does not fail
	_ = deflater.Close()

	fmt.Fprintf(out, "literal %d\n", len(data))
	for chunk := range slices.Chunk(deflated.Bytes(), 52) {
		line := append(out.AvailableBuffer(), alphabet[9+len(chunk)])
		for group := range slices.Chunk(chunk, 4) {
			var b [4]byte
			copy(b[:], group)
			value := uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, alphabet[value/unit%85])
			}
		}
		_, _ = out.Write(append(line, '\n'))
	}
	fmt.Fprintln(out)
}
