package jsontree

import (
	"strings"
	"testing"
)

func TestOrderAndSpellingSurvive(t *testing.T) {
	const text = `{"z":[1.0,9007199254740993,{},[]],"a":{"文":"\"\n","n":null},"z":true}`
	v, err := Parse([]byte(" " + text + "\n"))
	if err != nil || string(v.JSON()) != text {
		t.Fatalf("got %s, %v", v.JSON(), err)
	}
	v.Canonicalize()
	if got, want := string(v.JSON()), `{"a":{"n":null,"文":"\"\n"},"z":[1,9007199254740993,{},[]],"z":true}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsNotOneValueIsRefused(t *testing.T) {
	deep := strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)
	for _, text := range []string{"", `{"a":[1,`, `{"a"}`, "[1}", "{} {}", deep} {
		if v, err := Parse([]byte(text)); err == nil || v.IsSet() {
			t.Errorf("%.20q gave %s", text, v.JSON())
		}
	}
}

func TestBadTextIsReplaced(t *testing.T) {
	v, err := Parse([]byte("[\"a\xffb\"," + `"\ud83d!"]`))
	if got := string(v.JSON()); got != "[\"a\uFFFDb\",\"\uFFFD!\"]" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
