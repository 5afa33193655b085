//go:build unix

package sandbox

import (
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// withToolchain runs a test with real programs, on the Landlock paths and under bubblewrap.
func withToolchain(t *testing.T, program string, test func(*fixture)) {
	if _, err := exec.LookPath(program); err != nil || testing.Short() {
		t.Skipf("slow, and needs %s", program)
	}
	onEveryMachine(t, test)
}

func TestGoWithAColdCacheAndTheUsersModules(t *testing.T) {
	var turn sync.Mutex
	cache := t.TempDir() // cold for whichever machine comes first
	withToolchain(t, "go", func(f *fixture) {
		turn.Lock()
		defer turn.Unlock()
		f.Cache = cache
		f.Vars = f.Vars.With("GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
		f.user(`mkdir -p lib/example.com/lib@v1.0.0 home/go/pkg/mod/cache/download/example.com/lib/@v
			cd lib/example.com/lib@v1.0.0; echo 'module example.com/lib' >go.mod; echo 'package lib; const N = 1' >lib.go
			cp go.mod "$HOME/go/pkg/mod/cache/download/example.com/lib/@v/v1.0.0.mod"
			cd "$ROOT/work"; printf 'module app\ngo 1.21\nrequire example.com/lib v1.0.0\n' >go.mod
			echo 'package app; import ("testing"; "example.com/lib"); func TestN(t *testing.T) { t.TempDir(); t.Log(lib.N) }' >a_test.go`)
		file, err := os.Create(filepath.Join(f.root, "home/go/pkg/mod/cache/download/example.com/lib/@v/v1.0.0.zip"))
		if err != nil {
			f.Fatal(err)
		}
		defer file.Close()
		archive := zip.NewWriter(file)
		for _, name := range []string{"example.com/lib@v1.0.0/go.mod", "example.com/lib@v1.0.0/lib.go"} {
			entry, _ := archive.Create(name)
			_, _ = entry.Write([]byte(readText(filepath.Join(f.root, "lib", name))))
		}
		if err := archive.Close(); err != nil {
			f.Fatal(err)
		}
		f.works("go test -count=1 -mod=mod -vet=off -gcflags='all=-N -l' .")
	})
}

func TestNpm(t *testing.T) {
	withToolchain(t, "npm", func(f *fixture) {
		registry := httptest.NewServer(http.NotFoundHandler())
		defer registry.Close()
		f.Vars = f.Vars.With("npm_config_registry="+registry.URL, "npm_config_audit=false")
		f.user(`mkdir package; echo '{"name":"lib","version":"1.0.0"}' >package/package.json; echo 'exports.n = 1' >package/index.js
			tar czf work/lib.tgz package; echo '{"scripts":{"test":"node -r lib -e 0"}}' >work/package.json`)
		f.works("npm install ./lib.tgz; npm test")
	})
}

func TestCargoWithDependencies(t *testing.T) {
	withToolchain(t, "cargo", func(f *fixture) {
		if home, err := os.UserHomeDir(); err == nil {
			f.Vars = f.Vars.With("RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
		}
		registry := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(f.root, "registry"))))
		defer registry.Close()
		for _, name := range []string{"held", "anew"} {
			f.user(fmt.Sprintf(`mkdir -p %[1]s-1.0.0/src registry/%[2]s; touch %[1]s-1.0.0/src/lib.rs
				printf '[package]\nname="%[1]s"\nversion="1.0.0"\n' >%[1]s-1.0.0/Cargo.toml; tar czf registry/%[1]s.crate %[1]s-1.0.0`, name, name[:2]+"/"+name[2:]))
			sum := sha256.Sum256([]byte(readText(filepath.Join(f.root, "registry", name+".crate"))))
			f.user(fmt.Sprintf(`echo '{"name":"%[1]s","vers":"1.0.0","deps":[],"features":{},"cksum":"%[2]x"}' >registry/%[3]s/%[1]s`, name, sum, name[:2]+"/"+name[2:]))
		}
		f.user(fmt.Sprintf(`echo '{"dl":"%[1]s/{crate}.crate"}' >registry/config.json; mkdir -p home/.cargo work/src
			printf '[source.crates-io]\nreplace-with="own"\n[source.own]\nregistry="sparse+%[1]s/"\n' >home/.cargo/config.toml
			cd work; printf '[package]\nname="app"\nversion="1.0.0"\nedition="2021"\n[dependencies]\nheld="1"\n' >Cargo.toml
			echo '#[test] fn links() { use held as _; }' >src/lib.rs; cargo fetch`, registry.URL))
		f.works(`cargo test --offline --lib; echo 'anew="1"' >>Cargo.toml; cargo test --lib`)
	})
}

func TestPythonMultiprocessingAndTerminals(t *testing.T) {
	withToolchain(t, "python3", func(f *fixture) {
		python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
		if err != nil {
			f.Skip(err)
		}
		f.Vars = f.Vars.With("PYTHON=" + string(python))
		f.works(`"$PYTHON" -c '
import multiprocessing, os, pty
with multiprocessing.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
main, side = pty.openpty()
os.write(os.open(os.ttyname(side), os.O_WRONLY), b"hi")
assert os.read(main, 2) == b"hi"'`)
	})
}
