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
	"strings"
	"time"

	"dshkit/core"
)

// cacheName must change whenever a log would be summarized differently.
const cacheName = "sessions.v3"

const maxCache = 1 << 30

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
	Summary  Summary
	Refusal  string // why there is no Summary
	fleeting bool   // the same identity may read differently next time
}

func (h Homes) cachePath() string { return filepath.Join(h.Own, "cache", cacheName) }

// loadCache returns the readings by path. A cache that is missing or damaged is an empty one.
func (h Homes) loadCache() map[string]*reading {
	readings := map[string]*reading{}
	data, _ := core.ReadFoundAt(h.cachePath(), maxCache)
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
	for _, name := range namesIn(filepath.Dir(h.cachePath())) {
		if strings.HasPrefix(name, "sessions.v") && name != cacheName { // it would keep the titles of pruned sessions
			_ = os.Remove(filepath.Join(filepath.Dir(h.cachePath()), name))
		}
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
