package rebuild

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core/session"
)

const (
	outcomeUnknown = "TOOL_OUTCOME_UNKNOWN"
	notStarted     = "TOOL_NOT_STARTED"
)

type opKind int

const (
	opUnseen  opKind = iota // anything may have changed
	opGlimpse               // a read of part of a file
	opRead
	opCreate
	opOverwrite
	opReplace
	opInsert
	opPatch
	opDelete
)

// op is what one call did to one file.
type op struct {
	kind opKind
	time int64
	path string
	from string // where the file was before: path, unless it moved

	text   string // what was read, written or put in
	old    string // what text replaced
	all    bool   // everywhere
	line   int    // after which text was inserted
	raw    bool   // the tool does not adapt text to the file's line ends
	chunks []hunk // of a patch
	logged []hunk // the tool's own account of the change

	before, after *content // nil if not known
	fromDisk      bool
}

// add takes in a call, as operations or as a doubt.
func (t *turn) add(call session.Result) {
	switch name := call.Call.Name; {
	case call.Code == notStarted || call.Code == "UNKNOWN_TOOL":
	case slices.Contains([]string{"read", "write", "edit", "apply_patch", "str_replace_editor"}, name):
		t.addFileCall(call)
	case name == "subagent" || name == "subagent_fork":
		if !call.IsError {
			t.delegated++
		}
	case !leavesFilesAlone(name) || name == "run_code" && call.Code == outcomeUnknown:
		t.opaque, t.ops = append(t.opaque, name), append(t.ops, &op{kind: opUnseen, time: call.Time})
	}
}

// leavesFilesAlone knows the tools that write nothing, or only through calls that are logged in their turn.
func leavesFilesAlone(tool string) bool {
	return slices.Contains([]string{
		"glob", "grep", "read_image", "lsp", "web_fetch", "web_search", "skill", "todo_write", "ask_user_question",
		"get_goal", "create_goal", "update_goal", "list_agents", "session_event_read", "job_list", "terminal_list", "run_code",
	}, tool)
}

func (t *turn) addFileCall(call session.Result) {
	stopped := gjson.Get(call.Meta, "stopped").Bool()
	if call.Call.Name != "read" && (call.Code == outcomeUnknown || stopped) {
		t.notef("A call of %s did not finish, and may have changed more.", call.Call.Name)
		t.ops = append(t.ops, &op{kind: opUnseen, time: call.Time})
	}
	if call.IsError {
		return
	}
	diffs := map[string][]hunk{}
	for _, diff := range gjson.Get(call.Meta, "diffs").Array() {
		file := t.resolve(call.Dir, diff.Get("path").Str)
		diffs[file] = append(diffs[file], loggedHunk(diff))
	}
	for _, o := range opsOf(call) {
		if o.path == "" {
			t.notef("A call of %s could not be understood, and may have changed more.", call.Call.Name)
			t.ops = append(t.ops, &op{kind: opUnseen, time: call.Time})
			continue
		}
		o.time, o.path, o.from = call.Time, t.resolve(call.Dir, o.path), t.resolve(call.Dir, cmp.Or(o.from, o.path))
		if o.logged = diffs[o.path]; o.logged == nil {
			o.logged = diffs[o.from]
		}
		if o.kind == opCreate && o.logged != nil {
			o.kind = opOverwrite
		}
		if !stopped || o.logged != nil {
			t.ops = append(t.ops, o)
		}
	}
}

// opsOf reads a successful call. What it cannot understand is an op with no path.
func opsOf(call session.Result) []*op {
	args := gjson.Parse(call.Call.Arguments)
	arg := func(name string) string { return args.Get(name).Str }
	o := &op{path: arg("file_path")}
	switch call.Call.Name {
	case "read":
		o.kind, o.text = readOf(gjson.Parse(call.Meta))
	case "write":
		o.kind, o.text = opOverwrite, arg("content")
		if strings.Contains(call.Text, "\nCreated file\n") {
			o.kind = opCreate
		}
	case "edit":
		o.kind, o.old, o.text, o.all = opReplace, toLF(arg("old_string")), toLF(arg("new_string")), args.Get("replace_all").Bool()
	case "apply_patch":
		return patchOps(arg("input"))
	default:
		o = editorOp(args)
	}
	return []*op{o}
}

