package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/page/pagetest"
	"dshkit/core/redact"
)

func pageOf(t *testing.T, before, after tree, vars ...string) string {
	var page strings.Builder
	must(t, Page(&page, between(before, after), redact.New(core.Vars(vars))))
	return page.String()
}

func TestThePageHoldsNoSecret(t *testing.T) {
	const secret = "hunter2-and-1234567"
	key := func(middle string) *change.Version {
		body := strings.Repeat("MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n", 8)
		return file("-----BEGIN " + "PRIVATE KEY-----\n" + body + middle + "\n" + body + "-----END PRIVATE KEY-----\nlast " + middle[:1] + "\n")
	}
	page := pageOf(t, tree{"key.pem": key("AAAAB3NzaC1yc2E")}, tree{"key.pem": key("BBBBB3NzaC1yc2E"), secret + "/a.go": file("x := " + secret + "\n")}, "DB_PASSWORD="+secret)
	text := regexp.MustCompile("<[^>]*>").ReplaceAllString(page, "")
	for _, leak := range []string{"hunter2", "MIIEvQ", "B3NzaC1"} {
		if strings.Contains(page, leak) || strings.Contains(text, leak) {
			t.Errorf("the page holds %s", leak)
		}
	}
	for _, kept := range []string{"x := [REDACTED:DB_PASSWORD]", "last A", "last B"} {
		if !strings.Contains(text, kept) {
			t.Errorf("the page lacks %s", kept)
		}
	}
}

// driver works the page's controls from a frame around it, so the page keeps its own policy.
const driver = `<!doctype html><pre></pre><iframe src="/page" width="1200" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, one = (s) => page.querySelector(s), seen = [];
  const visible = (s) => [...page.querySelectorAll(s)].filter((e) => e.checkVisibility()).map((e) => e.textContent).join();
  const beside = () => one(".mixed .removed").getBoundingClientRect().top === one(".mixed .added").getBoundingClientRect().top;
  const background = () => frames[0].getComputedStyle(page.body).backgroundColor;
  const search = (text) => {
    one("#search").value = text;
    one("#search").dispatchEvent(new Event("input"));
    seen.push(text + ": " + [visible("nav summary"), visible("nav .name"), visible(".path"), visible("#unmatched")].join("|"));
  };
  seen.push("elements: " + page.querySelectorAll("img, script").length, "text: " + one("#f0 code").textContent, "beside: " + beside());
  one("#split").click();
  seen.push("beside: " + beside() + " " + one("#split").ariaPressed);
  one("#unified").click();
  seen.push("beside: " + beside() + " " + one("#split").ariaPressed);
  const first = background();
  one("#theme").click();
  const second = background();
  one("#theme").click();
  seen.push("theme: " + (first !== second) + " " + (first === background()));
  ["SRC main", "img", "zzz"].forEach(search);
  search("");
  one("#f1").open = false;
  one('a[href="#f1"]').click();
  seen.push("opened: " + one("#f1").open);
  page.body.dispatchEvent(new KeyboardEvent("keydown", {key: "/", bubbles: true}));
  seen.push("focus: " + page.activeElement.id);
  page.body.append(Object.assign(page.createElement("script"), {text: "document.title = 'ran'"}));
  seen.push("title: " + page.title);
  document.querySelector("pre").textContent = seen.join("\n");
};
</script>`

func TestThePageInABrowser(t *testing.T) {
	const name, line = `"><img src=x>`, `</code><script>alert("&amp;")</script>`
	page := pageOf(t, tree{"src/main.go": file("a\nold 1\nold 2\n")}, tree{"src/main.go": file("a\nnew 1\nnew 2\n"), name: file(line + "\n")})
	want := []string{
		"elements: 1", "text: " + line,
		"beside: false", "beside: true true", "beside: false false",
		"theme: true true",
		"SRC main: src/|main.go|src/main.go|", "img: |" + name + "|" + name + "|", "zzz: |||No file matches.", ": src/|main.go," + name + "|src/main.go," + name + "|",
		"opened: true", "focus: search", "title: Change c0ffee",
	}
	if diff := cmp.Diff(want, pagetest.Drive(t, page, driver)); diff != "" {
		t.Error(diff)
	}
}
