package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

const manifestFile = "package.json"

// A field is a value of a package.json, with its line. A manifest's fields can have
// any type, and the wrong one is often the finding. The zero field is an absent one.
type field struct {
	key      string        // empty for an element of a list
	kind     jsontext.Kind // '"', '0', 't', 'f', 'n', '{' or '['
	text     string        // of a string
	line     int
	children []field // of an object or a list, in order
}

func (f field) exists() bool   { return f.kind != 0 }
func (f field) isString() bool { return f.kind == '"' }
func (f field) isObject() bool { return f.kind == '{' }
func (f field) isList() bool   { return f.kind == '[' }

// get follows keys down. What is absent keeps the line of the nearest field that is there.
func (f field) get(keys ...string) field {
	for _, key := range keys {
		if i := f.index(key); i >= 0 {
			f = f.children[i]
		} else {
			f = field{key: key, line: f.line}
		}
	}
	return f
}

func (f field) index(key string) int {
	return slices.IndexFunc(f.children, func(child field) bool { return child.key == key })
}

// misspelt finds a field that likely stands for the first of keys that is absent.
func (f field) misspelt(keys ...string) (written field, meant string) {
	for _, key := range keys {
		if f.index(key) < 0 {
			var present []string
			for _, child := range f.children {
				present = append(present, child.key)
			}
			if near := core.Suggest(key, present); near != "" {
				return f.get(near), key
			}
			break
		}
		f = f.get(key)
	}
	return field{}, ""
}

// finding is about this field of the plugin's own manifest.
func (f field) finding(status Status, message, fix string) Finding {
	return Finding{Status: status, Message: message, Fix: fix, File: manifestFile, Line: f.line}
}

// parseManifest reads as JSON.parse does: the last of two equal keys wins, and a byte order mark
// is an error. On failure the field holds only the line of the fault.
func parseManifest(data []byte) (field, error) {
	reader := manifestReader{data: data, line: 1}
	reader.decoder = jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	root, err := reader.value()
	if err == nil {
		if _, err = reader.decoder.ReadToken(); errors.Is(err, io.EOF) {
			err = nil
		} else if err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return field{line: reader.lineAt(syntax.ByteOffset)}, syntax.Err
	}
	switch {
	case errors.Is(err, io.EOF):
		return field{line: 1}, errors.New("it is empty")
	case err != nil:
		return field{line: reader.lineAt(reader.decoder.InputOffset())}, err
	case !root.isObject():
		return field{line: root.line}, errors.New("it is not an object")
	}
	return root, nil
}

const maxMembers = 10_000

type manifestReader struct {
	decoder *jsontext.Decoder
	data    []byte
	offset  int64 // up to which lines are counted
	line    int
}

func (r *manifestReader) lineAt(offset int64) int {
	if offset = min(offset, int64(len(r.data))); offset > r.offset {
		r.line += bytes.Count(r.data[r.offset:offset], []byte("\n"))
		r.offset = offset
	}
	return r.line
}

func (r *manifestReader) value() (field, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return field{}, err
	}
	f := field{kind: token.Kind(), line: r.lineAt(r.decoder.InputOffset())}
	if f.isString() {
		f.text = token.String()
	}
	if !f.isObject() && !f.isList() {
		return f, nil
	}
	places := map[string]int{}
	for r.decoder.PeekKind() != '}' && r.decoder.PeekKind() != ']' {
		if err := r.addChild(&f, places); err != nil {
			return field{}, err
		}
	}
	_, err = r.decoder.ReadToken()
	return f, err
}

func (r *manifestReader) addChild(parent *field, places map[string]int) error {
	if len(parent.children) == maxMembers {
		return fmt.Errorf("a field is past the limit of %d members", maxMembers)
	}
	child, err := r.value()
	if err == nil && parent.isObject() {
		key := child.text
		child, err = r.value()
		child.key = key
		if i, repeated := places[key]; repeated {
			parent.children[i] = child
			return err
		}
		places[key] = len(parent.children)
	}
	parent.children = append(parent.children, child)
	return err
}