func editorOp(args gjson.Result) *op {
	o := &op{path: args.Get("path").Str, text: args.Get("new_str").Str, raw: true}
	switch args.Get("command").Str {
	case "view":
		o.kind = opGlimpse
	case "create":
		o.kind, o.text = opCreate, args.Get("file_text").Str
	case "str_replace":
		o.kind, o.old = opReplace, args.Get("old_str").Str
	case "insert":
		o.kind, o.line = opInsert, int(args.Get("insert_line").Int())
	default:
		return &op{}
	}
	return o
}

// readOf gives the file's text if a read shows every line in full.
func readOf(meta gjson.Result) (opKind, string) {
	lines, total := meta.Get("lines.#.text").Array(), meta.Get("totalLines")
	if !total.Exists() || int64(len(lines)) != total.Int() {
		return opGlimpse, ""
	}
	var text strings.Builder
	for _, line := range lines {
		if strings.Contains(line.Str, "... (line truncated") {
			return opGlimpse, ""
		}
		text.WriteString(line.Str + "\n")
	}
	return opRead, text.String()
}

// patchOps reads the "*** Begin Patch" format.
func patchOps(input string) []*op {
	ops := []*op{{}}
	for _, line := range splitLines(toLF(input)) {
		o := ops[len(ops)-1]
		verb, file, _ := strings.Cut(strings.TrimRight(line, " \t"), ": ")
		switch {
		case verb == "*** Add File":
			ops = append(ops, &op{kind: opCreate, path: file})
		case verb == "*** Delete File":
			ops = append(ops, &op{kind: opDelete, path: file})
		case verb == "*** Update File":
			ops = append(ops, &op{kind: opPatch, path: file})
		case verb == "*** Move to":
			o.from, o.path = o.path, file
		case strings.HasPrefix(line, "***"):
		case o.kind == opCreate && strings.HasPrefix(line, "+"):
			o.text += line[1:] + "\n"
		case o.kind == opPatch:
			o.addPatchLine(line)
		}
	}
	return ops[min(1, len(ops)-1):]
}

func (o *op) addPatchLine(line string) {
	if len(o.chunks) == 0 || strings.HasPrefix(line, "@@") {
		o.chunks = append(o.chunks, hunk{})
	}
	chunk := &o.chunks[len(o.chunks)-1]
	switch mark, text := line[:min(1, len(line))], line[min(1, len(line)):]; mark {
	case "-":
		chunk.old = append(chunk.old, text)
	case "+":
		chunk.updated = append(chunk.updated, text)
	case " ", "":
		chunk.old, chunk.updated = append(chunk.old, text), append(chunk.updated, text)
	}
}

// resolve makes a path relative to the session's folder, or absolute if it lies outside.
// It goes by the rules of the system that wrote the log.
func (t *turn) resolve(dir, file string) string {
	root := t.root
	if hasDrive(root) || strings.HasPrefix(root, `\\`) {
		slashed := strings.NewReplacer(`\`, "/")
		root, dir, file = slashed.Replace(root), slashed.Replace(dir), slashed.Replace(file)
	}
	inside := strings.TrimSuffix(path.Clean(root), "/") + "/"
	if !isAbs(file) && !strings.HasPrefix(file, inside) {
		file = path.Join(dir, file)
	}
	return strings.TrimPrefix(path.Clean(file), inside)
}

func hasDrive(file string) bool {
	return len(file) > 2 && file[1] == ':' && (file[2] == '/' || file[2] == '\\')
}

func isAbs(file string) bool { return path.IsAbs(file) || hasDrive(file) }
