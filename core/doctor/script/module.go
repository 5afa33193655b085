package script

import (
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// binding is the export that a local name stands for.
type binding struct{ module, name string }

func (s *scan) importStatement(statement *js.ImportStmt) {
	request := s.request(statement.Module, Static, place{})
	bind := func(local []byte, export Name) {
		s.imported[string(local)] = binding{strings.TrimPrefix(request.Specifier, "node:"), export.Text}
		if export.Text != "*" {
			request.Names = append(request.Names, export)
		}
	}
	if statement.Default != nil {
		bind(statement.Default, Name{"default", s.line(statement.Default)})
	}
	for _, alias := range statement.List {
		if alias.Binding != nil {
			bind(alias.Binding, s.name(original(alias)))
		}
	}
	s.add(request)
}

func original(alias js.Alias) []byte {
	if alias.Name != nil {
		return alias.Name
	}
	return alias.Binding
}

func (s *scan) exportStatement(statement *js.ExportStmt, top js.VarArray) {
	switch {
	case statement.Module != nil:
		s.reexport(statement)
	case statement.Default:
		s.export("default", statement.Decl)
	case statement.Decl != nil:
		js.Walk(declared(func(v *js.Var) { s.export(string(v.Data), v) }), statement.Decl)
	default:
		for _, alias := range statement.List {
			if alias.Binding != nil {
				s.exportLocal(unquote(alias.Binding), string(original(alias)), top)
			}
		}
	}
}

func (s *scan) exportLocal(name, local string, top js.VarArray) {
	if holdsInjections(name) {
		for _, v := range top {
			if string(v.Data) == local {
				s.export(name, v)
				return
			}
		}
	}
	s.export(name, nil)
}

func (s *scan) export(name string, value js.IExpr) {
	s.Exports = append(s.Exports, name)
	if holdsInjections(name) {
		s.exported[name] = value
	}
}

func holdsInjections(export string) bool { return export == "default" || export == "inject" }

func (s *scan) reexport(statement *js.ExportStmt) {
	request := s.request(statement.Module, Static, place{})
	for _, alias := range statement.List {
		switch {
		case string(alias.Binding) == "*":
			request.Star = true
		case alias.Binding != nil:
			s.export(unquote(alias.Binding), nil)
			if string(alias.Name) != "*" {
				request.Names = append(request.Names, s.name(original(alias)))
			}
		}
	}
	s.add(request)
}

// declared visits the names that a declaration binds.
type declared func(*js.Var)

func (visit declared) Enter(node js.INode) js.IVisitor {
	switch n := node.(type) {
	case *js.Var:
		visit(n)
	case *js.FuncDecl:
		if n.Name != nil {
			visit(n.Name)
		}
	case *js.ClassDecl:
		if n.Name != nil {
			visit(n.Name)
		}
	case *js.BindingElement:
		js.Walk(visit, n.Binding)
	case *js.VarDecl, *js.BindingArray, *js.BindingObject, *js.BindingObjectItem:
		return visit
	}
	return nil
}

func (declared) Exit(js.INode) {}

// injections reads `inject` where dsh does: on the default export if there is one, else among the exports.
func (s *scan) injections() {
	inject := s.exported["inject"]
	if plugin, ok := s.exported["default"]; ok {
		inject = property(s.value(plugin), "inject")
	}
	list, ok := s.value(inject).(*js.ArrayExpr)
	if !ok {
		return
	}
	for _, element := range list.List {
		if token := literal(element.Value); token != nil {
			s.Injections = append(s.Injections, s.name(token))
		}
	}
}

// assignment notes what CommonJS and client bundles export, and a require that is made global.
func (s *scan) assignment(n *js.BinaryExpr) {
	if n.Op != js.EqToken && n.Op != js.OrEqToken && n.Op != js.NullishEqToken {
		return
	}
	switch object, key := member(n.X); {
	case s.global(n.X, "require"):
		s.SetsRequire = true
	case s.Module:
	case is(key, "exports") && s.bare(object, "module"):
		s.exported["default"] = n.Y
	case is(key, "inject") && s.named(object, "exports"):
		s.exported["inject"] = n.Y
	}
}

// provision notes ctx.provide("name"), and the super(ctx, "name") of a service's class.
func (s *scan) provision(n *js.CallExpr) {
	var name []byte
	if callee, ok := n.X.(*js.LiteralExpr); ok && callee.TokenType == js.SuperToken && len(n.Args.List) > 1 {
		name = literal(n.Args.List[1].Value)
	} else if _, key := member(n.X); is(key, "provide") {
		name = literal(firstArgument(n.Args))
	}
	if name != nil {
		s.Provides = append(s.Provides, unquote(name))
	}
}
