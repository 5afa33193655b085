package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/doctor/semver"
)

// What a download accepts.
const (
	shortListing = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8"
	anyArchive   = "*/*"
)

// Registry fetches packages by name with the user's npm settings. It is safe for concurrent use.
type Registry struct{ settings func() (npmSettings, error) }

// NewRegistry reads nothing until a package is asked for.
func NewRegistry(options Options) *Registry {
	return &Registry{sync.OnceValues(func() (npmSettings, error) { return loadSettings(options) })}
}

// Package fetches name at a version, range or tag. It needs no Close.
// If there is no such package or version, the code is core.NotFound.
func (r *Registry) Package(ctx context.Context, name, wanted string) (*Package, error) {
	if !packageName().MatchString(name) {
		return nil, core.Errorf(core.NotFound, "%q is not a package's name", name)
	}
	return inTime(ctx, name+"@"+wanted, func(ctx context.Context) (*Package, error) { return r.fetch(ctx, name, wanted) })
}

// A listing is a registry's account of one package.
type listing struct {
	Tags     map[string]string `json:"dist-tags"`
	Versions map[string]struct {
		Dist archive `json:"dist"`
	} `json:"versions"`
}

type archive struct {
	URL       string `json:"tarball"`
	Integrity string `json:"integrity"`
	SHA1      string `json:"shasum"`
}

func (r *Registry) fetch(ctx context.Context, name, wanted string) (*Package, error) {
	settings, err := r.settings()
	if err != nil {
		return nil, err
	}
	address := settings.packageURL(name)
	data, err := r.download(ctx, address, shortListing)
	if err != nil {
		return nil, err
	}
	var list listing
	if json.Unmarshal(data, &list, core.LenientJSON()) != nil {
		return nil, core.Errorf(core.Server, "%s did not answer with a list of versions", Redact(address)).WithHint("check `npm config get registry`")
	}
	chosen, ok := list.Versions[list.choose(cmp.Or(wanted, "latest"))]
	if !ok {
		return nil, core.Errorf(core.NotFound, "%s has no version or tag that matches %q", name, cmp.Or(wanted, "latest")).WithHint("see `npm view %s versions dist-tags`", name)
	}
	if data, err = r.download(ctx, chosen.Dist.URL, anyArchive); err != nil {
		return nil, err
	}
	if !chosen.Dist.matches(data) {
		return nil, core.Errorf(core.Rejected, "the archive of %s fails the registry's integrity check", name).WithHint("try again; if it still fails, do not install it")
	}
	return unpack(bytes.NewReader(data), KindRegistry)
}

// choose takes a tag's version, else the latest if the range admits it, else the highest that it admits.
func (l listing) choose(wanted string) string {
	return cmp.Or(l.Tags[wanted], highest([]string{l.Tags["latest"]}, wanted), highest(slices.Collect(maps.Keys(l.Versions)), wanted))
}

func highest(versions []string, versionRange string) (best string) {
	for _, version := range versions {
		if ok, _ := semver.Satisfies(versionRange, version, false); ok && semver.Compare(version, best) > 0 {
			best = version
		}
	}
	return best
}

// matches checks data against the strongest digest given. Like npm, it passes an archive that has none.
func (a archive) matches(data []byte) bool {
	for _, digest := range []struct {
		prefix string
		new    func() hash.Hash
	}{{"sha512-", sha512.New}, {"sha384-", sha512.New384}, {"sha256-", sha256.New}, {"sha1-", sha1.New}} {
		if strings.Contains(a.Integrity, digest.prefix) {
			sum := digest.new()
			sum.Write(data)
			return slices.Contains(strings.Fields(a.Integrity), digest.prefix+base64.StdEncoding.EncodeToString(sum.Sum(nil)))
		}
	}
	sum := sha1.Sum(data)
	return a.Integrity+a.SHA1 == "" || strings.EqualFold(a.SHA1, hex.EncodeToString(sum[:]))
}

// RoundTrip chooses credentials for each hop, so that a redirect carries none elsewhere.
func (s npmSettings) RoundTrip(request *http.Request) (*http.Response, error) {
	if header := s.authorization(request.URL); header != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", header)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (r *Registry) download(ctx context.Context, address, accept string) ([]byte, error) {
	settings, err := r.settings()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, unreachable(address, errors.New("it is not a URL"))
	}
	request.Header.Set("Accept", accept)
	if accept == anyArchive { // some servers call a .tgz gzip-encoded, and it would arrive expanded
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := (&http.Client{Transport: settings}).Do(request)
	if err != nil {
		return nil, unreachable(address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, badStatus(address, response.StatusCode)
	}
	if response.ContentLength > maxBytes {
		return nil, tooLarge()
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if err != nil {
		return nil, unreachable(address, err)
	}
	if len(data) > maxBytes {
		return nil, tooLarge()
	}
	return data, nil
}

func unreachable(address string, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return core.Errorf(core.Transport, "cannot reach %s: %w", Redact(address), err).WithHint("check the address, the connection and npm's registry setting")
}

func badStatus(address string, status int) error {
	code, hint := core.Server, "try again later"
	switch status {
	case http.StatusNotFound:
		code, hint = core.NotFound, "check the name; a private package needs its registry and token in ~/.npmrc"
	case http.StatusUnauthorized, http.StatusForbidden:
		code, hint = core.Auth, "put a token for this registry in ~/.npmrc, as `npm login` does"
	}
	return core.Errorf(code, "%s answered %d %s", Redact(address), status, http.StatusText(status)).WithHint("%s", hint)
}
