package cassette

import (
	"bytes"
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/redact"
)

// Leak is something in a cassette that should have been replaced. It never holds the thing itself.
type Leak struct {
	Line    int
	Secret  bool   // else a folder of this machine
	Name    string // of the variable, the shape or the placeholder
	Encoded bool   // it lies within base64
}

// LeakScanner looks for the secrets and folders of one machine. Cassettes in one folder share the reading of its .env files.
type LeakScanner struct {
	task agent.Task
	own  *knownValues
}

// knownValues is what is known of some folders.
type knownValues struct {
	dirs     []string
	redactor *redact.Redactor
	places   []Places
	next     *knownValues // the last that was made from this one by adding a folder
}

// NewLeakScanner returns a scanner that knows task's environment and working directory.
func NewLeakScanner(task agent.Task) *LeakScanner {
	own := &knownValues{dirs: []string{task.Dir}, redactor: task.Redactor(), places: []Places{PlacesOf(task)}}
	return &LeakScanner{task, own}
}

// Leaks looks through every line of the cassette at path, sound or not, also for what is known in its own
// folder and in the workspaces of its runs. It also returns a Redactor that knows all those secrets.
func (s *LeakScanner) Leaks(path string) ([]Leak, *redact.Redactor, error) {
	folder := folderOf(path)
	finder := leakFinder{knownValues: s.withFolder(s.own, folder)}
	err := eachLine(path, func(line Line) error {
		if line.Kind == KindRun {
			workspace := filepath.FromSlash(gjson.GetBytes(line.Data, "workspace").Str)
			finder.knownValues = s.withFolder(finder.knownValues, filepath.Join(folder, workspace))
		}
		return nil
	})
	if err == nil {
		err = eachLine(path, finder.inLine)
	}
	return finder.leaks, finder.redactor, err
}

// maxScannedFolders is for one cassette, which is untrusted and may name a new folder on every line.
const maxScannedFolders = 100

func (s *LeakScanner) withFolder(known *knownValues, dir string) *knownValues {
	if slices.Contains(known.dirs, dir) || len(known.dirs) > maxScannedFolders {
		return known
	}
	if known.next == nil || known.next.dirs[len(known.dirs)] != dir {
		task := s.task
		task.Root, task.Dir = dir, dir
		known.next = &knownValues{
			dirs: append(slices.Clip(known.dirs), dir), redactor: redact.Join(known.redactor, task.Redactor()),
			places: append(slices.Clip(known.places), PlacesOf(task)),
		}
	}
	return known.next
}

// leakFinder searches one cassette.
type leakFinder struct {
	*knownValues
	leaks  []Leak
	line   int
	onLine int // where the leaks of this line start
}

func (f *leakFinder) inLine(line Line) error {
	f.line, f.onLine = line.Number, len(f.leaks)
	if !jsontext.Value(line.Data).IsValid(core.LenientJSON()) {
		f.inText(string(line.Data))
		return nil
	}
	tokens, previous := jsontext.NewDecoder(bytes.NewBuffer(line.Data), core.LenientJSON()), ""
	for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
		text := token.String()
		if previous == "base64" && isEncodedFile(text, f.redactor.Text(text)) {
			decoded, _ := base64.StdEncoding.DecodeString(text) // as just seen
			f.note(string(decoded), true)
		} else {
			f.inText(text)
		}
		previous = text
	}
	return nil
}

// inText also decodes each word that could be base64, as in a data URL or an MCP resource.
func (f *leakFinder) inText(text string) {
	const shortest = 12
	f.note(text, false)
	for start, end := 0, 0; start+shortest <= len(text); start = end + 1 {
		// From the far end of the shortest word backwards, which passes over most bytes of prose.
		for end = start + shortest - 1; end >= start && isBase64Byte(text[end]); {
			end--
		}
		if end >= start {
			continue
		}
		for end = start + shortest; end < len(text) && isBase64Byte(text[end]); {
			end++
		}
		f.inBase64(text[start:end])
	}
}

func isBase64Byte(b byte) bool { return isNameByte(b) || b == '+' || b == '/' }

func (f *leakFinder) inBase64(word string) {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(word, "-_") {
		encoding = base64.RawURLEncoding
	}
	decoded, _ := encoding.DecodeString(word) // what comes before an error counts too
	f.note(string(decoded), true)
}

func (f *leakFinder) note(text string, encoded bool) {
	add := func(leak Leak) {
		if leak.Line, leak.Encoded = f.line, encoded; !slices.Contains(f.leaks[f.onLine:], leak) {
			f.leaks = append(f.leaks, leak)
		}
	}
	for _, finding := range f.redactor.Find(text) {
		add(Leak{Secret: true, Name: finding.Name})
	}
	if !strings.ContainsAny(text, `/\`) {
		return
	}
	text = strings.ReplaceAll(text, "{", "(") // so that every placeholder is one of those put in next
	for _, places := range f.places {
		if _, hidden, found := strings.Cut(places.hideInFile(text), "{{"); found {
			name, _, _ := strings.Cut(hidden, "}}")
			add(Leak{Name: "{{" + name + "}}"})
			return
		}
	}
}
