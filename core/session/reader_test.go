package session

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/llm"
)

func headerLine(generation int, id, cwd string) string {
	return fmt.Sprintf(`{"type":"session","version":%d,"id":%q,"createdAt":1,"cwd":%q,"delegationDepth":0}`+"\n", generation, id, cwd)
}

func promptLine(seq int, text string) string {
	return fmt.Sprintf(`{"type":"user/message","seq":%d,"time":1,"data":{"content":[{"type":"text","text":"%s"}],"source":{"kind":"user"}},"surfaceOp":"append"}`+"\n", seq, text)
}

func zipped(files map[string][]byte) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		must(must(archive.Create(name)).Write(content))
	}
	must(0, archive.Close())
	return data.Bytes()
}

func texts(messages []llm.Message) string {
	var all []string
	for _, m := range messages {
		all = append(all, m.Text)
	}
	return strings.Join(all, " ")
}

func TestReadsWhatCanBeRead(t *testing.T) {
	head, a, b, c := headerLine(0, "s", "/w"), promptLine(0, "a"), promptLine(1, "b"), promptLine(2, "c")
	badSum := framed(head, a, b)
	badSum[len(badSum)-1]++
	big := framed(head, a+promptLine(1, strings.Repeat("x", 300<<10)))
	plain := func(lines ...string) []byte { return []byte(strings.Join(lines, "")) }

	for name, test := range map[string]struct {
		log     []byte
		read    string
		problem string
		torn    bool
	}{
		"as an editor saves it": {log: plain("\ufeff", strings.ReplaceAll(head+a+"\n"+b, "\n", "\r\n"), strings.TrimSpace(c)), read: "a b c"},
		"one frame":             {log: framed(head + a + b), read: "a b"},
		"lines across frames":   {log: framed(head+a[:9], a[9:20], a[20:]+b[:5], b[5:]), read: "a b"},
		"export":                {log: zipped(map[string][]byte{"subagents/x/session.v4.jsonl": plain(head, b), "session.jsonl": plain(head, a)}), read: "a"},
		"compressed export":     {log: zipped(map[string][]byte{"session.jsonl.zstd": framed(head, a)}), read: "a"},
		"unknown event":         {log: framed(head, a, `{"data":[],"seq":1,"type":"acme/ping","extra":1}`+"\n", c), read: "a c"},
		"cut emoji":             {log: plain(head, promptLine(0, `\ud83d`)), read: "\ufffd"},
		"torn line":             {log: plain(head, a, b[:40]), read: "a", problem: "line 3: the last line is cut short", torn: true},
		"torn frame":            {log: big[:len(big)-8], read: "a", problem: fmt.Sprintf("line 2: the frame at byte %d is cut short", len(framed(head))), torn: true},
		"zeros after a cut":     {log: append(framed(head, a), make([]byte, 40<<10)...), read: "a", problem: "line 3: the frame", torn: true},
		"bad row":               {log: framed(head, a+"oops\n"+c), read: "a c", problem: "line 3: the row is not an event"},
		"bad syntax":            {log: plain(head, a, `{"type":"x",,}`+"\n", c), read: "a c", problem: "line 3: the row is not an event"},
		"bad message":           {log: plain(head, a, `{"type":"user/message","data":{"content":7}}`+"\n", c), read: "a c", problem: `line 3: the "user/message" event is malformed`},
		"bad checksum":          {log: append(badSum, framed(c)...), read: "a c", problem: fmt.Sprintf("line 3: the frame at byte %d is damaged", len(framed(head, a)))},
		"noise between frames":  {log: slices.Concat(framed(head, a), bytes.Repeat([]byte("noise"), 9000), framed(b)), read: "a b", problem: "is damaged"},
		"gap":                   {log: framed(head, a, c), read: "a c", problem: "line 3: events 1 to 1 are missing"},
		"rewind":                {log: framed(head, a, b, promptLine(1, "B"), c), read: "a b B c", problem: "line 4: seq goes back from 1 to 1"},
	} {
		t.Run(name, func(t *testing.T) {
			path := save(t, filepath.Join(t.TempDir(), "log"), test.log)
			messages, err := surfaceAt(path)
			same(t, "messages", test.read, texts(messages))
			if test.problem != "" && !test.torn {
				wantCode(t, err, core.BadSession, test.problem)
			} else if err != nil {
				t.Fatal(err)
			}
			problems := must(Summarize(path)).Problems
			if test.problem == "" {
				same(t, "problems", nil, problems)
			} else if len(problems) != 1 || !strings.Contains(problems[0].String(), test.problem) || problems[0].Torn != test.torn {
				t.Fatalf("want one problem, %q; got %+v", test.problem, problems)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	head := headerLine(4, "s", "/w")
	for name, test := range map[string]struct {
		log     []byte
		mention string
	}{
		"empty":           {nil, "no readable header"},
		"prose":           {[]byte("hello\n"), "not a session header"},
		"newer":           {framed(headerLine(5, "s", "/w")), "format v5"},
		"newer and other": {[]byte(`{"type":"session","version":7,"id":{}}`), "format v7"},
		"other archive":   {zipped(map[string][]byte{"a.txt": nil}), "no session.jsonl"},
		"all noise":       {framed(head, strings.Repeat("x\n", 1<<20)), "damaged at line 2"},
		"all magic":       {append(framed(head), strings.Repeat(frameMagic, 1<<18)...), "damaged at line 2"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Summarize(save(t, filepath.Join(t.TempDir(), "log"), test.log))
			wantCode(t, err, core.BadSession, test.mention)
		})
	}
}

func TestLongLine(t *testing.T) {
	long := strings.Repeat("x", 20<<20)
	log := headerLine(4, "s", "/w") + promptLine(0, long)
	for _, data := range [][]byte{[]byte(log), framed(log)} {
		same(t, "length", len(long), len(must(surfaceAt(save(t, filepath.Join(t.TempDir(), "log"), data)))[0].Text))
	}
}

func TestBombsAreRefused(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("unpacks several hundred MiB")
	}
	head := framed(headerLine(4, "s", "/w"))
	const runOf128KiB = "\x02\x00\x10x"
	for name, test := range map[string]struct {
		frames  []byte
		mention string
	}{
		"one frame":   {[]byte(frameMagic + "\x00\x38" + strings.Repeat(runOf128KiB, 80_000) + "\x01\x00\x00"), "256 MiB"},
		"many frames": {bytes.Repeat(framed(`{"seq":"","type":"x"`+strings.Repeat(" ", 1<<20)+"}\n"), 2000), "100 times its size"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Summarize(save(t, filepath.Join(t.TempDir(), "log"), slices.Concat(head, test.frames)))
			wantCode(t, err, core.TooLarge, test.mention)
		})
	}
	chatter := framed(strings.Repeat(`{"type":"user/message"}`+"\n", maxMessages+1))
	_, err := surfaceAt(save(t, filepath.Join(t.TempDir(), "log"), slices.Concat(head, chatter)))
	wantCode(t, err, core.TooLarge, "messages")
}

func TestEachAttemptCountsOnce(t *testing.T) {
	const usage = `{"type":"usage","usage":{"outputTokens":%d}}`
	chunk := func(body string) string { return `{"type":"assistant/chunk","data":{"chunk":` + body + "}}\n" }
	finish := chunk(`{"type":"finish"}`)
	log := headerLine(0, "s", "/w") +
		chunk(fmt.Sprintf(usage, 9)) + chunk(fmt.Sprintf(usage, 1)) + finish +
		chunk(fmt.Sprintf(usage, 20)) + finish + `{"type":"assistant/message","data":{"usage":{"outputTokens":20}}}` + "\n" +
		`{"type":"assistant/attempt","data":{"stream":[{"chunk":` + fmt.Sprintf(usage, 9) + `},{"chunk":` + fmt.Sprintf(usage, 300) + `},{"chunk":{"type":"finish"}}]}}`
	same(t, "tokens", 321, must(Summarize(save(t, filepath.Join(t.TempDir(), "log"), []byte(log)))).Usage.OutputTokens)
}

func TestReplacementGoesByPosition(t *testing.T) {
	replacing := func(seq int, text string, start, end int) string {
		return strings.Replace(promptLine(seq, text), `"append"`, fmt.Sprintf(`{"op":"replace","startSeq":%d,"endSeq":%d}`, start, end), 1)
	}
	log := headerLine(4, "s", "/w") + promptLine(0, "a") + promptLine(1, "b") + promptLine(2, "c") + replacing(3, "A", 0, 0) + replacing(4, "AB", 3, 1)
	path := save(t, filepath.Join(t.TempDir(), "log"), []byte(log))
	same(t, "history", "AB c", texts(must(historyAt(path))))

	_, err := historyAt(save(t, path, []byte(log+replacing(5, "x", 0, 2))))
	wantCode(t, err, core.BadSession, "line 7")
}

func FuzzReader(f *testing.F) {
	for _, log := range tree(filepath.Dir(newWorld(f).run(f, bugFix()))) {
		text, _ := frameDecoder().DecodeAll([]byte(log), nil)
		f.Add([]byte(log))
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		path := save(t, filepath.Join(t.TempDir(), "log"), data)
		history, _ := historyAt(path)
		wantPaired(t, history)
		if _, err := Summarize(path); err != nil && core.AsError(err).ExitStatus() != core.ExitUsage {
			t.Fatal(err)
		}
	})
}
