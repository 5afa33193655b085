package script

import (
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// bareText is an identifier, or a string without its quotes, as it is written.
func bareText(token []byte) []byte {
	if len(token) >= 2 && (token[0] == '"' || token[0] == '\'' || token[0] == '`') {
		return token[1 : len(token)-1]
	}
	return token
}

// unquote gives the text of an identifier or of a quoted string.
func unquote(token []byte) string {
	text := string(bareText(token))
	if strings.Contains(text, `\`) {
		if plain, err := strconv.Unquote(`"` + text + `"`); err == nil {
			return plain
		}
	}
	return text
}

// literal returns the token of a string that is written out, or nil.
func literal(expr js.IExpr) []byte {
	switch e := expr.(type) {
	case *js.LiteralExpr:
		if e.TokenType == js.StringToken {
			return e.Data
		}
	case *js.TemplateExpr:
		if e.Tag == nil && len(e.List) == 0 {
			return e.Tail
		}
	}
	return nil
}

// unwrap sees through parentheses and the `(0, f)` of compiled code.
func unwrap(expr js.IExpr) js.IExpr {
	for {
		switch e := expr.(type) {
		case *js.GroupExpr:
			expr = e.X
		case *js.CommaExpr:
			expr = e.List[len(e.List)-1]
		default:
			return expr
		}
	}
}

// member splits `a.b` or `a["b"]`. The key is nil for anything else.
func member(expr js.IExpr) (object js.IExpr, key []byte) {
	switch e := unwrap(expr).(type) {
	case *js.DotExpr:
		if name, ok := e.Y.(js.LiteralExpr); ok {
			return e.X, name.Data
		}
	case *js.IndexExpr:
		return e.X, literal(e.Y)
	}
	return nil, nil
}

// is reports whether an identifier or string token spells text.
func is(token []byte, text string) bool { return string(bareText(token)) == text }

// declaration follows a use of a variable to the one value that stands for all its uses.
func declaration(v *js.Var) *js.Var {
	for v.Link != nil {
		v = v.Link
	}
	return v
}

// property finds a key of an object literal or a static field of a class.
func property(expr js.IExpr, key string) js.IExpr {
	switch e := expr.(type) {
	case *js.ObjectExpr:
		for _, p := range e.List {
			if method, ok := p.Value.(*js.MethodDecl); ok && is(method.Name.Literal.Data, key) {
				return method
			}
			if p.Name != nil && is(p.Name.Literal.Data, key) {
				return p.Value
			}
		}
	case *js.ClassDecl:
		for _, field := range e.List {
			if field.Static && is(field.Name.Literal.Data, key) {
				return field.Init
			}
		}
	}
	return nil
}

// writtenKey is the key's token in the text. In the short form `{a}` the parser gives the key a copy.
func writtenKey(item js.BindingObjectItem) []byte {
	if v, ok := item.Value.Binding.(*js.Var); ok && is(v.Data, string(item.Key.Literal.Data)) {
		return v.Data
	}
	return item.Key.Literal.Data
}

// firstParameter is nil unless node is a function whose first parameter is a plain name.
func firstParameter(node js.IExpr) *js.Var {
	switch f := node.(type) {
	case *js.FuncDecl:
		return firstName(f.Params)
	case *js.ArrowFunc:
		return firstName(f.Params)
	case *js.MethodDecl:
		return firstName(f.Params)
	}
	return nil
}

func firstName(params js.Params) *js.Var {
	if len(params.List) == 0 {
		return nil
	}
	v, _ := params.List[0].Binding.(*js.Var)
	return v
}

func firstArgument(args js.Args) js.IExpr {
	if len(args.List) == 0 {
		return nil
	}
	return args.List[0].Value
}

// global reports whether expr is the global of that name, bare or as a member of the global object.
func (s *scan) global(expr js.IExpr, name string) bool {
	if object, key := member(expr); key != nil {
		return is(key, name) && (s.bare(object, "globalThis") || s.bare(object, "window") || s.bare(object, "global"))
	}
	return s.bare(expr, name)
}

func (s *scan) bare(expr js.IExpr, name string) bool {
	v, ok := unwrap(expr).(*js.Var)
	if !ok || string(v.Data) != name || declaration(v).Decl != js.NoDecl {
		return false
	}
	_, imported := s.imported[name]
	return !imported
}

// origin says which import a variable is bound to. The parser leaves those undeclared.
func (s *scan) origin(expr js.IExpr) binding {
	if v, ok := unwrap(expr).(*js.Var); ok && declaration(v).Decl == js.NoDecl {
		return s.imported[string(v.Data)]
	}
	return binding{}
}

// named reports whether expr ends in name. An import counts under the name that its module gives it.
func (s *scan) named(expr js.IExpr, name string) bool {
	if _, key := member(expr); key != nil {
		return is(key, name)
	}
	if imported := s.origin(expr).name; imported != "" {
		return imported == name
	}
	v, ok := unwrap(expr).(*js.Var)
	return ok && string(v.Data) == name
}

// value gives what a variable was declared with, or expr itself.
func (s *scan) value(expr js.IExpr) js.IExpr {
	if v, ok := unwrap(expr).(*js.Var); ok {
		return unwrap(s.values[declaration(v)])
	}
	return unwrap(expr)
}
