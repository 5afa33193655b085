package mcp

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"dshkit/core"
)

// Remote is a server that speaks streamable HTTP.
type Remote struct {
	url    string
	header http.Header
	known  core.Vars // what the URL and the headers hold that may be secret
}

// NewRemote takes headers as "Name: value", in whose values $NAME and ${NAME} stand for variables.
func NewRemote(address string, headers []string, vars core.Vars) (*Remote, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, core.Errorf(core.Usage, "--url is not an http or https URL").WithHint("give the server's whole endpoint, such as http://127.0.0.1:3001/mcp")
	}
	r := &Remote{url: address, header: http.Header{}, known: core.Vars{"url=" + address}}
	for name, values := range parsed.Query() {
		r.known = append(r.known, name+"="+values[0])
	}
	for _, header := range headers {
		if err := r.addHeader(header, vars); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// addHeader never quotes a value in an error.
func (r *Remote) addHeader(header string, vars core.Vars) error {
	parts := regexp.MustCompile(`^([\w!#%&'*+.^|~-]+):(.*)$`).FindStringSubmatch(strings.TrimSpace(header))
	if parts == nil {
		return core.Errorf(core.Usage, "a --header is not a name, a colon and a value").WithHint("write it as 'Authorization: Bearer ${TOKEN}'")
	}
	name, unset := parts[1], ""
	value := strings.TrimSpace(os.Expand(parts[2], func(variable string) string {
		if variable == "$" {
			return "$"
		}
		value := strings.TrimSpace(vars.Get(variable))
		if value == "" {
			unset = cmp.Or(unset, variable)
		}
		r.known = append(r.known, "header-secret="+value)
		return value
	}))
	if unset != "" {
		return core.Errorf(core.Usage, "the header %s needs $%s, which is not set", name, unset).
			WithHint("dsh passes a secret to a server only if its `env` lists it; write $$ for a dollar sign")
	}
	r.header.Add(name, value)
	r.known = append(r.known, name+"="+value, name+"="+value[strings.LastIndexAny(value, " ")+1:])
	return nil
}

func (r *Remote) identity() string   { return r.url }
func (r *Remote) secrets() core.Vars { return r.known }
