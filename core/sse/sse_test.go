package sse

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// packets gives its text a few bytes at a time, and then fails the test: a live stream would block there.
type packets struct {
	t    *rapid.T
	text string
}

func (p *packets) Read(into []byte) (int, error) {
	if p.text == "" {
		p.t.Fatal("an event that was whole was held back")
	}
	n := copy(into, p.text[:rapid.IntRange(1, len(p.text)).Draw(p.t, "size")])
	p.text = p.text[n:]
	return n, nil
}

func TestAnEventComesAsSoonAsItIsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, data := rapid.SampledFrom([]string{"", "ping"}).Draw(t, "name"), rapid.StringMatching(`[a文:][a文: ]*`).Draw(t, "data")
		stream := string(Append([]byte(": keep-alive\n\n"), name, []byte(data)))
		stream = strings.ReplaceAll(stream, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		for event, err := range Read(&packets{t, stream}, 1<<20) {
			if event.Type != name || event.Data != data || err != nil {
				t.Fatalf("got %+v, %v", event, err)
			}
			return
		}
		t.Fatal("no event came")
	})
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return copy(into, "data"), nil }

func TestAnEndlessEventIsRefused(t *testing.T) {
	last := io.EOF
	for _, err := range Read(endless{}, 4<<20) {
		last = err
	}
	if !errors.Is(last, ErrTooLarge) {
		t.Errorf("got %v", last)
	}
}
