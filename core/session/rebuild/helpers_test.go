package rebuild

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"dshkit/core/change"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// call is a tool call and its result.
type call struct {
	name   string
	args   object
	text   string
	meta   object
	failed bool
	nested []call
}

func diffs(path string, texts ...string) object {
	var list []object
	for i := 0; i < len(texts); i += 2 {
		list = append(list, object{"path": path, "oldText": texts[i], "newText": texts[i+1]})
	}
	return object{"diffs": list}
}

func create(path, text string) call {
	return call{name: "write", args: object{"file_path": path, "content": text}, text: "<content>\nCreated file\n</content>"}
}

func overwrite(path, text string, hunks ...string) call {
	return call{name: "write", args: object{"file_path": path, "content": text}, text: "<content>\nUpdated file\n</content>", meta: diffs(path, hunks...)}
}

// edit and read work on the file f.
func edit(old, updated string, hunks ...string) call {
	return call{name: "edit", args: object{"file_path": "f", "old_string": old, "new_string": updated}, meta: diffs("f", hunks...)}
}

func read(total int, lines ...string) call {
	var window []object
	for i, line := range lines {
		window = append(window, object{"number": i + 1, "text": line})
	}
	return call{name: "read", args: object{"file_path": "f"}, meta: object{"offset": 1, "lines": window, "totalLines": total}}
}

func patch(body string) call {
	return call{name: "apply_patch", args: object{"input": "*** Begin Patch\n" + body + "*** End Patch"}}
}

// logOf writes a v4 log in which turn n starts at n*1000 after the session, and a call takes 10.
func logOf(header object, turns ...[]call) string {
	header["type"], header["version"] = "session", 4
	rows := []string{string(must(json.Marshal(header)))}
	start, _ := header["createdAt"].(int)
	now := start
	add := func(kind string, data object) {
		rows = append(rows, string(must(json.Marshal(object{"type": kind, "seq": len(rows) - 1, "time": now, "data": data}))))
	}
	for n, calls := range turns {
		now = start + n*1000
		add("turn/start", object{"turn": n + 1})
		for _, c := range calls {
			now += 10
			block := object{"type": "tool-call", "id": "c", "name": c.name, "arguments": string(must(json.Marshal(c.args)))}
			add("assistant/message", object{"message": object{"content": []object{block}}})
			for _, inner := range c.nested {
				add("tool/ptc-dispatch", object{
					"rootCallId": "c", "name": inner.name, "arguments": inner.args, "isError": inner.failed,
					"content": []object{{"type": "text", "text": inner.text}},
				})
			}
			add("tool/result", object{"meta": c.meta, "message": object{"toolCallId": "c", "isError": c.failed, "content": []object{{"type": "text", "text": c.text}}}})
		}
		add("turn/end", object{"turn": n + 1, "reason": object{"kind": "completed"}})
		if n == 0 && header["isSeeded"] == true {
			add("session/end-seed", object{"inherited": true})
		}
	}
	return strings.Join(rows, "\n") + "\n"
}

// outline puts changes on one line each. "=" marks a file whose bytes are known.
func outline(details []change.Detail) (lines []string) {
	for _, detail := range details {
		for _, file := range detail.Files {
			line := fmt.Sprintf("%d %s %s", *detail.Turn, file.Status, strings.TrimPrefix(file.OldPath+">"+file.Path, ">"))
			if file.Before != nil || file.After != nil {
				line += " ="
			}
			if file.Omitted != "" {
				line += " " + string(file.Omitted)
			}
			for _, h := range file.Hunks {
				line += " " + h.Header + "|" + strings.Join(h.Lines, "|")
			}
			lines = append(lines, strings.ReplaceAll(line, ` No newline at end of file`, ""))
		}
	}
	return lines
}

func want(t *testing.T, logPath, note string, lines ...string) {
	t.Helper()
	details := must(TurnChanges(logPath, nil))
	if diff := cmp.Diff(lines, outline(details)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", logPath, diff)
	}
	var notes string
	for _, detail := range details {
		notes += strings.Join(detail.Notes, "\n")
	}
	if !strings.Contains(notes, note) || note == "" && notes != "" {
		t.Errorf("%s: want a note with %q, got %q", logPath, note, notes)
	}
}
