package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const exchangeBytes = 4096

// A load is a number of distinct requests, each of which gets a reply of exchangeBytes.
type load struct {
	name        string
	count, size int
}

// prose returns about size bytes of text that only the seed and n decide.
func (b *bench) prose(n, size int) string {
	words := strings.Fields("The test fails when the list has 3 items, so check each index in parse() and return an error. It reads line 42 of main.go")
	random := rand.New(rand.NewPCG(b.seed, uint64(n)))
	text := fmt.Appendf(nil, "#%d", n)
	for len(text) < size {
		text = append(append(text, ' '), words[random.IntN(len(words))]...)
	}
	return string(text)
}

func (b *bench) request(l load, n int) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + b.prose(n, l.size) + `"}]}`
}

func (b *bench) serveProse() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var n int
		_, _ = fmt.Sscanf(gjson.GetBytes(body, "messages.0.content").Str, "#%d", &n)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":1000,"completion_tokens":1000}}`, b.prose(-n, exchangeBytes))
	}))
}

// proxyExchanges replays many exchanges beside go-vcr, with long requests and with short ones.
func proxyExchanges(b *bench) (rows []row, err error) {
	for _, l := range []load{{"10,000 exchanges, 4 KB each way", 10_000, exchangeBytes}, {"10,000 exchanges, short requests", 10_000, 0}} {
		recorded, replayed, err := b.recordAndReplay(l, !b.noPeers)
		if err != nil {
			return nil, err
		}
		cpu := row{work: l.name + ", replay", measure: cpuTime, ours: replayed[0], others: replayed[1:]}
		if !b.noPeers {
			cpu.limit = 1.5 * replayed[1].cpu
		}
		rows = append(rows, cpu,
			row{work: cpu.work, measure: peakRSS, ours: replayed[0], others: replayed[1:], divisor: 10},
			row{work: l.name + ", record", measure: cpuTime, ours: recorded[0], others: recorded[1:]},
			row{work: l.name + ", record", measure: peakRSS, ours: recorded[0], others: recorded[1:]})
	}
	return rows, nil
}

// proxyGrowth shows what ten times the exchanges cost.
func proxyGrowth(b *bench) (rows []row, err error) {
	var recorded, replayed []sample
	for _, l := range []load{{"100,000", 100_000, exchangeBytes}, {"10,000", 10_000, exchangeBytes}} {
		first, again, err := b.recordAndReplay(l, false)
		if err != nil {
			return nil, err
		}
		recorded, replayed = append(recorded, sample{l.name, first[0].outcome}), append(replayed, sample{l.name, again[0].outcome})
	}
	return slices.Concat(usageRows("100,000 exchanges, replay", replayed, 0, 0), usageRows("100,000 exchanges, record", recorded, 0, 0)), nil
}

// recordAndReplay gives dshkit's samples, and then go-vcr's if it is wanted.
func (b *bench) recordAndReplay(l load, withPeer bool) (recorded, replayed []sample, err error) {
	server := b.serveProse()
	defer server.Close()
	tools := []func(l load, mode, url string) (sample, error){b.throughProxy}
	if withPeer {
		if err := b.prepareGoVCR(l); err != nil {
			return nil, nil, err
		}
		tools = append(tools, b.throughGoVCR)
	}
	for _, tool := range tools {
		got, err := tool(l, "record", server.URL)
		if err != nil {
			return nil, nil, err
		}
		recorded = append(recorded, got)
	}
	server.Close()
	replayed, usages := slices.Clone(recorded), make([][]usage, len(tools))
	for range b.runs {
		for i, tool := range tools {
			got, err := tool(l, "replay", server.URL)
			if err != nil {
				return nil, nil, err
			}
			usages[i] = append(usages[i], got.usage)
			replayed[i].usage = medians(usages[i])
		}
	}
	return recorded, replayed, nil
}

func (b *bench) metered(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, b.path("bin", "meter"), append([]string{b.path("usage")}, args...)...)
	cmd.Dir, cmd.Stderr = b.scratch, &bytes.Buffer{}
	return cmd
}

func (b *bench) sampleOf(name string, cmd *exec.Cmd, err error) (sample, error) {
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", name, err, cmd.Stderr)
	}
	used, err := readUsage(b.path("usage"))
	return sample{name, outcome{usage: used}}, err
}

// throughProxy sends the requests from this process, so that only the proxy is measured.
// The program under it tells the address and waits.
func (b *bench) throughProxy(l load, mode, url string) (sample, error) {
	cmd := b.metered(b.binary, "cassette", mode, b.path("proxy.jsonl"), "--", "sh", "-c", `echo "$DEEPSEEK_BASE_URL"; read -r done`)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.path("home"), "DEEPSEEK_API_KEY=mock-key", "DEEPSEEK_BASE_URL=" + url}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return sample{}, err
	}
	proxy, err := bufio.NewReader(out).ReadString('\n')
	for n := 0; n < l.count && err == nil; n++ {
		err = b.exchange(strings.TrimSpace(proxy), l, n)
	}
	_, _ = io.WriteString(in, "\n") // if it has gone, Wait says why
	return b.sampleOf("dshkit", cmd, errors.Join(err, cmd.Wait()))
}

func (b *bench) exchange(url string, l load, n int) error {
	answer, err := http.Post(url+"/chat/completions", "application/json", strings.NewReader(b.request(l, n)))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err == nil && gjson.GetBytes(body, "choices.0.message.content").Str != b.prose(-n, exchangeBytes) {
		err = fmt.Errorf("request %d got the wrong answer: %s", n, tail(body))
	}
	return err
}

func (b *bench) prepareGoVCR(l load) error {
	var requests bytes.Buffer
	for n := range l.count {
		fmt.Fprintln(&requests, b.request(l, n))
	}
	return errors.Join(b.buildModule("govcr"), os.WriteFile(b.path("requests"), requests.Bytes(), 0o600))
}

func (b *bench) throughGoVCR(_ load, mode, url string) (sample, error) {
	cmd := b.metered(b.path("bin", "govcr"), mode, b.path("vcr"), url+"/chat/completions", b.path("requests"))
	cmd.Env = []string{}
	return b.sampleOf("go-vcr", cmd, cmd.Run())
}

// proxyOfDsh records 200 steps of the real dsh.
func proxyOfDsh(b *bench) ([]row, error) {
	if b.noPeers {
		return nil, nil
	}
	file, recording := b.path("dsh.jsonl"), dsh
	recording.launch = func(b *bench, home, url string) (launch, error) {
		how, err := launchDsh(b, home, url)
		how.args = append([]string{b.binary, "cassette", "record", file, "--"}, how.args...)
		return how, err
	}
	recorded, err := b.try(b.readsJob(recording, 200))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	size := measure{"size", func(s sample) float64 { return float64(s.bytes) }, formatSize}
	stored := sample{outcome: outcome{traffic: traffic{bytes: int(info.Size())}}}
	return []row{{work: "Cassette of 200 dsh steps", measure: size, ours: stored, others: []sample{{"whole requests", recorded}}, divisor: 30}}, nil
}
