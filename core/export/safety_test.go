package export

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"
)

// rendered is what a forge that trusts all HTML would make of Markdown.
func rendered(markdown string) string {
	var out strings.Builder
	must(0, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &out))
	return out.String()
}

func TestWhateverIsSaidStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"`", "``", "```", "````", "~~~", "~", "\n", "\n", "\n\n", "\r", " ", "    ", "\t", "> ", "- ", "1. ", "# ", "|", "|-|-|", `\`, "!", "[", "]", "(", ")", ":", "a", "*", `"`,
		"<blink>", "</details>", "<!--", "![a](https://img.invalid/a)", "[a](javascript:a)", "[a]: javascript:a", "[a]", "\x1b[2J", "\u009b", "\u202e",
	})
	active := regexp.MustCompile("<blink|<img|<!--|href=\"javascript|[\x1b\r\u009b\u202e]")
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 40).Draw(rt, "text"), "")
		s := newScript().say("user", text).say(text, text).add("session/title", `{"title":%s}`, quote(text)).use(text, text, text).
			use("write", `{"file_path":`+quote(text)+`,"content":`+quote(text)+`}`, "\nCreated file\n").answer(text, text).end().read(t, Options{Reasoning: true})
		fromMarkdown := rendered(document(s, Markdown))
		for _, page := range []string{fromMarkdown, document(s, HTML)} {
			if found := active.FindString(page); found != "" || strings.Count(page, "<details") != strings.Count(page, "</details>") {
				rt.Fatalf("%q is active, or a fold is broken:\n%s", found, page)
			}
		}
		if !strings.Contains(fromMarkdown, "<hr>\n<p><sub>Exported") {
			rt.Fatalf("the end was swallowed:\n%s", fromMarkdown)
		}
		if data := document(s, JSON); active.MatchString(data) || gjson.Get(data, "turns.0.items.0.text").Str != text {
			rt.Fatalf("the JSON is active, or not exact:\n%s", data)
		}
	})
}

func TestOrdinaryMarkdownRendersAsMeant(t *testing.T) {
	for _, text := range []string{
		"Use **bold**, `a_b*c`, `Vec<T>`, ``a`b`` and [docs](https://docs.invalid/a_b) or [it](src/a.go).",
		"```go\nif a < b {\n\treturn \"<b>\"\n}\n```\n\n- one\n  - two\n\n1. x",
		"| a | b |\n|---|--:|\n| `x` | 1 < 2 |", "````md\n```\n<i>\n```\n````", "```\nnever closed", `\<a\> \\ \*`,
	} {
		same(t, text, strings.ReplaceAll(rendered(text), "\n", ""), strings.ReplaceAll(rendered(confined(text)), "\n", ""))
	}
}

func TestProse(t *testing.T) {
	for markdown, want := range map[string]string{
		"<b>x</b> *y*":                           "<p>&lt;b&gt;x&lt;/b&gt; <em>y</em></p>",
		"![cat](https://a.invalid/c) [x](data:)": "<p>[image: cat] (https://a.invalid/c) x (data:)</p>",
		"Sizes:\n| a | b |\n|---|:-:|\n| `x\\|y` | 2 |": "<p>Sizes:</p><table><tr><th><p>a</p></th><th><p>b</p></th></tr>" +
			"<tr><td><p><code>x|y</code></p></td><td><p>2</p></td></tr></table>",
	} {
		same(t, markdown, want, strings.ReplaceAll(newProse().html(markdown), "\n", ""))
	}
}
