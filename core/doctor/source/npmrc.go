package source

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"dshkit/core"
)

// defaultRegistry is npm's own default, and so where dsh installs from when no setting names another.
const defaultRegistry = "https://registry.npmjs.org"

// npmSettings are the user's npm configuration, by key.
type npmSettings map[string]string

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^${}]+\}`) })

// loadSettings layers the global file, the user's, the working directory's and the environment.
func loadSettings(options Options) (npmSettings, error) {
	environment, settings := npmSettings{}, npmSettings{}
	for _, pair := range options.Vars {
		const prefix = "npm_config_"
		if name, value, _ := strings.Cut(pair, "="); value != "" && strings.HasPrefix(strings.ToLower(name), prefix) {
			environment[strings.ToLower(name[len(prefix):])] = value
		}
	}
	user, local := environment["userconfig"], filepath.Join(options.Dir, ".npmrc")
	if dir := home(options.Vars); user == "" && dir != "" {
		user = filepath.Join(dir, ".npmrc")
	}
	for _, file := range []string{environment["globalconfig"], user, local} {
		if file == "" || file == os.DevNull {
			continue
		}
		data, err := core.ReadFoundAt(file, core.MaxSettingsFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, core.Errorf(core.BadConfig, "cannot read npm's settings in %s: %w", filepath.Dir(file), err).WithHint("make it a small, readable file, or remove it")
		}
		// The working directory may be the very plugin that is in doubt, so its file gets no variables.
		settings.read(core.DecodeText(data), options.Vars, file != local || file == user)
	}
	maps.Copy(settings, environment)
	return settings, nil
}

// read takes in an .npmrc. Unless it is trusted, a line that names a variable is passed over.
func (s npmSettings) read(text string, vars core.Vars, trusted bool) {
	expand := func(text string) string {
		return variable().ReplaceAllStringFunc(text, func(use string) string { return vars.Get(strings.Trim(use, "${?}")) })
	}
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.IndexAny(key, "#;") == 0 || !trusted && strings.Contains(line, "${") {
			continue
		}
		if value = strings.TrimSpace(value); strings.IndexAny(value, `"'`) == 0 {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else if comment := strings.IndexAny(value, "#;"); comment >= 0 {
			value = strings.TrimSpace(value[:comment])
		}
		s[strings.ToLower(expand(strings.TrimSpace(key)))] = expand(value)
	}
}

// packageURL is where the versions of name are listed.
func (s npmSettings) packageURL(name string) string {
	scope, _, _ := strings.Cut(name, "/")
	registry := cmp.Or(s[strings.ToLower(scope)+":registry"], s["registry"], defaultRegistry)
	return strings.TrimRight(registry, "/") + "/" + strings.Replace(name, "/", "%2f", 1)
}

// authorization is the header for u, from the credentials with the longest matching address.
func (s npmSettings) authorization(u *url.URL) string {
	if u.Scheme != "https" && !s.namesPlainRegistry(u.Host) {
		return ""
	}
	for address := strings.ToLower("//" + u.Host + path.Clean("/"+u.Path)); len(address) > len("//"); address = address[:strings.LastIndexByte(address, '/')] {
		get := func(key string) string { return cmp.Or(s[address+"/:"+key], s[address+":"+key]) }
		switch {
		case get("_authtoken") != "":
			return "Bearer " + get("_authtoken")
		case get("_auth") != "":
			return "Basic " + get("_auth")
		case get("username") != "":
			password, _ := base64.StdEncoding.DecodeString(get("_password"))
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(get("username")+":"+string(password)))
		}
	}
	return ""
}

// namesPlainRegistry reports whether the user chose to reach host without TLS.
func (s npmSettings) namesPlainRegistry(host string) bool {
	for key, value := range s {
		if strings.HasSuffix(key, "registry") && strings.HasPrefix(value+"/", "http://"+host+"/") {
			return true
		}
	}
	return false
}
