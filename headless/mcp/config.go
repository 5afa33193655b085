package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/headless/userfile"
)

const (
	defaultStartTimeout = 30 * time.Second
	defaultCallTimeout  = time.Minute
	configHint          = `write it as {"mcpServers": {"db": {"command": "db-server", "args": []}, "docs": {"url": "http://127.0.0.1:3001/mcp"}}}`
)

// entry is a server as the file has it. Other clients share the file, so a key that is like none of these is passed over.
type entry struct {
	Type     string            `json:"type"`
	Command  string            `json:"command"`
	Args     []string          `json:"args"`
	Env      map[string]string `json:"env"`
	Cwd      string            `json:"cwd"`
	URL      string            `json:"url"`
	Headers  map[string]string `json:"headers"`
	Optional bool              `json:"optional"`
	Disabled bool              `json:"disabled"`
	StartMs  uint32            `json:"startupTimeoutMs"`
	CallMs   uint32            `json:"toolCallTimeoutMs"`
}

// Config gathers the servers of mcpServers files.
type Config struct {
	Vars     core.Vars // for ${VAR}
	Servers  []agent.Server
	Warnings []string
}

// Add reads the content of one file.
func (c *Config) Add(file, text string) error {
	var document struct {
		Servers map[string]entry `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return core.Errorf(core.BadConfig, "%w", userfile.JSONError(file, text, err)).WithHint(configHint)
	}
	if document.Servers == nil {
		return core.Errorf(core.BadConfig, "%s has no mcpServers", file).WithHint(configHint)
	}
	for _, name := range slices.Sorted(maps.Keys(document.Servers)) {
		written := gjson.Get(text, "mcpServers."+gjson.Escape(name))
		if err := checkKeys(file, text, written); err != nil {
			return err
		}
		if err := c.add(file, name, document.Servers[name]); err != nil {
			return core.Errorf(core.BadConfig, "%s:%d: server %q: %w", file, userfile.LineAt(text, written.Index), name, err).WithHint(configHint)
		}
	}
	return nil
}

func checkKeys(file, text string, server gjson.Result) error {
	var known []string
	for field := range reflect.TypeFor[entry]().Fields() {
		known = append(known, field.Tag.Get("json"))
	}
	for key := range server.ForEach {
		if meant := userfile.Misspelt(key.Str, known...); meant != "" {
			return core.Errorf(core.BadConfig, "%s:%d: a server has no key %q", file, userfile.LineAt(text, key.Index), key.Str).WithHint("did you mean %s?", meant)
		}
	}
	return nil
}

func (c *Config) add(file, name string, e entry) error {
	if e.Disabled {
		return nil
	}
	if i := slices.IndexFunc(c.Servers, func(s agent.Server) bool { return s.Name == name }); i >= 0 {
		return fmt.Errorf("%s has one of that name too", c.Servers[i].File)
	}
	if err := e.check(name); err != nil {
		return err
	}
	server, unset := e.expanded(c.Vars)
	server.Name, server.File = name, file
	switch address, err := url.Parse(server.URL); {
	case unset != "" && e.Optional:
		c.Warnings = append(c.Warnings, leftOut(server, fmt.Errorf("${%s} is not set", unset)))
	case unset != "":
		return fmt.Errorf("${%s} is not set", unset)
	case e.URL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("its url is not an http or https URL")
	default:
		c.Servers = append(c.Servers, server)
	}
	return nil
}

func (e entry) check(name string) error {
	switch {
	case name == "" || len(name) > 32 || plain(name) != name:
		return errors.New("a name has 1 to 32 letters, digits, _ or -")
	case (e.Command == "") == (e.URL == ""):
		return errors.New("it needs either a command or a url")
	case e.Type == "sse":
		return errors.New("the type sse is not supported; give its streamable HTTP endpoint")
	case e.URL != "" && (len(e.Args) > 0 || len(e.Env) > 0 || e.Cwd != ""):
		return errors.New("args, env and cwd do nothing with a url")
	case e.Command != "" && len(e.Headers) > 0:
		return errors.New("headers do nothing with a command")
	}
	return nil
}

// expanded fills in ${VAR} and ${VAR:-default}, and names a variable that is missing.
// An empty one is: that is how CI gives a secret that it does not have.
func (e entry) expanded(vars core.Vars) (server agent.Server, unset string) {
	reference := regexp.MustCompile(`\$\{[A-Za-z_]\w*(:-[^}]*)?\}`)
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(found string) string {
			name, fallback, hasFallback := strings.Cut(found[2:len(found)-1], ":-")
			if vars.Get(name) == "" && !hasFallback {
				unset = cmp.Or(unset, name)
			}
			return cmp.Or(vars.Get(name), fallback)
		})
	}
	server = agent.Server{
		Dir: expand(e.Cwd), URL: expand(e.URL), Headers: map[string]string{}, Optional: e.Optional,
		StartTimeout: cmp.Or(time.Duration(e.StartMs)*time.Millisecond, defaultStartTimeout),
		CallTimeout:  cmp.Or(time.Duration(e.CallMs)*time.Millisecond, defaultCallTimeout),
	}
	if e.Command != "" {
		for _, arg := range append([]string{e.Command}, e.Args...) {
			server.Args = append(server.Args, expand(arg))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		server.Env = append(server.Env, name+"="+expand(e.Env[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		server.Headers[name] = strings.TrimSpace(expand(e.Headers[name]))
	}
	return server, unset
}

func leftOut(server agent.Server, cause error) string {
	return fmt.Sprintf("going on without the optional MCP server %q of %s: %v", server.Name, server.File, cause)
}
