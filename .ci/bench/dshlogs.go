package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
)

// rareText is in one tool result of every hundredth session.
const rareText = "deadline passed on port 8443"

// writeDshHome generates count logs that unpack to about total bytes. Three in four are v0, with
// chunk rows, and the rest v4. As in dsh's own, a header has a frame to itself and a step has three.
func (b *bench) writeDshHome(home string, count int, total float64) error {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	notes := b.notes(2000)
	var prose strings.Builder
	for _, path := range slices.Sorted(maps.Keys(notes)) {
		prose.WriteString(notes[path])
	}
	random, now := rand.New(rand.NewPCG(b.seed, 1)), time.Now()
	for i := range count {
		log := dshLog{encoder: encoder, random: random, prose: prose.String(), v4: i%4 == 3}
		log.time = now.Add(-time.Duration(2+random.IntN(600)) * time.Hour).UnixMilli()
		size := total / float64(count) * (0.1 + 1.8*random.Float64())
		path := log.write(i, int(size))
		if err := (files{path: string(log.frames)}).write(home); err != nil {
			return err
		}
	}
	return nil
}

type dshLog struct {
	encoder *zstd.Encoder
	random  *rand.Rand
	prose   string
	v4      bool

	batch     bytes.Buffer
	frames    []byte
	size      int
	seq, time int64
	place     string   // the turn and step, as JSON members
	stream    []string // of a v4 reply
}

