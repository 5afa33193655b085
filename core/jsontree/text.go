package jsontree

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Parser reads a series of similar values, such as the events of a stream, and allocates
// only for the strings in which one differs from the last. Its zero value is ready.
type Parser struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	open    []Value    // the items so far of the objects and arrays that are being read
	closed  []Value    // the items of those that have been read
	recent  [64]string // short texts, by their position in the document
	texts   int
}

var parsers = sync.Pool{New: func() any { return new(Parser) }}

// Parse reads one value, at most 10,000 levels deep. Bad UTF-8 becomes U+FFFD.
func Parse(data []byte) (Value, error) {
	p := parsers.Get().(*Parser)
	defer parsers.Put(p)
	v, err := p.parse(bytes.NewBuffer(data))
	return v.Clone(), err
}

// Next is Parse, but the value is good only until the next call: Clone what is to be kept.
func (p *Parser) Next(text string) (Value, error) {
	p.source.Reset()
	p.source.WriteString(text)
	return p.parse(&p.source)
}

func (p *Parser) parse(source *bytes.Buffer) (Value, error) {
	data := source.Bytes()
	p.open, p.closed, p.texts = p.open[:0], p.closed[:0], 0
	p.decoder.Reset(source, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	v, err := p.value("")
	if err != nil {
		return Value{}, err
	}
	if len(bytes.TrimSpace(data[p.decoder.InputOffset():])) > 0 {
		return Value{}, errors.New("there is more after the JSON value")
	}
	return v, nil
}

func (p *Parser) value(name string) (v Value, err error) {
	v.Name, v.Kind = name, p.decoder.PeekKind()
	if v.Kind == '{' || v.Kind == '[' {
		v.Items, err = p.items(v.Kind == '{')
	} else {
		v.Text, err = p.text()
	}
	return v, err
}

func (p *Parser) items(named bool) ([]Value, error) {
	start := len(p.open)
	_, err := p.decoder.ReadToken()
	for err == nil && p.decoder.PeekKind() != '}' && p.decoder.PeekKind() != ']' {
		var item Value
		if named {
			item.Name, err = p.text()
		}
		if err == nil {
			item, err = p.value(item.Name)
		}
		p.open = append(p.open, item)
	}
	if err != nil {
		return nil, err
	}
	first := len(p.closed)
	p.closed, p.open = append(p.closed, p.open[start:]...), p.open[:start]
	_, err = p.decoder.ReadToken()
	return slices.Clip(p.closed[first:]), err
}

// text reads a string or a literal.
func (p *Parser) text() (string, error) {
	const longestReused = 64
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return "", err
	}
	if raw[0] == '"' {
		raw = unquote(raw)
	}
	if len(raw) > longestReused {
		return string(raw), nil
	}
	recent := &p.recent[p.texts%len(p.recent)]
	if p.texts++; *recent != string(raw) {
		*recent = string(raw)
	}
	return *recent, nil
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // bad UTF-8 is reported, and also replaced
	return text
}

// JSON returns v in compact form. A value that is not there is null.
func (v Value) JSON() jsontext.Value { return v.appendTo(make([]byte, 0, v.Size()*9/8)) }

func (v *Value) appendTo(out []byte) []byte {
	switch v.Kind {
	case 0:
		return append(out, "null"...)
	case '"':
		return appendString(out, v.Text)
	case '{':
		return append(v.appendItems(append(out, '{')), '}')
	case '[':
		return append(v.appendItems(append(out, '[')), ']')
	default:
		return append(out, v.Text...)
	}
}

func (v *Value) appendItems(out []byte) []byte {
	for i := range v.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if v.Kind == '{' {
			out = append(appendString(out, v.Items[i].Name), ':')
		}
		out = v.Items[i].appendTo(out)
	}
	return out
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // bad UTF-8 is reported, and also replaced
	return out
}
