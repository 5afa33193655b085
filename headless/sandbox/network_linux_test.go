package sandbox

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"dshkit/core"
)

func TestNoNetwork(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			f.Fatal(err)
		}
		defer server.Close()
		connect := fmt.Sprintf("LC_ALL=C; exec 3<>/dev/tcp/127.0.0.1/%d", server.Addr().(*net.TCPAddr).Port)
		f.works(connect)

		f.NoNetwork = true
		for _, f.Mode = range []core.Permission{core.WorkspaceWrite, core.FullAccess} {
			for _, filtered := range []bool{false, true} {
				f.close()
				f.sandbox = nil
				if backend, _ := f.box().backend(); filtered && backend != Bubblewrap {
					f.sandbox.network = func() (network, error) { return noSockets, nil }
				}
				// Refused, and not unreachable, shows that the command has a loopback of its own.
				way, _ := f.sandbox.network()
				want := map[network]string{ownLoopback: "refused", noSockets: "unreachable"}[way]
				if output, exit, _ := f.agent(connect); exit.Code == 0 || !strings.Contains(output, want) {
					f.Errorf("%s, way %d: status %d, want %q in %q", f.Mode, way, exit.Code, want, output)
				}
				f.works("echo text > file")
			}
		}
	})
}
