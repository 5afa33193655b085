package redact_test

import (
	"bytes"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/redact"
)

// filler has n characters. Samples are built from it, so that secret scanners pass this file.
func filler(n int) string { return strings.Repeat("aB3dE6gH9", n)[:n] }

func pem(lineStart, lineEnd string) string {
	return "-----BEGIN RSA PRIVATE" + " KEY-----" + strings.Repeat(lineEnd+lineStart+filler(64), 3)
}

const pemEnd = "-----END RSA PRIVATE KEY-----"

var samples = []struct{ before, secret, after, name string }{
	{"KEY=", "sk-" + filler(32), "\n", "api-key"},
	{"-", "sk-proj-" + filler(20) + "_-" + filler(40), "", "api-key"},
	{"\x1b[32m", "ghp_" + filler(36), "", "github-token"},
	{"a\n", "github_pat_" + filler(22) + "_" + filler(59), "", "github-token"},
	{"t%3D", "glpat-" + filler(20), "", "gitlab-token"},
	{"_authToken=", "npm_" + filler(36), "", "npm-token"},
	{"'", "xoxb-1234567-" + filler(24), "'", "slack-token"},
	{"", "AKIA" + strings.ToUpper(filler(16)), "", "aws-key"},
	{"aws_secret_access_key = ", filler(40), "", "aws-key"},
	{"?key=", "AIza" + filler(35), "&x=1", "google-key"},
	{"", "eyJ" + filler(17) + ".eyJ" + filler(30) + "." + filler(43), ".", "jwt"},
	{"", pem("", "\n") + "\n" + pemEnd, "\n", "private-key"},
	{"", pem("12: ", "\r\n") + "\r\n13: " + pemEnd, "", "private-key"},
	{"-", pem("-", "\n") + "\n-" + pemEnd, "", "private-key"},
	{`"`, pem(`"`, `\n" +`+"\n") + `\n` + pemEnd, `"`, "private-key"},
	{"", pem("", "\n"), "\n[cut]", "private-key"},
	{"postgres://app:", "p@ss:w0rd", "@db:5432/x", "url-password"},
	{"redis://:", "hunter2", "@cache", "url-password"},
	{"https://", filler(40), "@example.com/a.git", "url-password"},
	{"> AUTHORIZATION: Bearer ", filler(12), "\r\n", "authorization"},
	{`{"Authorization": "Basic `, "dXNlcjpwYXNz", `"}`, "authorization"},
	{"x-api-key: ", filler(30), "", "authorization"},
	{"Cookie: ", "a=1; sid=" + filler(20) + "; b=2", "\n", "cookie"},
	{"/x?a=1&access_token=", filler(12), "&b=2", "query-secret"},
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func TestShapes(t *testing.T) {
	r := redact.New(nil)
	for _, s := range samples {
		text, want := s.before+s.secret+s.after, s.before+"[REDACTED:"+s.name+"]"+s.after
		if got := r.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
		if got := r.Text(quoted(text)); got != quoted(want) {
			t.Errorf("in JSON, %q gives %s", text, got)
		}
		if found := r.Find(text); len(found) != 1 || found[0].Name != s.name || found[0].Offset != len(s.before) {
			t.Errorf("Find(%q) = %v", text, found)
		}
		if !redact.Matches(want, text) {
			t.Errorf("%q does not match %q", want, text)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		`"Authorization": "Bearer " + token`, "Authorization: `Bearer ${token}`", `Authorization: Bearer YOUR_API_KEY`,
		`authorization = request.headers.authorization`, `Authorization: buildAuthorizationHeader(user)`,
		`postgres://user:${PASS}@host`, `postgres://%s:%s@%s`, `f"mysql://{user}:{password}@{host}"`, `amqp://u:$PASSWORD@h`,
		`http://localhost:8080/@scope/a`, `ssh://git@example.com:22/a`, `"?token=" + token`, `?access_token=%s&x=1`, `f(token=access_token)`,
		"task-" + filler(30), "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com", "npm_config_registry_timeout_ms", "cookie: cookieHeader",
		`strings.HasPrefix(s, "-----BEGIN PRIVATE KEY-----")`, "/tmp/" + filler(40), strings.Repeat("0123456789abcdef", 4),
	} {
		if got := redact.New(nil).Text(text); got != text {
			t.Errorf("Text(%q) = %q", text, got)
		}
	}
}

// goSource is the library part of Go's own source. Tests and their data hold sample secrets.
func goSource(tb testing.TB, folder string, visit func(path, text string)) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		tb.Skip(err)
	}
	err = filepath.WalkDir(filepath.Join(string(bytes.TrimSpace(root)), "src", folder)+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.Contains(filepath.ToSlash(path[len(root):]), "test") {
			return err
		}
		data, err := os.ReadFile(path)
		visit(path, string(data))
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
}

func TestGoSourceIsLeftAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("reads all of Go's source")
	}
	r := redact.New(nil)
	goSource(t, "", func(path, text string) {
		for _, found := range r.Find(text) {
			t.Errorf("%s: %s at %.60q", path, found.Name, text[max(found.Offset-20, 0):])
		}
	})
}

