package session

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshkit/core"
)

// corpusLogs lists the logs of every generation, and those that real dsh wrote.
func corpusLogs(t *testing.T) []string {
	files := tree(corpus(t, "dsh-sessions"))
	maps.Copy(files, tree(corpus(t, "dsh-written")))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(path string) bool { return headerOf(path).ID == "" })
}

func TestRepairLeavesWholeCorpusLogsAlone(t *testing.T) {
	homes := newWorld(t).Homes
	for _, path := range corpusLogs(t) {
		if strings.Contains(path, "web-cordis-tool-round") { // a replay script follows its last turn
			continue
		}
		log, got := must(ReadTurns(path)), must(homes.Repair(path, RepairTarget{}))
		if ended := len(log.Turns) > 0 && log.Turns[len(log.Turns)-1].End != nil; ended && !got.Healthy {
			t.Errorf("%s: %+v", path, got.Findings)
		}
	}
}

// harm does one thing that crashes, disks, editors and second writers do to rows.
func harm(random *rand.Rand, rows [][]byte) [][]byte {
	at := random.IntN(len(rows))
	end := at + 1 + random.IntN(len(rows)-at)
	switch random.IntN(6) {
	case 0:
		return rows[:at+1]
	case 1:
		return slices.Concat(rows[:at], [][]byte{[]byte("{oops\n")}, rows[min(end, at+8):])
	case 2:
		return slices.Concat(rows[:end], rows[at:])
	case 3:
		again := bytes.ReplaceAll(bytes.Join(rows[at:], nil), []byte(`"time":`), []byte(`"time": `))
		return slices.AppendSeq(slices.Clone(rows[:end]), bytes.Lines(again))
	case 4:
		return slices.Concat(rows[:at], rows[end:], rows[at:end])
	default:
		row := bytes.Clone(rows[at])
		row[random.IntN(min(len(row), 200))] = "0919\"x\xff{"[random.IntN(8)]
		return slices.Concat(rows[:at], [][]byte{row}, rows[at+1:])
	}
}

// harmedFile stores rows plainly or in frames, and may harm the bytes after the header.
func harmedFile(random *rand.Rand, header []byte, rows [][]byte) []byte {
	body := bytes.Join(rows, nil)
	if random.IntN(3) > 0 {
		header, body = framed(string(header)), nil
		for batch := range slices.Chunk(rows, 1+random.IntN(9)) {
			body = append(body, framed(string(bytes.Join(batch, nil)))...)
		}
	}
	switch at := random.IntN(len(body)); random.IntN(5) {
	case 0:
		body = body[:at]
	case 1:
		body[at] ^= 1 << random.IntN(8)
	case 2:
		clear(body[at:min(len(body), at+512)])
	}
	return slices.Concat(header, body)
}

func TestAnyDamageCanBeRepaired(t *testing.T) {
	const rounds = 2
	for i, path := range corpusLogs(t) {
		log := must(mendFile(path)) // gives the fixtures their seqs
		rows := slices.Collect(bytes.Lines(log.pending.Bytes()))
		if len(rows) == 0 {
			continue
		}
		t.Run(fmt.Sprint(i, filepath.Base(filepath.Dir(path))), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(1, uint64(i)))
			for range rounds {
				harmed := rows
				for range random.IntN(4) {
					harmed = harm(random, harmed)
				}
				file := harmedFile(random, []byte(string(log.headerRow)+"\n"), harmed)
				got := mended(t, w.Homes, save(t, filepath.Join(w.root, "log"), file))
				same(t, "generation", log.header.Generation, headerOf(got.Path).Generation)
			}
		})
	}
}

func FuzzRepair(f *testing.F) {
	f.Add(numbered(0, calling()...) + numbered(3, slices.Concat(resulting("r", "A"), closing(1, "completed"))...))
	f.Fuzz(func(t *testing.T, rows string) {
		path := save(t, filepath.Join(t.TempDir(), "log"), []byte(oldHeader+rows))
		log, err := mendFile(path)
		if core.HasCode(err, core.BadSession) && strings.Count(rows, "\n") >= maxProblems {
			return
		}
		same(t, "error", nil, os.WriteFile(path, must(log, err).encode(false), core.PrivateFile))
		same(t, "findings in the mended log", Findings{}, must(mendFile(path)).Findings)
	})
}
