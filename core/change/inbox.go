package change

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"dshkit/core"
)

// A report is one line of a run's inbox: what another run saw change while it was writing.
// One that is lost leaves a file in both changes, which an undo then refuses.
type report struct {
	period
	ByTool bool         `json:"byTool"` // else by a command, if not by somebody else in that period
	Edits  []transition `json:"edits"`
}

type period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"` // zero until it ends
}

func (p period) overlaps(other period) bool {
	return (p.To.IsZero() || other.From.Before(p.To)) && (other.To.IsZero() || p.From.Before(other.To))
}

// transition has an absolute path, and the fingerprints of its two versions.
type transition struct {
	Path   rawPath `json:"path"`
	Before string  `json:"before"`
	After  string  `json:"after"`
}

func (e entry) fingerprint() string {
	if e.is(saved) {
		return fmt.Sprintf("%o %x", e.mode, e.hash)
	}
	return fmt.Sprintf("%o %d %d", e.mode, e.size, e.stamp)
}

// claim is one transition of a report.
type claim struct {
	transition
	period
	byTool bool
}

// inbox is what other runs have reported so far.
type inbox struct {
	read   int64
	claims map[rawPath][]claim
}

// update takes in the new reports, and says whether there were any.
func (in *inbox) update(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	data, _ := io.ReadAll(io.NewSectionReader(file, in.read, 1<<62))
	data = data[:bytes.LastIndexByte(data, '\n')+1] // the rest is still being written
	in.read += int64(len(data))
	for line := range bytes.Lines(data) {
		var r report
		if json.Unmarshal(line, &r) != nil {
			continue
		}
		for _, edit := range r.Edits {
			in.claims[edit.Path] = append(in.claims[edit.Path], claim{edit, r.period, r.ByTool})
		}
	}
	return len(data) > 0
}

// send appends a report to the inboxes of some open runs.
func (s *Store) send(r report, runs []string) {
	if len(r.Edits) == 0 || len(runs) == 0 {
		return
	}
	line, _ := json.Marshal(r) // it holds nothing that can fail
	line = append(line, '\n')
	for _, id := range runs {
		if file, err := os.OpenFile(s.path(openDir, id, inboxFile), os.O_WRONLY|os.O_APPEND, core.PrivateFile); err == nil {
			_, _ = file.Write(line)
			_ = file.Close()
		}
	}
}

// neighbours lists the other open runs that can write where r does. A capture is no neighbour of the runs inside it.
func (s *Store) neighbours(r *run) []string {
	if r.header.HeldFor != "" || r.header.Deciding {
		return nil
	}
	return slices.DeleteFunc(s.list(openDir), func(id string) bool {
		if id == r.id || slices.Contains(r.header.Within, id) {
			return true
		}
		other, err := readHeader(s.path(openDir, id, logFile))
		return err != nil || other.HeldFor != "" || slices.Contains(other.Within, r.id) || !nested(string(r.header.Dir), string(other.Dir))
	})
}

// awaitWrites lets the runs finish the writes of file tools that are under way, and report them.
func (s *Store) awaitWrites(ctx context.Context, runs []string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, id := range runs {
		writing := flock.New(s.path(openDir, id, busyFile), flock.SetFlag(os.O_RDONLY))
		_, _ = writing.TryRLockContext(ctx, lockRetry)
		_ = writing.Close()
	}
}

// runningCommands gives the periods of the runs' commands that have not been reported yet.
func (s *Store) runningCommands(runs []string) (periods []period) {
	for _, id := range runs {
		if info, err := os.Stat(s.path(openDir, id, busyFile)); err == nil && info.Size() > 0 {
			periods = append(periods, period{From: info.ModTime()})
		}
	}
	return periods
}
