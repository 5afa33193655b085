package export

import (
	"io"
	"path/filepath"
	"testing"

	"dshkit/core/page/pagetest"
	"dshkit/core/redact"
)

const driver = `<!doctype html><pre></pre><iframe src="/page" width="400" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, one = (s) => page.querySelector(s);
  const open = () => ["tools", "reasoning"].map((name) => page.querySelectorAll("details[open]." + name).length).join();
  const background = () => frames[0].getComputedStyle(page.body).backgroundColor, first = background();
  const seen = ["elements: " + page.querySelectorAll("img, script").length, "text: " + one(".prose").textContent.trim(), open()];
  for (const control of ["#tools", "#reasoning", "#tools", "#timeline a", "#theme"]) {
    one(control).click();
    seen.push(control + " " + open());
  }
  seen.push("theme: " + (first !== background()), "added: " + one(".row.added").textContent);
  seen.push("bar: " + (one("rect.tool").getBoundingClientRect().width > 0), "fits: " + (page.documentElement.scrollWidth <= 400));
  document.querySelector("pre").textContent = seen.join("\n");
};
</script>`

func TestThePageInABrowser(t *testing.T) {
	const said = `</div><script>alert(1)</script><img src=x>`
	s := newScript().say("user", said).use("bash", `{"command":"ls"}`, said).
		use("edit", `{"file_path":"a.go","old_string":"old","new_string":"new"}`, "done").answer("why", said).end().read(t, Options{Reasoning: true})
	same(t, "seen", []string{
		"elements: 1", "text: " + said, "0,0", "#tools 2,0", "#reasoning 2,1", "#tools 0,1", "#timeline a 1,1", "#theme 1,1",
		"theme: true", "added: new", "bar: true", "fits: true",
	}, pagetest.Drive(t, document(s, HTML), driver))
}

func BenchmarkExport(b *testing.B) {
	log := must(filepath.Glob(filepath.Join(corpus(b, "dsh-written"), "reads40/*/*/*.zstd")))[0]
	options := Options{Secrets: redact.New(nil)}
	for _, format := range formats {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				must(read(log, options).Write(io.Discard, format))
			}
		})
	}
}
