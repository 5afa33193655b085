package export

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/session"
)

const epoch = 1_798_874_744_000

var formats = []Format{Markdown, JSON, HTML}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func quote(text string) string { return string(must(json.Marshal(text, core.LenientJSON()))) }

// A script is a v4 log in which each event comes 100 ms after the last.
type script struct{ rows []string }

func newScript() *script {
	s := &script{[]string{fmt.Sprintf(`{"type":"session","version":4,"id":"s1","createdAt":%d,"cwd":"/srv/app"}`, epoch)}}
	return s.add("turn/start", `{"turn":1}`).add("step/start", `{"turn":1,"step":1}`)
}

func (s *script) add(kind, data string, args ...any) *script {
	seq := len(s.rows) - 1
	s.rows = append(s.rows, fmt.Sprintf(`{"type":%q,"seq":%d,"time":%d,"data":%s}`, kind, seq, epoch+100*seq, fmt.Sprintf(data, args...)))
	return s
}

func (s *script) say(source, text string) *script {
	return s.add("user/message", `{"source":{"kind":%s},"content":[{"type":"text","text":%s}]}`, quote(source), quote(text))
}

func (s *script) reply(blocks string, args ...any) *script {
	return s.add("assistant/message", `{"usage":{"inputTokens":1000,"cacheReadTokens":3000,"outputTokens":50},`+
		`"message":{"source":{"kind":"model","model":"deepseek-v4-flash"},"content":[%s]}}`, fmt.Sprintf(blocks, args...))
}

func (s *script) answer(reasoning, text string) *script {
	return s.reply(`{"type":"reasoning","text":%s},{"type":"text","text":%s}`, quote(reasoning), quote(text))
}

func (s *script) use(tool, arguments, result string) *script {
	return s.reply(`{"type":"tool-call","id":"c","name":%s,"arguments":%s}`, quote(tool), quote(arguments)).add("tool/call", `{"callId":"c"}`).
		add("tool/result", `{"message":{"toolCallId":"c","content":[{"type":"text","text":%s}]}}`, quote(result))
}

func (s *script) end() *script { return s.add("turn/end", `{"reason":{"kind":"completed"}}`) }

func (s *script) read(t *testing.T, options Options) *Session {
	path := filepath.Join(t.TempDir(), "log.jsonl")
	must(0, os.WriteFile(path, []byte(strings.Join(s.rows, "\n")+"\n"), 0o600))
	return read(path, options)
}

func read(path string, options Options) *Session {
	options.Pricing.Currency = core.CNY
	return Of(must(session.SalvageTurns(path)), session.FamiliesOf(session.Children(path)), options)
}

func document(s *Session, format Format) string {
	var out strings.Builder
	must(s.Write(&out, format))
	return out.String()
}

// everyFormat fails unless each document has all of shown and none of hidden.
func everyFormat(t *testing.T, s *Session, shown []string, hidden ...string) {
	t.Helper()
	for _, format := range formats {
		text := document(s, format)
		for _, want := range shown {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
		for _, leak := range hidden {
			if strings.Contains(text, leak) {
				t.Errorf("%s holds %q", format, leak)
			}
		}
	}
}