func TestKnownValues(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		".env":         "\ufeffDB_PASSWORD='ab$CD ef'\r\nnot a line\r\nPORT=12345678",
		".env.local":   "export APP_SECRET=local-value-1",
		".env.example": "APP_SECRET=example-value-1",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r := redact.New(core.Vars{
		"MY_KEY=sk-" + filler(32), "SAME_KEY=sk-" + filler(32), "AWS_SECRET=/" + filler(39), "DATABASE_URL=postgres://u:pa%24%24w0rd@h/db",
		"USE_TOKEN=true", "SECRET_BACKEND=database", "KEY_FILE=" + dir, "PGPASSWORD=postgres", "EDITOR=not-a-secret-1",
	}, dir, filepath.Join(dir, "missing"))
	plain := "true database postgres not-a-secret-1 example-value-1 12345678 " + dir
	got := r.Text("sk-" + filler(32) + " /" + filler(39) + " pa$$w0rd ab$CD ef ab%24CD+ef local-value-1 " + plain)
	want := "[REDACTED:MY_KEY] [REDACTED:AWS_SECRET] [REDACTED:DATABASE_URL] [REDACTED:DB_PASSWORD] [REDACTED:DB_PASSWORD] [REDACTED:APP_SECRET] " + plain
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnyMixtureIsRedactedOnceAndStaysJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[n0"\\]Zq7[a-z"\\&/\n 中]{5,9}[!"\\]`).Draw(t, "secret")
		pieces := []string{secret, url.QueryEscape(secret), "\n" + secret[1:], "\x10" + secret[1:], `\`, `"`, " ", "[REDACTED:", "[REDACTED:x]"}
		for _, s := range samples {
			pieces = append(pieces, s.before, s.secret)
		}
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		r := redact.New(core.Vars{"A_TOKEN=" + secret})
		if once := r.Text(text); strings.Contains(once, secret) || r.Text(once) != once {
			t.Fatalf("redacted to %q", once)
		}
		var decoded string
		if err := json.Unmarshal([]byte(r.Text(quoted(text))), &decoded); err != nil || strings.Contains(decoded, secret) {
			t.Fatalf("redacted to %s (%v)", r.Text(quoted(text)), err)
		}
	})
}

func TestIsSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "DEEPSEEK_API_KEY apikey GH_TOKEN clientSecret PGPASSWORD DB_PASS MYSQL_PWD npm_config__auth AZURE_CREDENTIALS KEYBOARD_TOKEN",
		false: "PATH PWD OLDPWD KEYBOARD TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 GIT_ASKPASS SSH_AUTH_SOCK",
	} {
		for name := range strings.FieldsSeq(names) {
			if redact.IsSecretName(name) != want {
				t.Errorf("IsSecretName(%q) = %v", name, !want)
			}
		}
	}
}

func TestMatches(t *testing.T) {
	const recorded = "a=[REDACTED:A],b=[REDACTED:B], end"
	for live, want := range map[string]bool{
		recorded:                           true,
		"a=secret-1,b=[REDACTED:B], end":   true,
		"a=sec,b=ret-1,b=secret-2, end":    true,
		"a=,b=secret-2, end":               false,
		"a=two words,b=secret-2, end":      false,
		"a=secret-1,b=secret-2, end again": false,
		"x=secret-1,b=secret-2, end":       false,
	} {
		if redact.Matches(recorded, live) != want {
			t.Errorf("Matches(%q) = %v", live, !want)
		}
	}
	if redact.HasMarker("[REDACTED: a note]") || !redact.HasMarker("[REDACTED:[REDACTED:A]") || redact.Matches("a", "b") {
		t.Error("only whole markers count")
	}
}

func BenchmarkText(b *testing.B) {
	var source strings.Builder
	goSource(b, "net", func(_, text string) { source.WriteString(text) })
	r := redact.New(core.Vars{"A_KEY=" + filler(32), "B_TOKEN=sk-" + filler(40)})
	b.SetBytes(int64(source.Len()))
	for b.Loop() {
		r.Text(source.String())
	}
}

func BenchmarkNew(b *testing.B) {
	vars := core.Vars(os.Environ()).With("A_KEY=" + filler(32))
	for b.Loop() {
		redact.New(vars)
	}
}
