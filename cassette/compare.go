package cassette

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/redact"
)

// Matcher compares what happens now with what was recorded.
type Matcher struct {
	places   Places
	redactor func() *redact.Redactor // needed only to show a difference
	steady   func(string) string     // takes volatile text out
}

// NewMatcher returns a Matcher that overlooks the text matched by the ignore patterns.
func NewMatcher(places Places, redactor func() *redact.Redactor, ignore []string) (Matcher, error) {
	ignored, err := compileMasks(ignore)
	return Matcher{places: places, redactor: sync.OnceValue(redactor), steady: ignored.apply}, err
}

// Steady returns text without what the ignore patterns match.
func (m Matcher) Steady(text string) string { return m.steady(text) }

// overlooking returns a Matcher that takes out more.
func (m Matcher) overlooking(steady func(string) string) Matcher {
	first := m.steady
	m.steady = func(text string) string { return steady(first(text)) }
	return m
}

// same lets a redacted secret stand for any, and so too a placeholder: a file
// that was committed can name the recording machine's folders on every other.
func (m Matcher) same(recorded, live string) bool {
	portable := m.places.Hide(live)
	return recorded == portable ||
		redact.Matches(m.steady(recorded), m.steady(portable)) ||
		redact.Matches(m.steady(standingFor("[REDACTED:path]").Expand(recorded)), m.steady(live))
}

// Difference compares two decoded values. It returns the path to the first
// place where they differ, and a short diff of that place.
func (m Matcher) Difference(recorded, live any) (where, diff string, differs bool) {
	first := firstDifference{matcher: m}
	cmp.Equal(recorded, live, cmp.Reporter(&first))
	return first.where, first.diff, first.found
}

// firstDifference is a cmp.Reporter, because the text of cmp.Diff is unstable on purpose.
type firstDifference struct {
	matcher     Matcher
	path        cmp.Path
	where, diff string
	found       bool
}

func (f *firstDifference) PushStep(step cmp.PathStep) { f.path = append(f.path, step) }
func (f *firstDifference) PopStep()                   { f.path = f.path[:len(f.path)-1] }

func (f *firstDifference) Report(result cmp.Result) {
	if f.found || result.Equal() {
		return
	}
	recordedValue, liveValue := f.path.Last().Values()
	recorded, live := textOf(recordedValue), textOf(liveValue)
	if recordedValue.IsValid() && liveValue.IsValid() && f.matcher.same(recorded, live) {
		return
	}
	f.found, f.where, f.diff = true, pathName(f.path), f.matcher.diff(recorded, live)
}

func textOf(value reflect.Value) string {
	if !value.IsValid() {
		return ""
	}
	if text, ok := value.Interface().(string); ok {
		return text
	}
	encoded, _ := json.Marshal(value.Interface(), core.LenientJSON()) // decoded values can be encoded
	return string(encoded)
}

func pathName(path cmp.Path) string {
	var name strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cmp.MapIndex:
			fmt.Fprintf(&name, ".%v", step.Key())
		case cmp.SliceIndex:
			recorded, live := step.SplitKeys()
			fmt.Fprintf(&name, "[%d]", max(recorded, live))
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}

// diff redacts both sides: what is expected of a file that the run left alone comes from the disk.
func (m Matcher) diff(recorded, live string) string {
	return ShortDiff(m.steady(m.redactor().Text(recorded)), m.steady(m.redactor().Text(m.places.Hide(live))))
}
