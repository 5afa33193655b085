package session

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf16"
)

// A log lies at HOME/sessions/PROJECT/ID/NAME.
const (
	sessionsDir = "sessions"
	logName     = "session.v4.jsonl.zstd"
	lockName    = "session.lock"
)

func sessionFolder(home string, header Header) string {
	return filepath.Join(home, sessionsDir, projectName(header.Cwd), folderName(header.ID))
}

// projectName is the folder of the sessions that ran in cwd. Different paths can share one.
func projectName(cwd string) string {
	const separators, maxName = `/\:`, 251
	name := strings.Join(strings.FieldsFunc(cwd, func(r rune) bool { return strings.ContainsRune(separators, r) }), "-")
	if strings.TrimRight(cwd, separators) != cwd {
		name += "-"
	}
	name = cmp.Or(strings.TrimLeft(escape(name), "-"), "root")
	return "--" + name[:min(len(name), maxName)] + "--"
}

func folderName(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("~002E", len(id))
	}
	return escape(id)
}

// escape works on UTF-16 code units, as dsh does.
func escape(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case 'a' <= unit && unit <= 'z', 'A' <= unit && unit <= 'Z', '0' <= unit && unit <= '9', unit == '.', unit == '_', unit == '-':
			escaped = append(escaped, byte(unit))
		default:
			escaped = fmt.Appendf(escaped, "~%04X", unit)
		}
	}
	return string(escaped)
}

// generationOf reads the generation from a log's file name. Any other name gives -1.
func generationOf(name string) int {
	stem, isLog := strings.CutSuffix(strings.TrimSuffix(name, ".zstd"), ".jsonl")
	digits, numbered := strings.CutPrefix(stem, "session.v")
	generation, err := strconv.Atoi(digits)
	switch {
	case isLog && stem == "session":
		return 0
	case isLog && numbered && err == nil && generation > 0:
		return generation
	default:
		return -1
	}
}

// highestLog picks the log that counts, or "". Lower generations are left behind when dsh
// converts a session, and a plain log beside a compressed one is somebody's unpacked copy.
func highestLog(names []string) string {
	best := ""
	for _, name := range names {
		if generationOf(name) >= 0 && cmp.Or(cmp.Compare(generationOf(name), generationOf(best)), cmp.Compare(len(name), len(best))) > 0 {
			best = name
		}
	}
	return best
}

// logIn returns the path of the log that counts in folder, or "".
func logIn(folder string) string {
	if name := highestLog(namesIn(folder)); name != "" {
		return filepath.Join(folder, name)
	}
	return ""
}

// namesIn lists what can be listed: one unreadable folder must not hide the others.
func namesIn(folder string) []string {
	names, _ := readNames(folder)
	return names
}

func readNames(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func sameFolder(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
