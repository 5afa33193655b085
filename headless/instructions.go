package headless

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/userfile"
)

const (
	maxInstructionFile = 1 << 20
	instructionBudget  = 64 << 10 // for the files that are given together
	usersOwn           = "(the user's own)"
)

// instructions finds the AGENTS.md files and their kin that the model has not been given yet.
type instructions struct {
	files   agent.Files
	hidden  func(fs.FileInfo) bool
	warn    func(format string, args ...any)
	given   map[string]string // file → the text that the model last saw
	visited map[string]bool   // folders of the project
}

type instructionFile struct{ name, text string }

func newInstructions(task agent.Task) *instructions {
	in := &instructions{files: task.Files, hidden: policyOf(task).Hides, given: map[string]string{}, visited: map[string]bool{}}
	in.warn = func(format string, args ...any) { task.Emit(agent.Warned{Message: fmt.Sprintf(format, args...)}) }
	for _, message := range task.History {
		if name, text, ok := agent.InstructionsIn(message); ok {
			in.given[name] = text
		}
	}
	return in
}

// atStart returns the user's own instructions, then the project's from its root down to the workspace.
func (in *instructions) atStart() []llm.Message {
	var own []string
	for _, home := range in.files.Homes {
		if in.files.Shared {
			break
		}
		if text := in.read(home, "AGENTS.md"); text != "" && !slices.Contains(own, text) {
			own = append(own, text)
		}
	}
	found := in.downTo(in.files.Dir)
	if len(own) > 0 {
		found = slices.Insert(found, 0, instructionFile{usersOwn, strings.Join(own, "\n\n")})
	}
	return in.give(found)
}

// near returns the instructions of the folders that hold a file which a tool has just used.
func (in *instructions) near(file string) []llm.Message {
	if !filepath.IsLocal(file) {
		return nil
	}
	return in.give(in.downTo(path.Join(in.files.Dir, path.Dir(file))))
}

func (in *instructions) downTo(dir string) []instructionFile {
	if in.visited[dir] || in.files.Project == nil {
		return nil
	}
	in.visited[dir] = true
	broader := in.downTo(path.Dir(dir))

	names := []string{"AGENTS.md", "CLAUDE.md"}
	if !in.files.Shared {
		names = append(names, "AGENTS.local.md", "CLAUDE.local.md")
	}
	var here []instructionFile
	for _, name := range names {
		name = path.Join(dir, name)
		text := in.read(in.files.Project, name)
		if text != "" && !slices.ContainsFunc(here, func(twin instructionFile) bool { return twin.text == text }) {
			fromWorkspace, _ := filepath.Rel(in.files.Dir, name) // both are local to the project
			here = append(here, instructionFile{filepath.ToSlash(fromWorkspace), text})
		}
	}
	return append(broader, here...)
}

func (in *instructions) read(fsys fs.FS, name string) string {
	data, err := userfile.Read(fsys, name, maxInstructionFile)
	if err == nil {
		if info, statErr := fs.Stat(fsys, name); statErr != nil || in.hidden(info) { // a command can make such a link
			data, err = nil, cmp.Or(statErr, errors.New("it is a link to a file that is closed to tools"))
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.warn("%s was not read: %v", name, err)
	}
	return strings.TrimSpace(core.DecodeText(data))
}

// give fits the files into the budget, nearest first, and frames those that the model does not have yet.
func (in *instructions) give(found []instructionFile) []llm.Message {
	var messages []llm.Message
	room := instructionBudget
	for _, file := range slices.Backward(found) {
		if len(file.text) > room {
			in.warn("%s was cut short: instructions have room for %d KiB", file.name, instructionBudget>>10)
			file.text = strings.ToValidUTF8(file.text[:room], "") + "\n[cut short: read the file for the rest]"
		}
		room = max(0, room-len(file.text))
		if in.given[file.name] != file.text {
			in.given[file.name] = file.text
			messages = append(messages, agent.Instructions(file.name, file.text))
		}
	}
	slices.Reverse(messages)
	return messages
}
