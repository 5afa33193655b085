package script

import (
	"bytes"

	"github.com/tdewolff/parse/v2/js"
)

// scan gathers a File in one walk of the tree.
type scan struct {
	*File
	source
	imported map[string]binding
	exported map[string]js.IExpr
	values   map[*js.Var]js.IExpr // what variables are declared with, if that is followed
	factory  *js.Var              // the parameter of a client bundle's factory
	calls    []call
	tooDeep  bool
}

// call is `f("text")`. Whether f is a require is known only once every declaration has been seen.
type call struct {
	callee   *js.Var
	argument []byte
	place    place
}

func newScan(text []byte) *scan {
	return &scan{
		File: &File{}, source: source{text: text},
		imported: map[string]binding{}, exported: map[string]js.IExpr{}, values: map[*js.Var]js.IExpr{},
	}
}

func (s *scan) read(tree *js.AST) {
	for _, statement := range tree.List {
		switch statement := statement.(type) {
		case *js.ImportStmt:
			s.Module = true
			s.importStatement(statement)
		case *js.ExportStmt:
			s.Module = true
			s.exportStatement(statement, tree.Declared)
		}
	}
	s.statements(tree.List, place{})
	for _, c := range s.calls {
		if form, ok := s.requireForm(c.callee); ok {
			request := s.request(c.argument, form, c.place)
			request.Global = s.bare(c.callee, "require")
			s.add(request)
		}
	}
	s.injections()
	s.serviceUses()
}

func (s *scan) request(specifier []byte, form Form, at place) Import {
	after := bytes.TrimSpace(bytes.TrimPrefix(s.from(specifier), specifier)) // the tree does not say
	return Import{
		Attributes: form == Static && (bytes.HasPrefix(after, []byte("with")) || bytes.HasPrefix(after, []byte("/"))),
		Specifier:  unquote(specifier), Line: s.line(specifier), Form: form,
		Eager: form != Dynamic && !at.lazy && !at.caught, Caught: at.caught,
	}
}

func (s *scan) add(request Import) {
	s.Imports = append(s.Imports, request)
	s.moduleUse(request)
}

func (s *scan) isFactoryRequire(v *js.Var) bool {
	return v != nil && (v == s.factory || s.factory == nil && v.Decl == js.ArgumentDecl && string(v.Data) == "require")
}

func (s *scan) requireForm(v *js.Var) (Form, bool) {
	if s.isFactoryRequire(v) {
		return Factory, true
	}
	if made, ok := s.values[v].(*js.CallExpr); ok {
		// One made for another place resolves from there, not from this file.
		object, _ := member(firstArgument(made.Args))
		_, here := object.(*js.ImportMetaExpr)
		return Require, here
	}
	return Require, s.bare(v, "require")
}

func (s *scan) declare(n js.BindingElement) {
	switch target := n.Binding.(type) {
	case *js.Var:
		if s.followed(n.Default) {
			s.values[declaration(target)] = n.Default
		}
	case *js.BindingObject:
		for _, item := range target.List {
			if item.Key != nil {
				s.variableUse(n.Default, writtenKey(item))
			}
		}
	}
}

// followed picks the values that are looked up through a variable: a plugin, its inject list, a require and process.env.
func (s *scan) followed(value js.IExpr) bool {
	switch e := unwrap(value).(type) {
	case *js.ObjectExpr, *js.ClassDecl, *js.ArrayExpr:
		return true
	case *js.CallExpr:
		return s.named(e.X, "createRequire")
	}
	_, key := member(value)
	return is(key, "env")
}

// call notes what a call does, and returns the place of its callee and arguments.
func (s *scan) call(n *js.CallExpr, at place) place {
	s.constructorUse(n.X, n.Args)
	s.pathUse(n)
	s.provision(n)
	argument := firstArgument(n.Args)
	switch callee := unwrap(n.X).(type) {
	case *js.LiteralExpr:
		if token := literal(argument); token != nil && callee.TokenType == js.ImportToken {
			s.add(s.request(token, Dynamic, at))
		}
	case *js.Var:
		if token := literal(argument); token != nil && len(n.Args.List) == 1 {
			s.calls = append(s.calls, call{declaration(callee), token, at})
		}
	default:
		object, key := member(callee)
		if is(key, "catch") {
			return at.catching()
		}
		if is(key, "load") && s.named(object, "__ModuleLoader__") {
			s.Registers = true
			s.factory = firstParameter(unwrap(property(argument, "factory")))
		}
	}
	return at
}
