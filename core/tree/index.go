package tree

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// index is the sorted paths that a repository tracks. It is read here because
// go-git refuses split, sparse and SHA-256 indexes; see gitformat-index(5).
type index []string

// holds reports whether rel, or anything below it, is tracked.
func (x index) holds(rel string) bool {
	if _, found := slices.BinarySearch(x, rel); found {
		return true
	}
	below, _ := slices.BinarySearch(x, rel+"/")
	return below < len(x) && strings.HasPrefix(x[below], rel+"/")
}

// lazyIndex defers the reading until some path matches an ignore rule.
func (r Repo) lazyIndex(c config) func() index {
	return sync.OnceValue(func() index {
		hashSize := sha1.Size
		if c.sha256 {
			hashSize = sha256.Size
		}
		paths, link := c.source.readIndex(filepath.Join(r.GitDir, "index"), hashSize)
		if len(link.data) > 0 {
			shared, _ := c.source.readIndex(filepath.Join(r.GitDir, "sharedindex."+hex.EncodeToString(link.take(hashSize))), hashSize)
			link.eachBit(len(shared), func(deleted int) { shared[deleted] = "" })
			paths = append(shared, paths...)
		}
		if c.ignoreCase {
			for i := range paths {
				paths[i] = strings.ToLower(paths[i])
			}
		}
		slices.Sort(paths)
		return paths
	})
}

// readIndex returns the paths in an index file, and its split index extension.
// A damaged file gives what precedes the damage.
func (s *source) readIndex(name string, hashSize int) (paths []string, link cursor) {
	data, _ := s.read(name, maxListSize)
	in := cursor{data}
	if string(in.take(4)) != "DIRC" {
		return nil, link
	}
	const statSize, extended = 40, 0x4000
	version, previous := in.number(4), ""
	for count := in.number(4); count > 0 && len(in.data) > 0; count-- {
		start := len(in.data)
		in.take(statSize + hashSize)
		if in.number(2)&extended != 0 {
			in.take(2)
		}
		if version == 4 {
			previous = previous[:len(previous)-min(in.varint(), len(previous))] + in.text()
		} else {
			previous = in.text()
			in.take((len(in.data) - start) & 7)
		}
		paths = append(paths, previous)
	}
	for len(in.data) > hashSize {
		if signature, body := in.take(4), in.take(int(in.number(4))); string(signature) == "link" {
			link.data = body
		}
	}
	return paths, link
}

// cursor reads big-endian fields, and never past the end.
type cursor struct{ data []byte }

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		n = len(c.data)
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) number(size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], c.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (c *cursor) text() string {
	text := string(c.take(bytes.IndexByte(c.data, 0)))
	c.take(1)
	return text
}

func (c *cursor) varint() int {
	for value := 0; ; value++ {
		b := c.number(1)
		if value = value<<7 | int(b&0x7f); b&0x80 == 0 {
			return max(value, 0)
		}
	}
}

// eachBit visits the set bits, below limit, of an EWAH bitmap.
func (c *cursor) eachBit(limit int, visit func(int)) {
	c.take(4)
	words := cursor{c.take(8 * int(c.number(4)))}
	for bit := 0; len(words.data) > 0 && bit < limit; {
		marker := words.number(8)
		for end := min(uint64(bit)+64*(marker>>1&0xffffffff), uint64(limit)); uint64(bit) < end; bit++ {
			if marker&1 != 0 {
				visit(bit)
			}
		}
		for literals := marker >> 33; literals > 0 && bit < limit; literals-- {
			for word, end := words.number(8), min(bit+64, limit); bit < end; word, bit = word>>1, bit+1 {
				if word&1 != 0 {
					visit(bit)
				}
			}
		}
	}
}
