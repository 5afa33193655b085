package change

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/tree"
)

// A manifest is a snapshot on disk: a line of JSON, then entries in binary. A
// later entry for a path replaces an earlier one, so it can be appended to.
type manifestHeader struct {
	Dir rawPath `json:"dir"`

	// Of a walk of the workspace.
	Pack     string `json:"pack,omitempty"`
	PackSize int64  `json:"packSize,omitzero"`

	// Of a run's log.
	Started  time.Time `json:"started,omitzero"`
	Head     tree.Head `json:"head,omitzero"`
	Exclude  []rawPath `json:"exclude,omitempty"`
	Origin   Origin    `json:"origin,omitzero"`
	HeldFor  rawPath   `json:"heldFor,omitempty"`
	Within   []string  `json:"within,omitempty"`
	Deciding bool      `json:"deciding,omitzero"` // an undo or accept, of which a kill leaves no change
}

// rawPath is a path of any bytes, which JSON holds as the inside of a Go string literal.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(p))
	return quoted[1 : len(quoted)-1], nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = rawPath(path)
	return err
}

// entrySize is the length of an entry's fixed part, which its path follows.
const entrySize = 4 + 2 + 4 + 5*8 + sha256.Size

func appendEntry(b []byte, path string, e entry) []byte {
	le := binary.LittleEndian
	b = le.AppendUint32(le.AppendUint16(le.AppendUint32(b, uint32(len(path))), uint16(e.flags)), uint32(e.mode))
	for _, n := range [...]int64{int64(e.stamp.inode), e.stamp.mtime, e.stamp.ctime, e.size, e.offset} {
		b = le.AppendUint64(b, uint64(n))
	}
	return append(append(b, e.hash[:]...), path...)
}

// cutEntry reports false for an entry that is cut short.
func cutEntry(b []byte) (path string, e entry, rest []byte, ok bool) {
	le := binary.LittleEndian
	if len(b) < entrySize || uint64(len(b)-entrySize) < uint64(le.Uint32(b)) {
		return "", entry{}, nil, false
	}
	number := func(i int) int64 { return int64(le.Uint64(b[10+8*i:])) }
	e = entry{
		flags: flags(le.Uint16(b[4:])), mode: fs.FileMode(le.Uint32(b[6:])),
		stamp: stamp{inode: uint64(number(0)), mtime: number(1), ctime: number(2)},
		size:  number(3), offset: number(4), hash: [sha256.Size]byte(b[entrySize-sha256.Size:]),
	}
	end := entrySize + int(le.Uint32(b))
	return string(b[entrySize:end]), e, b[end:], true
}

func writeManifest(name string, header manifestHeader, entries snapshot) error {
	line, err := json.Marshal(header, core.LenientJSON())
	if err != nil {
		return err
	}
	return core.ReplaceFile(name, core.PrivateFile, func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10) // keeps the first error for Flush
		_, _ = out.Write(append(line, '\n'))
		for path, e := range entries {
			_, _ = out.Write(appendEntry(out.AvailableBuffer(), path, e))
		}
		return out.Flush()
	})
}

func readManifest(name string) (header manifestHeader, entries snapshot, err error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return header, nil, err
	}
	line, data, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(line, &header); err != nil {
		return header, nil, err
	}
	entries = make(snapshot, len(data)/(entrySize+16))
	for {
		path, e, rest, ok := cutEntry(data)
		if !ok {
			return header, entries, nil
		}
		entries[path], data = e, rest
	}
}

func readHeader(name string) (header manifestHeader, err error) {
	file, err := os.Open(name)
	if err != nil {
		return header, err
	}
	defer file.Close()
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &header)
	}
	return header, err
}
