package session

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"dshkit/core"
	"dshkit/core/llm"
)

// cacheName must change whenever a log would be summarized differently.
const cacheName = "sessions.v1"

// identity tells whether a file is still the one that was read.
type identity struct {
	Stamp core.Stamp
	Size  int64
}

func identityOf(info fs.FileInfo) identity { return identity{core.StampOf(info), info.Size()} }

// settled reports whether any write after now is sure to give another stamp. File times move in ticks.
func (i identity) settled(now time.Time) bool {
	changed, tick := time.Unix(0, i.Stamp.Changed), 20*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(changed) > tick
}

// A reading is what came of reading one file.
type reading struct {
	Path     string
	Identity identity
	Summary  Summary // less its requests
	Requests packedRequests
	Refusal  string // why there is no Summary
	fleeting bool   // the same identity may read differently next time
}

// packedRequests take a fifth of the memory of the structs, and load many times faster.
type packedRequests struct {
	Count   int
	Authors []author
	Varints []byte // for each: its time, its author, 1 if it has a usage, and then the four counts
}

func pack(requests []Request) packedRequests {
	p := packedRequests{Count: len(requests)}
	put := func(numbers ...int64) {
		for _, n := range numbers {
			p.Varints = binary.AppendVarint(p.Varints, n)
		}
	}
	for _, request := range requests {
		if by := (author{request.Provider, request.Model}); len(p.Authors) == 0 || by != p.Authors[len(p.Authors)-1] {
			p.Authors = append(p.Authors, by)
		}
		put(request.Time.UnixMilli(), int64(len(p.Authors)-1))
		if u := request.Usage; u != nil {
			put(1, u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens)
		} else {
			put(0)
		}
	}
	return p
}

func (p packedRequests) unpack() []Request {
	next := func() int64 {
		n, size := binary.Varint(p.Varints)
		p.Varints = p.Varints[size:]
		return n
	}
	requests, usages := make([]Request, p.Count), make([]llm.Usage, p.Count)
	for i := range requests {
		began, by := time.UnixMilli(next()), p.Authors[next()]
		requests[i] = Request{Time: began, Model: by.Model, Provider: by.Provider}
		if next() == 1 {
			usages[i] = llm.Usage{InputTokens: next(), CacheReadTokens: next(), CacheWriteTokens: next(), OutputTokens: next()}
			requests[i].Usage = &usages[i]
		}
	}
	return requests
}

func (h Homes) cachePath() string { return filepath.Join(h.Own, "cache", cacheName) }

// loadCache returns the readings by path. A cache that is missing or damaged is an empty one.
func (h Homes) loadCache() map[string]*reading {
	readings := map[string]*reading{}
	data, _ := os.ReadFile(h.cachePath())
	end := len(data) - crc32.Size
	if h.Own == "" || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return readings
	}
	decoder := gob.NewDecoder(bytes.NewReader(data[:end]))
	for found := new(reading); decoder.Decode(found) == nil; found = new(reading) {
		readings[found.Path] = found
	}
	return readings
}

// saveCache may fail, or lose to another process: that only costs the next call some time.
func (h Homes) saveCache(readings map[string]*reading) {
	if h.Own == "" || os.MkdirAll(filepath.Dir(h.cachePath()), core.PrivateDir) != nil {
		return
	}
	_ = core.ReplaceFile(h.cachePath(), core.PrivateFile, func(file io.Writer) error {
		out, sum := bufio.NewWriter(file), crc32.NewIEEE()
		encoder := gob.NewEncoder(io.MultiWriter(out, sum))
		for _, found := range readings {
			if found.fleeting {
				continue
			}
			if err := encoder.Encode(found); err != nil {
				return err
			}
		}
		_, _ = out.Write(sum.Sum(nil)) // Flush reports a failure
		return out.Flush()
	})
}
