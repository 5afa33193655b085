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
	values   map[*js.Var]js.IExpr
	factory  *js.Var // the parameter of a client bundle's factory
	calls    []call
	depth    int
	tooDeep  bool
}

// call is `f("text")`. Whether f is a require is known only once every declaration has been seen.
type call struct {
	callee   *js.Var
	argument []byte
	place    place
}

// place is the part of the program that the walk is in.
type place struct {
	*scan
	lazy   bool // it runs later or on a condition
	caught bool
}

func newScan(text []byte) *scan {
	return &scan{
		File: &File{}, source: newSource(text),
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
	js.Walk(&place{scan: s}, tree)
	for _, c := range s.calls {
		if form, ok := s.requireForm(c.callee); ok {
			s.add(s.request(c.argument, form, c.place))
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

func (s *scan) requireForm(v *js.Var) (Form, bool) {
	if v == s.factory || s.factory == nil && v.Decl == js.ArgumentDecl && string(v.Data) == "require" {
		return Factory, true
	}
	if made, ok := s.values[v].(*js.CallExpr); ok && s.callee(made.X) == "createRequire" {
		// One made for another place resolves from there, not from this file.
		object, _ := member(firstArgument(made.Args))
		_, here := object.(*js.ImportMetaExpr)
		return Require, here
	}
	return Require, s.bare(v, "require")
}

func (p *place) Enter(node js.INode) js.IVisitor {
	if p.depth >= maxChain {
		p.tooDeep = true
		return nil
	}
	p.depth++
	inner := p.visit(node)
	if inner == nil {
		p.depth--
		return nil
	}
	return inner
}

func (p *place) Exit(js.INode) { p.depth-- }

// visit notes what node does and returns the place of its children, or nil if it has walked them itself.
func (p *place) visit(node js.INode) *place {
	switch n := node.(type) {
	case *js.Var:
		p.globalUse(n, n.Data)
	case *js.DotExpr:
		p.memberUse(n)
	case *js.IndexExpr:
		p.memberUse(n)
	case *js.BindingElement:
		p.declare(n)
	case *js.CallExpr:
		return p.call(n)
	case *js.NewExpr:
		if n.Args != nil {
			p.constructorUse(n.X, *n.Args)
		}
	case *js.BinaryExpr:
		if n.Op == js.AndToken || n.Op == js.OrToken || n.Op == js.NullishToken {
			return p.later()
		}
		p.assignment(n)
	case *js.TryStmt:
		return p.try(n)
	case *js.FuncDecl, *js.ArrowFunc, *js.MethodDecl:
		if v := firstParameter(n); v != nil {
			if form, _ := p.requireForm(v); form == Factory {
				return &place{scan: p.scan}
			}
		}
		return p.later()
	case *js.IfStmt, *js.CondExpr, *js.SwitchStmt, *js.Field, *js.ForStmt, *js.ForInStmt, *js.ForOfStmt, *js.WhileStmt:
		return p.later()
	}
	return p
}

func (p *place) later() *place {
	if p.lazy {
		return p
	}
	return &place{scan: p.scan, lazy: true, caught: p.caught}
}

func (p *place) catching() *place { return &place{scan: p.scan, lazy: p.lazy, caught: true} }

func (p *place) try(n *js.TryStmt) *place {
	if n.Catch == nil {
		return p
	}
	js.Walk(p.catching(), n.Body)
	js.Walk(p.later(), n.Catch)
	if n.Finally != nil {
		js.Walk(p, n.Finally)
	}
	return nil
}

func (p *place) declare(n *js.BindingElement) {
	if n.Default == nil {
		return
	}
	switch target := n.Binding.(type) {
	case *js.Var:
		p.values[declaration(target)] = n.Default
	case *js.BindingObject:
		for _, item := range target.List {
			if item.Key != nil && p.environment(n.Default) {
				p.variableUse(writtenKey(item))
			}
		}
	}
}

func (p *place) call(n *js.CallExpr) *place {
	p.constructorUse(n.X, n.Args)
	p.pathUse(n)
	p.provision(n)
	argument := firstArgument(n.Args)
	switch callee := unwrap(n.X).(type) {
	case *js.LiteralExpr:
		if token := literal(argument); token != nil && callee.TokenType == js.ImportToken {
			p.add(p.request(token, Dynamic, *p))
		}
	case *js.Var:
		if token := literal(argument); token != nil && len(n.Args.List) == 1 {
			p.calls = append(p.calls, call{declaration(callee), token, *p})
		}
	default:
		object, key := member(callee)
		if is(key, "catch") {
			return p.catching()
		}
		if is(key, "load") && p.callee(object) == "__ModuleLoader__" {
			p.Registers = true
			p.factory = firstParameter(unwrap(property(argument, "factory")))
		}
	}
	return p
}
