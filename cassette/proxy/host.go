// Package proxy records and replays any program. It runs the program beside a
// loopback server that stands in for the model, and that the dshkit commands
// which the program starts join. Start at Record and Replay.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/proc"
)

const (
	jointPrefix = "/.dshkit/"
	runsTrack   = "runs"
	// MCPTrack is where `cassette mcp` joins.
	MCPTrack = "mcp"

	// shutdownGrace is how long the requests that are under way get once the program has ended.
	shutdownGrace = 2 * time.Second
)

// host is the loopback server of one program.
type host struct {
	joint            Joint
	model, mcp, runs http.Handler

	secret   string
	underWay sync.RWMutex
}

// run serves for as long as command runs. When it returns no handler is at work.
func (h *host) run(ctx context.Context, command proc.Command) (proc.Exit, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return proc.Exit{}, core.Errorf(core.IO, "cannot listen on the loopback address: %w", err)
	}
	h.secret = "/" + strings.ToLower(rand.Text())
	server := &http.Server{Handler: h, ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(listener) //nolint:errcheck // it ends when the server is closed
	defer func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
		h.underWay.Lock() // and never unlocked, so that no later request is served
	}()

	command.Env = h.programVars(command.Env, "http://"+listener.Addr().String()+h.secret)
	exit, err := proc.Run(ctx, command)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.As(err, new(*exec.Error)) {
		return exit, core.Errorf(core.NotFound, "cannot start the program: %w", err).WithHint("name it after --, as in: -- sh script.sh")
	}
	return exit, err
}

// programVars returns the program's environment, in which every way to the model leads to url.
func (h *host) programVars(vars core.Vars, url string) core.Vars {
	vars = vars.With("DEEPSEEK_BASE_URL="+url, jointVariable+"="+url)
	if h.joint.Replaying || vars.Get("DEEPSEEK_SEARCH_BASE_URL") == "" {
		vars = vars.With("DEEPSEEK_SEARCH_BASE_URL=" + url + "/anthropic/v1")
	}
	if h.joint.Replaying {
		vars = vars.With(core.KeyVariable + "=dshkit-replay-needs-no-key")
	}
	// An HTTP proxy could not reach the server, and would learn its secret.
	direct := cmp.Or(vars.Get("no_proxy"), vars.Get("NO_PROXY"))
	if direct != "*" {
		direct = strings.TrimPrefix(direct+",127.0.0.1", ",")
	}
	return vars.With("no_proxy="+direct, "NO_PROXY="+direct)
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	given := r.URL.Path[:min(len(r.URL.Path), len(h.secret))]
	if subtle.ConstantTimeCompare([]byte(given), []byte(h.secret)) != 1 || !h.underWay.TryRLock() {
		http.NotFound(w, r)
		return
	}
	defer h.underWay.RUnlock()

	prefix, handler := h.secret, h.model
	if rest, joins := strings.CutPrefix(r.URL.Path, h.secret+jointPrefix); joins {
		switch track, _, _ := strings.Cut(rest, "/"); track {
		case MCPTrack:
			prefix, handler = prefix+jointPrefix+track, h.mcp
		case runsTrack:
			prefix, handler = prefix+jointPrefix+track, h.runs
		default:
			_ = json.MarshalWrite(w, h.joint, core.LenientJSON())
			return
		}
	}
	http.StripPrefix(prefix, handler).ServeHTTP(w, r)
}
