package node

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// target is a value of `exports` or `imports`. The order of an object's keys decides which condition wins.
type target struct {
	kind   jsontext.Kind
	text   string
	keys   []string
	values []target
}

func (t *target) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	*t = target{kind: token.Kind()}
	if t.kind == '"' {
		t.text = token.String()
	}
	if t.kind != '{' && t.kind != '[' {
		return nil
	}
	places := map[string]int{}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		at := len(t.values)
		if t.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return err
			}
			if earlier, repeated := places[token.String()]; repeated { // as in JSON.parse, the last value wins
				at = earlier
			} else {
				places[token.String()], t.keys = at, append(t.keys, token.String())
			}
		}
		if at == len(t.values) {
			t.values = append(t.values, target{})
		}
		if err := t.values[at].UnmarshalJSONFrom(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

func (t target) present() bool { return t.kind != 0 && t.kind != 'n' }

// lookup maps a key to a path: an exact key first, else the pattern with the longest text before its star.
func (t target) lookup(key string, mode Mode) string {
	if i := slices.Index(t.keys, key); i >= 0 {
		found, _ := t.values[i].choose(mode)
		return found
	}
	var found, best string
	for i, pattern := range t.keys {
		before, after, starred := strings.Cut(pattern, "*")
		if !starred || len(key) < len(pattern) || !strings.HasPrefix(key, before) || !strings.HasSuffix(key, after) {
			continue
		}
		if star := strings.IndexByte(best, '*'); len(before) > star || len(before) == star && len(pattern) > len(best) {
			chosen, _ := t.values[i].choose(mode)
			found, best = strings.ReplaceAll(chosen, "*", key[len(before):len(key)-len(after)]), pattern
		}
	}
	return found
}

// choose applies conditions. A null matches and gives no path.
func (t target) choose(mode Mode) (text string, matched bool) {
	if t.kind != '{' && t.kind != '[' {
		return t.text, true
	}
	for i, value := range t.values {
		if t.kind == '{' && !slices.Contains([]string{"node", "node-addons", "module-sync", string(mode), "default"}, t.keys[i]) {
			continue
		}
		if text, matched := value.choose(mode); matched && (t.kind == '{' || text != "") {
			return text, true
		}
	}
	return "", false
}
