package usage

import (
	_ "embed" // for the style and the script
	"fmt"
	"io"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/page"
)

// ChartDays is how far the longer of a page's charts looks back.
const ChartDays = 30

var (
	//go:embed usage.css
	css string
	//go:embed usage.js
	script string
)

// WritePage writes h as one HTML file, open at the given grouping. Its charts are of recent, which covers ChartDays.
func (h *History) WritePage(w io.Writer, recent *History, by By, currency core.Currency) error {
	m, report := &markup{currency: currency}, h.Report(by, currency)
	span := report.Since + " to " + report.Until
	m.printf(`<main><header><h1>Usage</h1><span class="faint">%s</span>%s</header>`, span, page.ThemeSwitch)
	m.tiles(report)
	m.caveats(report)

	days := recent.everyDay(currency)
	m.printf(`<section id="charts"><header><h2>By day</h2>`)
	m.choice("measure", "cost", "cost", "tokens")
	m.printf(`</header>`)
	for _, measure := range m.measures() {
		m.printf(`<div class="pair" data-measure="%s"%s>`, measure.name, hiddenUnless(measure.name == "cost"))
		m.chart(days[len(days)-7:], measure)
		m.chart(days, measure)
		m.printf(`</div>`)
	}

	m.printf(`</section><section id="tables"><header><h2>%s</h2>`, span)
	var names []string
	for _, grouping := range Groupings() {
		names = append(names, string(grouping))
	}
	m.choice("by", string(by), names...)
	m.printf(`</header>`)
	for _, grouping := range Groupings() {
		m.table(h.Report(grouping, currency), grouping == by)
	}
	m.printf(`</section><p class="faint">Estimates at list prices, each request at its own time. The bill is DeepSeek's.</p></main>`)
	return page.Page{Title: "Usage, " + span, Body: m.String(), CSS: css, Script: script}.Write(w)
}

// everyDay has a row for the idle days too.
func (h *History) everyDay(currency core.Currency) []Row {
	var days []Row
	busy := h.Report(ByDay, currency).Rows
	for day := h.period.First; h.period.has(day); day = day.AddDate(0, 0, 1) {
		row := Row{Key: day.Format(time.DateOnly), Figures: Figures{Cost: &core.Money{Currency: currency}}}
		if len(busy) > 0 && busy[0].Key == row.Key {
			row, busy = busy[0], busy[1:]
		}
		days = append(days, row)
	}
	return days
}

// markup sizes its bars with SVG attributes, since the page's policy forbids inline styles.
type markup struct {
	strings.Builder
	currency core.Currency
}

func (m *markup) printf(format string, args ...any) { fmt.Fprintf(m, format, args...) }

func hiddenUnless(shown bool) string {
	if shown {
		return ""
	}
	return " hidden"
}

func (m *markup) tiles(r Report) {
	m.printf(`<dl>`)
	for _, tile := range [][3]string{
		{"Cost", r.Total.costText(), string(m.currency)},
		{"Tokens", billing.Tokens(r.Total.Usage.Total()), "in " + core.Counted(r.Total.Requests, "request")},
		{"Caching saved", billing.Rounded(r.Savings.Cache.Amount), string(m.currency)},
		{"Off-peak would have saved", billing.Rounded(r.Savings.OffPeak.Amount), string(m.currency)},
	} {
		m.printf(`<div><dt>%s</dt><dd><b>%s</b> <small>%s</small></dd></div>`, tile[0], page.Text(tile[1]), tile[2])
	}
	m.printf(`</dl>`)
}

func (m *markup) caveats(r Report) {
	m.printf(`<ul id="caveats"%s>`, hiddenUnless(len(r.Omissions())+len(r.Unread)+len(r.PriceWarning) > 0))
	if r.PriceWarning != "" {
		m.printf(`<li>Warning: %s.</li>`, page.Text(r.PriceWarning))
	}
	for _, omission := range r.Omissions() {
		m.printf(`<li>%s</li>`, page.Text(omission))
	}
	for _, damage := range r.Unread {
		m.printf(`<li>Not all of %s could be read: %s</li>`, page.Text(damage.Path), page.Text(damage.Reason))
	}
	m.printf(`</ul>`)
}

// choice is a row of buttons, each of which shows the elements whose data-NAME is its value.
func (m *markup) choice(name, chosen string, values ...string) {
	m.printf(`<div role="group">`)
	for _, value := range values {
		m.printf(`<button type="button" name="%s" value="%s" aria-pressed="%t">%[2]s</button>`, name, value, value == chosen)
	}
	m.printf(`</div>`)
}

type measure struct {
	name string
	size func(Row) float64
	text func(Figures) string
}

func (m *markup) measures() []measure {
	return []measure{
		{"cost", func(r Row) float64 { return r.Amount().InexactFloat64() }, func(f Figures) string { return f.costText() + " " + string(m.currency) }},
		{"tokens", func(r Row) float64 { return float64(r.Usage.Total()) }, func(f Figures) string { return billing.Tokens(f.Usage.Total()) + " tokens" }},
	}
}

func (m *markup) chart(days []Row, of measure) {
	heights, top := shares(days, of.size), 0
	for i, height := range heights {
		if height > heights[top] {
			top = i
		}
	}
	m.printf(`<figure><figcaption><b>%d days</b><span class="faint">highest: %s</span></figcaption><svg role="img" aria-label="%s by day">`, len(days), page.Text(of.text(days[top].Figures)), of.name)
	step := 100 / float64(len(days))
	for i, day := range days {
		x, height := step*float64(i), 86*heights[i]
		m.printf(`<g><title>%s: %s, %s</title><rect class="slot" x="%.2f%%" width="%.2f%%" height="88%%"/>`, day.Key, page.Text(of.text(day.Figures)), core.Counted(day.Requests, "request"), x, step)
		m.printf(`<rect class="bar" x="%.2f%%" y="%.2f%%" width="%.2f%%" height="%.2f%%" rx="2"/></g>`, x+0.15*step, 88-height, 0.7*step, height)
		if len(days) <= 7 || i%5 == 2 {
			m.printf(`<text x="%.2f%%" y="98%%">%s</text>`, x+step/2, day.Key[len("2006-"):])
		}
	}
	m.printf(`<line x2="100%%" y1="88%%" y2="88%%"/></svg></figure>`)
}

func (m *markup) table(r Report, shown bool) {
	row := func(tag, label string, cells []string, bar string) {
		m.printf(`<tr><th>%s</th>`, label)
		for _, cell := range cells {
			m.printf(`<%s>%s</%[1]s>`, tag, page.Text(cell))
		}
		m.printf(`<td>%s</td></tr>`, bar)
	}
	m.printf(`<table data-by="%s"%s><thead>`, r.By, hiddenUnless(shown))
	row("th", string(r.By), Headings(m.currency), "")
	m.printf(`</thead><tbody>`)
	for i, share := range r.Shares() {
		row("td", page.Text(r.Label(r.Rows[i])), r.Rows[i].Cells(), fmt.Sprintf(`<svg aria-hidden="true"><rect class="bar" width="%.2f%%" height="100%%" rx="2"/></svg>`, 100*share))
	}
	m.printf(`</tbody><tfoot>`)
	row("td", "Total", r.Total.Cells(), "")
	m.printf(`</tfoot></table>`)
}
