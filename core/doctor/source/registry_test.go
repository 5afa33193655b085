package source_test

import (
	"archive/tar"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/doctor/source"
)

// privateRegistry serves @s/a to the holder of a token, and redirects to another server for archives.
func privateRegistry(t *testing.T) (registry *httptest.Server, o source.Options) {
	release := func(version string) []byte { return archive(tar.Header{Name: "package/" + version}) }
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token left its registry")
		}
		_, _ = w.Write(release(strings.TrimSuffix(strings.Replace(path.Base(r.URL.Path), "0.1.0", "altered", 1), ".tgz")))
	}))
	registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, ".tgz"):
			http.Redirect(w, r, store.URL+r.URL.Path, http.StatusFound)
		case r.RequestURI == "/@s%2fa":
			var versions []string
			for _, v := range []string{"0.1.0", "1.0.0", "1.9.0", "1.10.0", "2.0.0-rc.1"} {
				sum := sha512.Sum512(release(v))
				versions = append(versions, fmt.Sprintf(`%q: {"dist": {"tarball": "http://%s/%[1]s.tgz", "integrity": "sha512-%[3]s"}}`, v, r.Host, base64.StdEncoding.EncodeToString(sum[:])))
			}
			fmt.Fprintf(w, `{"dist-tags": {"latest": "1.0.0", "next": "2.0.0-rc.1"}, "versions": {%s}}`, strings.Join(versions, ","))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(store.Close)
	t.Cleanup(registry.Close)
	o = user(t)
	write(t, o.Vars.Get("HOME"), ".npmrc", fmt.Sprintf("@s:registry=%s\n%s/:_authToken=${TOKEN}", registry.URL, strings.TrimPrefix(registry.URL, "http:")))
	o.Vars = o.Vars.With("TOKEN=s3cret")
	return registry, o
}

func TestRegistry(t *testing.T) {
	registry, o := privateRegistry(t)
	for wanted, version := range map[string]string{"": "1.0.0", "@^1": "1.0.0", "@^1.1": "1.10.0", "@1.9.0": "1.9.0", "@next": "2.0.0-rc.1"} {
		holds(t, fetch(t, "@s/a"+wanted, o).Files, version)
	}
	holds(t, fetch(t, registry.URL+"/3.0.0.tgz", o).Files, "3.0.0")
	fails(t, "@s/a@0.1.0", o, "integrity")
	fails(t, "@s/a@^2", o, `no version or tag that matches "^2"`)
	fails(t, "@s/b", o, "404")
	o.Vars = o.Vars.With("TOKEN=old-s3cret")
	fails(t, "@s/a", o, "401")
	registry.Close()
	fails(t, strings.Replace(registry.URL, "//", "//s3cret@", 1)+"/a.tgz?s3cret", o, "cannot reach")
}

func TestPackagesOnDemand(t *testing.T) {
	_, o := privateRegistry(t)
	registry := source.NewRegistry(o)
	if _, err := registry.Package(t.Context(), "@s/b", "1.9.0"); !core.HasCode(err, core.NotFound) {
		t.Error(err)
	}
	holds(t, must(registry.Package(t.Context(), "@s/a", "1.9.0")).Files, "1.9.0")
}

func TestSilentServerIsLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := source.Fetch(ctx, server.URL+"/a.tgz", user(t)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
