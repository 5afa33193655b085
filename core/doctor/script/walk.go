package script

import "github.com/tdewolff/parse/v2/js"

// The walk is written out because a node's children run at different times (an if's condition always, its
// body only sometimes), which js.Walk cannot tell a visitor. It also takes half the time.

// place is the part of the program that the walk is in.
type place struct {
	depth  int
	lazy   bool // it runs later or on a condition
	caught bool // it is inside a try or a .catch
}

func (at place) later() place    { at.lazy = true; return at }
func (at place) catching() place { at.caught = true; return at }

func (s *scan) statements(list []js.IStmt, at place) {
	for _, statement := range list {
		s.statement(statement, at)
	}
}

func (s *scan) statement(node js.IStmt, at place) {
	switch n := node.(type) {
	case *js.ExprStmt:
		s.expression(n.Value, at)
	case *js.ReturnStmt:
		s.expression(n.Value, at)
	case *js.ThrowStmt:
		s.expression(n.Value, at)
	case *js.ExportStmt:
		s.expression(n.Decl, at)
	case *js.VarDecl:
		s.elements(n.List, nil, at)
	case *js.FuncDecl:
		s.function(n.Params, &n.Body, at)
	case *js.ClassDecl:
		s.class(n, at)
	case *js.BlockStmt:
		s.statements(n.List, at)
	case *js.LabelledStmt:
		s.statement(n.Value, at)
	case *js.WithStmt:
		s.expression(n.Cond, at)
		s.statement(n.Body, at)
	case *js.TryStmt:
		s.try(n, at)
	default:
		s.branching(node, at)
	}
}

// branching walks the statements whose bodies may not run.
func (s *scan) branching(node js.IStmt, at place) {
	switch n := node.(type) {
	case *js.IfStmt:
		s.expression(n.Cond, at)
		s.statement(n.Body, at.later())
		s.statement(n.Else, at.later())
	case *js.SwitchStmt:
		s.expression(n.Init, at)
		for _, clause := range n.List {
			s.expression(clause.Cond, at.later())
			s.statements(clause.List, at.later())
		}
	case *js.WhileStmt:
		s.expression(n.Cond, at)
		s.statement(n.Body, at.later())
	case *js.DoWhileStmt:
		s.statement(n.Body, at.later())
		s.expression(n.Cond, at.later())
	case *js.ForStmt:
		s.expression(n.Init, at)
		s.loop(n.Cond, n.Post, n.Body, at)
	case *js.ForInStmt:
		s.loop(n.Value, n.Init, n.Body, at)
	case *js.ForOfStmt:
		s.loop(n.Value, n.Init, n.Body, at)
	}
}

func (s *scan) loop(first, eachTurn js.IExpr, body *js.BlockStmt, at place) {
	s.expression(first, at)
	s.expression(eachTurn, at.later())
	s.statements(body.List, at.later())
}

func (s *scan) try(n *js.TryStmt, at place) {
	if n.Catch == nil {
		s.statements(n.Body.List, at)
	} else {
		s.statements(n.Body.List, at.catching())
		s.pattern(n.Binding, at.later())
		s.statements(n.Catch.List, at.later())
	}
	if n.Finally != nil {
		s.statements(n.Finally.List, at)
	}
}

func (s *scan) expression(node js.IExpr, at place) {
	if at.depth++; at.depth > maxChain {
		s.tooDeep = true
		return
	}
	switch n := node.(type) {
	case nil, *js.LiteralExpr:
	case *js.Var:
		s.globalUse(n, n.Data)
	case *js.DotExpr:
		s.memberUse(n)
		s.expression(n.X, at)
	case *js.IndexExpr:
		s.memberUse(n)
		s.expression(n.X, at)
		s.expression(n.Y, at)
	case *js.CallExpr:
		at = s.call(n, at)
		s.expression(n.X, at)
		s.arguments(n.Args, at)
	case *js.NewExpr:
		if s.expression(n.X, at); n.Args != nil {
			s.constructorUse(n.X, *n.Args)
			s.arguments(*n.Args, at)
		}
	case *js.ArrowFunc:
		s.function(n.Params, &n.Body, at)
	case *js.FuncDecl:
		s.function(n.Params, &n.Body, at)
	case *js.MethodDecl:
		s.expression(n.Name.Computed, at)
		s.function(n.Params, &n.Body, at)
	case *js.ClassDecl:
		s.class(n, at)
	case *js.VarDecl:
		s.elements(n.List, nil, at)
	default:
		s.operands(node, at)
	}
}

