package usage

import (
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/page/pagetest"
)

const driver = `<!doctype html><pre></pre><iframe src="/page" width="1200" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, seen = [];
  const visible = (s) => [...page.querySelectorAll(s)].filter((e) => e.checkVisibility());
  const text = (s) => visible(s).map((e) => e.textContent).join("|");
  const press = (value) => page.querySelector("button[value=" + value + "]").click();
  const background = () => frames[0].getComputedStyle(page.body).backgroundColor;
  const bars = (figure) => [...figure.querySelectorAll(".bar")].map((bar) => bar.getBoundingClientRect().height);
  seen.push("elements: " + page.querySelectorAll("img, script").length, text("dd b"), text("figcaption"), text("tbody th"));
  seen.push(visible("figure").map(bars).map((all) => all.length + " days, " + all.filter(Boolean).length + " busy").join("|"));
  press("tokens");
  press("session");
  seen.push(text("figcaption"), text("tbody th"), text("[aria-pressed=true]"));
  const first = background();
  page.querySelector("#theme").click();
  seen.push("theme: " + (first !== background()));
  document.querySelector("pre").textContent = seen.join("\n");
};
</script>`

func TestThePageInABrowser(t *testing.T) {
	h := newHomes(t)
	const title = `</th><img src=x><script>alert(1)</script>`
	h.log("p/a/session.v4.jsonl", v4, reply(monday.AddDate(0, 0, -9), "", `{"cacheReadTokens":5000000}`), paid(1), event("session/title", monday, `{"title":"`+title+`"}`))
	var page strings.Builder
	history := h.load()
	h.must(history.WritePage(&page, history, ByDay, core.CNY))
	h.equal([]string{
		"elements: 1", "8.1000|6.0M|4.9000|4.0000",
		"7 dayshighest: 8.0000 CNY|30 dayshighest: 8.0000 CNY", "2026-11-28|2026-12-07",
		"7 days, 1 busy|30 days, 2 busy",
		"7 dayshighest: 1.0M tokens|30 dayshighest: 5.0M tokens", "a " + title, "tokens|session",
		"theme: true",
	}, pagetest.Drive(t, page.String(), driver))
}
