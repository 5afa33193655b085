package session

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	Summary  Summary
	Refusal  string // why there is no Summary
	fleeting bool   // the same identity may read differently next time
}

// storedReading holds the requests as rows of numbers, which load many times faster than structs.
type storedReading struct {
	Reading reading
	Authors []author
	Rows    []int64
}

// The columns of a stored request.
const (
	colTime = iota
	colAuthor
	colHasUsage
	colInput
	colCacheRead
	colCacheWrite
	colOutput
	columns
)

func (s *storedReading) pack(found *reading) {
	s.Reading, s.Authors, s.Rows = *found, s.Authors[:0], s.Rows[:0]
	s.Reading.Summary.Requests = nil
	for _, request := range found.Summary.Requests {
		if by := (author{request.Provider, request.Model}); len(s.Authors) == 0 || by != s.Authors[len(s.Authors)-1] {
			s.Authors = append(s.Authors, by)
		}
		row := [columns]int64{colTime: request.Time.UnixMilli(), colAuthor: int64(len(s.Authors) - 1)}
		if usage := request.Usage; usage != nil {
			row[colHasUsage], row[colInput], row[colOutput] = 1, usage.InputTokens, usage.OutputTokens
			row[colCacheRead], row[colCacheWrite] = usage.CacheReadTokens, usage.CacheWriteTokens
		}
		s.Rows = append(s.Rows, row[:]...)
	}
}

func (s *storedReading) unpack() *reading {
	found, usages := s.Reading, make([]llm.Usage, len(s.Rows)/columns)
	found.Summary.Requests = slices.Grow(found.Summary.Requests, len(usages))
	for i := range usages {
		row := s.Rows[i*columns:]
		by := s.Authors[row[colAuthor]]
		request := Request{Time: time.UnixMilli(row[colTime]), Model: by.Model, Provider: by.Provider}
		if row[colHasUsage] == 1 {
			usages[i] = llm.Usage{InputTokens: row[colInput], CacheReadTokens: row[colCacheRead], CacheWriteTokens: row[colCacheWrite], OutputTokens: row[colOutput]}
			request.Usage = &usages[i]
		}
		found.Summary.Requests = append(found.Summary.Requests, request)
	}
	return &found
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
	for stored := (storedReading{}); decoder.Decode(&stored) == nil; stored = (storedReading{Rows: stored.Rows[:0]}) {
		readings[stored.Reading.Path] = stored.unpack()
	}
	return readings
}

// saveCache may fail, or lose to another process: that only costs the next call some time.
func (h Homes) saveCache(readings map[string]*reading) {
	if h.Own == "" || os.MkdirAll(filepath.Dir(h.cachePath()), core.PrivateDir) != nil {
		return
	}
	var data bytes.Buffer
	var stored storedReading
	encoder := gob.NewEncoder(&data)
	for _, found := range readings {
		if stored.pack(found); !found.fleeting && encoder.Encode(&stored) != nil {
			return
		}
	}
	_ = core.WriteFile(h.cachePath(), core.PrivateFile, binary.BigEndian.AppendUint32(data.Bytes(), crc32.ChecksumIEEE(data.Bytes())))
}