// operands walks the expressions that only combine others.
func (s *scan) operands(node js.IExpr, at place) {
	switch n := node.(type) {
	case *js.BinaryExpr:
		s.assignment(n)
		s.expression(n.X, at)
		switch n.Op {
		case js.AndToken, js.OrToken, js.NullishToken, js.AndEqToken, js.OrEqToken, js.NullishEqToken:
			at = at.later()
		}
		s.expression(n.Y, at)
	case *js.CondExpr:
		s.expression(n.Cond, at)
		s.expression(n.X, at.later())
		s.expression(n.Y, at.later())
	case *js.UnaryExpr:
		s.expression(n.X, at)
	case *js.GroupExpr:
		s.expression(n.X, at)
	case *js.YieldExpr:
		s.expression(n.X, at)
	case *js.CommaExpr:
		for _, item := range n.List {
			s.expression(item, at)
		}
	case *js.ArrayExpr:
		for _, element := range n.List {
			s.expression(element.Value, at)
		}
	case *js.ObjectExpr:
		for _, p := range n.List {
			s.key(p.Name, at)
			s.expression(p.Value, at)
			s.expression(p.Init, at.later())
		}
	case *js.TemplateExpr:
		s.expression(n.Tag, at)
		for _, part := range n.List {
			s.expression(part.Expr, at)
		}
	}
}

func (s *scan) arguments(args js.Args, at place) {
	for _, argument := range args.List {
		s.expression(argument.Value, at)
	}
}

func (s *scan) key(name *js.PropertyName, at place) {
	if name != nil && name.Computed != nil {
		s.expression(name.Computed, at)
	}
}

func (s *scan) function(params js.Params, body *js.BlockStmt, at place) {
	if at = at.later(); s.isFactoryRequire(firstName(params)) {
		at = place{depth: at.depth} // dsh calls the factory as it loads the bundle
	}
	s.elements(params.List, params.Rest, at)
	s.statements(body.List, at)
}

func (s *scan) class(n *js.ClassDecl, at place) {
	if n.Name != nil {
		s.values[declaration(n.Name)] = n
	}
	s.expression(n.Extends, at)
	for i := range n.List {
		switch item := &n.List[i]; {
		case item.StaticBlock != nil:
			s.statements(item.StaticBlock.List, at)
		case item.Method != nil:
			s.expression(item.Method, at)
		default:
			s.expression(item.Name.Computed, at)
			s.expression(item.Init, at.later())
		}
	}
}

func (s *scan) elements(list []js.BindingElement, rest js.IBinding, at place) {
	for _, element := range list {
		s.element(element, at)
	}
	s.pattern(rest, at)
}

func (s *scan) element(n js.BindingElement, at place) {
	if s.pattern(n.Binding, at.later()); n.Default != nil {
		s.declare(n)
		s.expression(n.Default, at)
	}
}

func (s *scan) pattern(node js.IBinding, at place) {
	if at.depth++; at.depth > maxChain {
		s.tooDeep = true
		return
	}
	switch n := node.(type) {
	case *js.BindingArray:
		s.elements(n.List, n.Rest, at)
	case *js.BindingObject:
		for _, item := range n.List {
			s.key(item.Key, at)
			s.element(item.Value, at)
		}
	}
}
