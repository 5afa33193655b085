package mcp

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
)

func TestConfig(t *testing.T) {
	config := Config{Vars: core.Vars{"A=${B}", "EMPTY="}}
	err := config.Add("m.json", `{"mcpServers": {
		"db": {"command": "${A}", "args": ["$A", "${EMPTY:-x}"], "env": {"K": "${A}"}, "autoApprove": []},
		"off": {"disabled": true},
		"spare": {"url": "${EMPTY}", "optional": true}}}`)
	want := []agent.Server{{
		Name: "db", File: "m.json", Args: []string{"${B}", "$A", "x"}, Env: core.Vars{"K=${B}"}, Headers: map[string]string{},
		StartTimeout: 30 * time.Second, CallTimeout: time.Minute,
	}}
	if diff := cmp.Diff(want, config.Servers); err != nil || diff != "" || len(config.Warnings) != 1 {
		t.Errorf("%v, warnings %q\n%s", err, config.Warnings, diff)
	}
}

func TestBadConfig(t *testing.T) {
	for servers, want := range map[string]string{
		`null`:                                "m.json has no mcpServers",
		`{"db": {"args": "x"}}`:               "/mcpServers/db/args",
		`{"db": {}}`:                          `m.json:1: server "db": it needs either`,
		`{"my db": {"command": "x"}}`:         "a name has",
		`{"db": {"command": "${NONE}"}}`:      "${NONE} is not set",
		`{"db": {"url": "nowhere"}}`:          "not an http",
		`{"db": {"url": "x", "type": "sse"}}`: "sse is not supported",
		`{"first": {"command": "x"}}`:         "first.json has one of that name",
	} {
		config := Config{Servers: []agent.Server{{Name: "first", File: "first.json"}}}
		if err := config.Add("m.json", `{"mcpServers": `+servers+`}`); !core.HasCode(err, core.BadConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", servers, err, want)
		}
	}
}

func TestPublicNames(t *testing.T) {
	server, valid := agent.Server{Name: "db"}, regexp.MustCompile(`^mcp__db__[\w-]{0,55}$`)
	if got := publicName(server, "a.b"); got != "mcp__db__a_b_34a5add0cedd" {
		t.Errorf("a.b is named %s", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		tool := rapid.StringN(0, 100, -1).Draw(t, "tool")
		if name := publicName(server, tool+"."); !valid.MatchString(name) || name == publicName(server, tool+"_") {
			t.Fatalf("%q is invalid or taken", name)
		}
	})
}