func (l *dshLog) write(number, size int) (path string) {
	id, project, name, version := "session-"+l.id(), number%40, "session.jsonl.zstd", `0`
	if l.v4 {
		name, version = "session.v4.jsonl.zstd", `4,"isSeeded":false`
	}
	fmt.Fprintf(&l.batch, `{"type":"session","version":%s,"id":%q,"createdAt":%d,"cwd":"/srv/p%d","delegationDepth":0}`+"\n", version, id, l.time, project)
	l.flush()
	for turn := 1; l.size < size; turn++ {
		prompt := fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"source":{"kind":"user"},"role":"user","id":%q}`, l.text(200), l.id())
		l.event("agent/inbox/spliced", `{"target":"next-turn","start":0,"inserted":[%s]}`, prompt)
		l.event("turn/start", `{"turn":%d}`, turn)
		l.event("user/message", `%s,"surfaceOp":"append"`, prompt)
		if turn == 1 {
			l.event("session/title", `{"title":"Task %d","messageSeqs":[2],"source":{"kind":"fallback"}}`, number)
			l.event("request/header", `{"header":{"config":{%s},"tools":[{"name":"bash","description":%q}]},"reason":"initial"}`, loggedAuthor, l.text(30_000))
		}
		for step := 1; step <= 12 && l.size < size; step++ {
			l.place = fmt.Sprintf(`"turn":%d,"step":%d`, turn, step)
			l.step(number%100 == 0 && turn*step == 1)
		}
		l.event("turn/end", `{"turn":%d,"reason":{"kind":"completed"}}`, turn)
		l.flush()
	}
	return fmt.Sprintf("sessions/--srv-p%d--/%s/%s", project, id, name)
}

const loggedAuthor = `"provider":"deepseek-official","model":"deepseek-flash"`

func (l *dshLog) step(rare bool) {
	thought, text, arguments, callID := l.text(600), l.text(150), fmt.Sprintf(`{"command":%q}`, l.text(150)), "call_"+l.id()[:8]
	usage := fmt.Sprintf(`{"inputTokens":%d,"outputTokens":%d,"cacheReadTokens":%d,"reasoningTokens":9}`, l.random.IntN(3000), 10+l.random.IntN(500), l.random.IntN(90_000))
	blocks := []string{
		fmt.Sprintf(`{"type":"reasoning","text":%q}`, thought), fmt.Sprintf(`{"type":"text","text":%q}`, text),
		fmt.Sprintf(`{"type":"tool-call","id":%q,"name":"bash","arguments":%q}`, callID, arguments),
	}
	l.event("step/start", `{%s}`, l.place)
	l.flush()
	l.deltas(0, "reasoning", `"texts"`, thought)
	l.deltas(1, "text", `"texts"`, text)
	l.deltas(2, "tool-call", fmt.Sprintf(`"id":%q,"name":"bash","args"`, callID), arguments)
	for i, block := range blocks {
		l.chunk(`{"type":"block-end","index":%d,"block":%s}`, i, block)
	}
	l.chunk(`{"type":"usage","usage":%s}`, usage)
	l.chunk(`{"type":"finish","reason":{"kind":"tool-calls"}}`)
	if l.v4 {
		usage, l.stream = usage+`,"stream":[`+strings.Join(l.stream, ",")+"]", nil
	}
	l.event("assistant/message", `{%s,"message":{"role":"assistant","content":[%s],"source":{"kind":"model",%s},"id":%q},"usage":%s},"surfaceOp":"append"`,
		l.place, strings.Join(blocks, ","), loggedAuthor, l.id(), usage)
	l.event("tool/call", `{%s,"callId":%q,"name":"bash","arguments":%q}`, l.place, callID, arguments)
	l.flush()
	l.result(callID, rare)
	l.event("step/end", `{%s}`, l.place)
	l.flush()
}

func (l *dshLog) result(callID string, rare bool) {
	output := l.text(3000)
	if rare {
		output += rareText
	}
	body := fmt.Sprintf(`"toolCallId":%q,"content":[{"type":"text","text":%q}],"isError":false`, callID, output)
	if l.v4 {
		body += `,"role":"tool"`
	} else {
		body = `"content":[{"type":"tool-result",` + body + `}],"role":"user"`
	}
	l.event("tool/result", `{%s,"message":{"source":{"kind":"tool","callId":%q},%s,"id":%q}},"sourceEventSeqs":[%d],"surfaceOp":"append"`, l.place, callID, body, l.id(), l.seq-1)
}

// deltas streams a block in pieces the size of a token, packed into one row.
func (l *dshLog) deltas(index int, kind, key, text string) {
	l.chunk(`{"type":"block-start","index":%d,"blockType":%q}`, index, kind)
	var pieces, gaps []string
	for piece := range slices.Chunk([]byte(text), 5) {
		pieces, gaps = append(pieces, strconv.Quote(string(piece))), append(gaps, strconv.Itoa(l.random.IntN(30)))
	}
	run := fmt.Sprintf(`"index":%d,"dt":[%s],%s:[%s]`, index, strings.Join(gaps[1:], ","), key, strings.Join(pieces, ","))
	if l.v4 {
		l.stream = append(l.stream, fmt.Sprintf(`{"type":"%s-chunks","time0":%d,%s}`, kind, l.time, run))
		return
	}
	fmt.Fprintf(&l.batch, `{"type":"%s-chunks","seq0":%d,"time0":%d,"data":{%s,%s}}`+"\n", kind, l.seq, l.time, l.place, run)
	l.seq += int64(len(pieces))
}

func (l *dshLog) chunk(format string, args ...any) {
	if chunk := fmt.Sprintf(format, args...); l.v4 {
		l.stream = append(l.stream, fmt.Sprintf(`{"type":"chunk","time":%d,"chunk":%s}`, l.time, chunk))
	} else {
		l.event("assistant/chunk", `{%s,"chunk":%s}`, l.place, chunk)
	}
}

func (l *dshLog) event(eventType, data string, args ...any) {
	l.time += l.random.Int64N(400)
	fmt.Fprintf(&l.batch, `{"type":%q,"seq":%d,"time":%d,"data":%s}`+"\n", eventType, l.seq, l.time, fmt.Sprintf(data, args...))
	l.seq++
}

func (l *dshLog) flush() {
	l.frames, l.size = l.encoder.EncodeAll(l.batch.Bytes(), l.frames), l.size+l.batch.Len()
	l.batch.Reset()
}

// text is a stretch of prose, on average of the given length.
func (l *dshLog) text(length int) string {
	length = length/4 + l.random.IntN(length*3/2)
	start := l.random.IntN(len(l.prose) - length)
	return l.prose[start : start+length]
}

func (l *dshLog) id() string {
	return uuid.UUID(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, l.random.Uint64()), l.random.Uint64())).String()
}
