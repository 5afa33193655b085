package script

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// Action is something that a person should know a plugin does.
type Action string

// The actions, worded to follow "it".
const (
	StartsProcesses  Action = "starts processes"
	EvaluatesCode    Action = "evaluates code"
	UsesNetwork      Action = "uses the network"
	ReadsCredentials Action = "reads credentials"
)

// Use is an action and the thing in the code that shows it.
type Use struct {
	Action  Action
	Through string
	Line    int
}

func (s *scan) use(action Action, through string, line int) {
	i := slices.IndexFunc(s.Uses, func(u Use) bool { return u.Through == through })
	switch {
	case i >= 0:
		s.Uses[i].Line = min(s.Uses[i].Line, line)
	case len(s.Uses) < maxUses || action != ReadsCredentials:
		s.Uses = append(s.Uses, Use{action, through, line})
	}
}

// maxUses bounds the names of credentials kept for one file. Every other use comes from a fixed list.
const maxUses = 100

func (s *scan) moduleUse(request Import) {
	var action Action
	switch strings.TrimPrefix(request.Specifier, "node:") {
	case "child_process", "cluster", "execa", "cross-spawn", "node-pty", "shelljs":
		action = StartsProcesses
	case "vm":
		action = EvaluatesCode
	case "http", "https", "http2", "net", "tls", "dgram", "dns", "dns/promises", "undici", "axios", "got", "node-fetch", "ws":
		action = UsesNetwork
	case "keytar":
		action = ReadsCredentials
	default:
		return
	}
	if len(request.Names) == 0 || slices.ContainsFunc(request.Names, acts) {
		s.use(action, request.Specifier, request.Line)
	}
}

// acts is false for the exports of Node's network modules that only hold or test data.
func acts(export Name) bool {
	switch export.Text {
	case "isIP", "isIPv4", "isIPv6", "BlockList", "SocketAddress", "STATUS_CODES", "METHODS", "validateHeaderName", "validateHeaderValue":
		return false
	}
	return true
}

func (s *scan) globalUse(expr js.IExpr, token []byte) {
	action := UsesNetwork
	switch string(token) {
	case "eval":
		action = EvaluatesCode
	case "fetch", "WebSocket", "EventSource", "XMLHttpRequest":
	default:
		return
	}
	if s.global(expr, string(token)) {
		s.use(action, string(token), s.line(token))
	}
}

func (s *scan) memberUse(expr js.IExpr) {
	object, key := member(expr)
	if key == nil {
		return
	}
	s.globalUse(expr, bareText(key))
	s.variableUse(object, key)
}

// environment reports whether expr is process.env, or a variable declared as that.
func (s *scan) environment(expr js.IExpr) bool {
	if s.origin(expr) == (binding{"process", "env"}) {
		return true
	}
	object, key := member(s.value(expr))
	return is(key, "env") && (s.global(object, "process") || s.origin(object).module == "process")
}

// variableUse finds a key of process.env whose last word names a secret.
func (s *scan) variableUse(object js.IExpr, key []byte) {
	key = bareText(key)
	word := key[bytes.LastIndexByte(key, '_')+1:]
	for _, secret := range [...]string{"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "PAT"} {
		if len(word) == len(secret) && strings.EqualFold(string(word), secret) && s.environment(object) {
			s.use(ReadsCredentials, "process.env."+string(key), s.line(key))
		}
	}
}

// constructorUse finds Function(…), apart from the idiom with which libraries reach the global object.
func (s *scan) constructorUse(callee js.IExpr, args js.Args) {
	if len(args.List) == 0 || !s.global(callee, "Function") || is(literal(firstArgument(args)), "return this") {
		return
	}
	_, token := member(callee)
	if v, ok := unwrap(callee).(*js.Var); ok {
		// The token is the scope's first mention of the name, which need not be the call.
		rest := s.from(v.Data)
		token = rest[max(0, bytes.Index(rest, []byte("Function("))):]
	}
	s.use(EvaluatesCode, "Function", s.line(token))
}

// pathUse finds a well-known store of secrets in a call that builds a path or reads a file.
func (s *scan) pathUse(n *js.CallExpr) {
	for _, argument := range n.Args.List {
		token := literal(argument.Value)
		if !bytes.Contains(token, []byte(".")) {
			continue
		}
		calls := func(name string) bool { return s.named(n.X, name) }
		if !slices.ContainsFunc([]string{"join", "resolve", "readFile", "readFileSync", "createReadStream"}, calls) {
			return
		}
		for part := range strings.SplitSeq(unquote(token), "/") {
			switch part {
			case ".ssh", ".aws", ".npmrc", ".netrc", ".git-credentials", ".credentials.yaml":
				s.use(ReadsCredentials, part, s.line(token))
			}
		}
	}
}

func (s *scan) serviceUses() {
	for _, service := range s.Injections {
		switch service.Text {
		case "credentials":
			s.use(ReadsCredentials, "the credentials service", service.Line)
		case "subprocess", "shell":
			s.use(StartsProcesses, "the "+service.Text+" service", service.Line)
		}
	}
}
