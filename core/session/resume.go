package session

import (
	"cmp"
	"path/filepath"
	"slices"

	"dshkit/core"
	"dshkit/core/llm"
)

// unknownAuthor fills in for a provider or model, which v4 does not allow to be empty.
const unknownAuthor = "unknown"

type copiedData struct {
	SessionID string `json:"sessionId"`
}

// resume continues the log at path: in place if it is ours, else in a copy.
func (o Options) resume(path, root string) (session *openSession, err error) {
	header, folder := headerOf(path), filepath.Dir(path)
	ours := header.Generation == Generation && header.Cwd != "" && filepath.Base(path) == logName &&
		sameFolder(folder, sessionFolder(o.Homes.Own, header))

	// The lock comes before the reading, so that nothing is appended in between.
	log := &logFile{path: path}
	if ours {
		log.lock, err = lockSession(folder)
	} else {
		err = checkIdle(folder)
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if session == nil || session.log != log {
			log.close()
		}
	}()

	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if cwd := r.Header.Cwd; cwd != "" && !sameFolder(cwd, root) {
		return nil, core.Errorf(core.Usage, "session %s ran in %s, not in %s", r.Header.ID, cwd, root).
			WithHint("continue it where it ran, with -C %q", cwd)
	}
	past, err := readConversation(r)
	if err != nil {
		return nil, err
	}
	if ours && appendable(r, past) {
		return reopen(log, r, past)
	}
	return o.copyOf(r.Header.ID, past, root)
}

// appendable reports whether rows added to the log would leave it valid.
func appendable(r *Reader, past *conversation) bool {
	framed := r.frames != nil && r.frames.offset > 0 && !r.unfinished
	return framed && !r.unnumbered && (past.head != nil || len(past.surface) == 0)
}

// reopen prepares to mend what a crash left open. The file changes only when a turn is written to it.
func reopen(log *logFile, r *Reader, past *conversation) (*openSession, error) {
	if err := log.open(r.frames.offset); err != nil {
		return nil, cannotWrite(filepath.Dir(log.path), err)
	}
	log.torn = len(r.Problems) > 0
	history := messagesOf(past.history())

	w := &writer{state: past.state, surface: past.surface}
	w.time = cmp.Or(w.time, r.Header.CreatedAt)
	w.pending.Write(r.frames.salvaged)
	w.endTurn(Reason{Kind: endInterrupted})
	add(w, typeEndSeed, endSeedData{})
	return &openSession{id: r.Header.ID, log: log, writer: w, history: history}, nil
}

// copyOf starts a session that inherits the history of past, in the same turns, less
// its system prompt and its usage. The header names no parent, or dsh would not adopt the copy.
func (o Options) copyOf(id string, past *conversation, root string) (*openSession, error) {
	history := slices.DeleteFunc(past.history(), func(n node) bool { return n.Role == llm.System })

	w := &writer{}
	w.time = o.Now().UnixMilli()
	rest := history
	for w.Turn < past.Turn || len(rest) > 0 {
		w.beginTurn()
		count := 0
		for count < len(rest) && (rest[count].turn <= w.Turn || rest[count].Role == llm.Tool) {
			count++
		}
		w.copySteps(rest[:count])
		rest = rest[count:]
		reason := Reason{Kind: endInterrupted}
		if past.completed[w.Turn] {
			reason.Kind = endCompleted
		}
		w.endTurn(reason)
	}
	add(w, typeEndSeed, endSeedData{Inherited: true})
	put(w, row[copiedData]{Type: typeCopied, Data: copiedData{SessionID: id}, Ignorable: true})

	session, err := o.create(root, w)
	if err != nil {
		return nil, err
	}
	session.history = messagesOf(history)
	if err := saveImages(session.log.path, session.history...); err != nil {
		session.log.discard()
		return nil, cannotWrite(o.Homes.Own, err)
	}
	return session, nil
}

// copySteps writes the messages of one turn, with a step for each reply.
func (w *writer) copySteps(nodes []node) {
	replied := false
	for _, n := range nodes {
		if n.Role == llm.Tool {
			w.result(encodeMessage(n.Message), nil, nil)
			continue
		}
		if replied || !w.stepOpen {
			w.beginStep()
		}
		if replied = n.Role == llm.Assistant; !replied {
			w.user(n.Message)
			continue
		}
		w.reply(llm.Reply{Message: n.Message}, author{cmp.Or(n.by.Provider, unknownAuthor), cmp.Or(n.by.Model, unknownAuthor)})
		for _, call := range n.Calls {
			w.call(call)
		}
	}
}
