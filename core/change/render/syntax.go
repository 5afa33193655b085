package render

import "strings"

// A mark says how one byte is shown: a kind of token, perhaps with emphasis.
type mark uint8

const (
	plain mark = iota
	comment
	quoted
	constant
	keyword
	name // of a function, a key or a tag
	tokenKinds

	emphasis mark = 1 << 3
)

// A language is as much of a grammar as it takes to colour comments, strings and words.
type language struct {
	regions  []region
	keywords string // separated by spaces
	anyCase  bool   // of keywords
	numbers  bool
	inWords  string // punctuation that words may hold
	// A word is a name if it stands right before one of namedBy, or right after one of namedAfter.
	namedBy, namedAfter string
}

// A region is a comment or a string. The first one that fits wins.
type region struct {
	open, close string // with no close, it ends with its line
	mark        mark
	rules       regionRules
}

type regionRules uint8

const (
	escapes   regionRules = 1 << iota // a backslash hides the next byte
	multiline                         // else it is no region unless its line closes it
	apart                             // it opens only outside a word, unlike the # of $# or the ' of it's
	oneRune                           // it holds one character, unlike Rust's 'a
	lineStart                         // it opens only in the first column
)

// A highlighter colours a text in one pass, so no input can make it slow.
type highlighter struct {
	*language
	words               [256][]markedWord // by first byte, which is quicker than hashing each word of a file
	lengths             [256]uint64       // of those words, as bits: it spares most look-ups
	opens, word, naming [256]bool
}

type markedWord struct {
	text string
	mark mark
}

func (h *highlighter) learn(words string, m mark) {
	for word := range strings.FieldsSeq(words) {
		h.words[word[0]] = append(h.words[word[0]], markedWord{word, m})
		h.lengths[word[0]] |= 1 << len(word)
	}
}

func newHighlighter(l *language) *highlighter {
	h := &highlighter{language: l}
	if l.numbers {
		h.learn("true false null nil undefined True False None NULL nullptr", constant)
	}
	h.learn(l.keywords, keyword)
	for _, r := range l.regions {
		h.opens[r.open[0]] = true
	}
	for _, b := range []byte(l.namedBy) {
		h.naming[b] = true
	}
	for b := range h.word {
		h.word[b] = isWordByte(byte(b)) || b >= 0x80 || strings.IndexByte(l.inWords, byte(b)) >= 0
	}
	return h
}

func isWordByte(b byte) bool { return b == '_' || isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// A regionScanner finds the comments and strings of a whole file, as far as it is asked about.
type regionScanner struct {
	*highlighter
	text          string
	unclosedUntil []int // by region
	found         extent
	mark          mark // of found
}

func (h *highlighter) scan(text string) *regionScanner {
	return &regionScanner{highlighter: h, text: text, unclosedUntil: make([]int, len(h.regions))}
}

// markLine fills the marks of the line that starts at from. Lines must be asked for in order.
func (s *regionScanner) markLine(from int, marks []mark) {
	end := from + len(marks)
	for s.found.from < end {
		if s.found.to > from {
			setAll(marks[max(s.found.from, from)-from:min(s.found.to, end)-from], s.mark)
		}
		if s.found.to > end {
			break
		}
		s.next()
	}
	s.markWords(s.text[from:end], marks)
}

// next finds an empty region at the end of the text if there is no other.
func (s *regionScanner) next() {
	text, opens, at := s.text, &s.opens, s.found.to
	for at < len(text) && !opens[text[at]] {
		at++
	}
	if s.found = (extent{at, at}); at < len(text) {
		s.found.to, s.mark = s.regionAt(text, at, s.unclosedUntil)
	}
}

// markWords marks the words between the regions of one line.
func (h *highlighter) markWords(line string, marks []mark) {
	for at := 0; at < len(line); at++ {
		if h.word[line[at]] && marks[at] == plain {
			end, m := h.wordAt(line, at)
			if m != plain {
				setAll(marks[at:end], m)
			}
			at = end - 1
		}
	}
}

func setAll(marks []mark, m mark) {
	for i := range marks {
		marks[i] = m
	}
}

// regionAt notes how far it searched in vain, so that a line of open quotes is searched once.
func (h *highlighter) regionAt(text string, at int, unclosedUntil []int) (int, mark) {
	for i, r := range h.regions {
		switch {
		case !strings.HasPrefix(text[at:], r.open), at < unclosedUntil[i]:
			continue
		case at > 0 && r.rules&lineStart != 0 && text[at-1] != '\n':
			continue
		case at > 0 && r.rules&apart != 0 && (h.word[text[at-1]] || strings.IndexByte(`${/\`, text[at-1]) >= 0):
			continue
		}
		switch end, closed := r.end(text, at+len(r.open)); {
		case !closed:
			unclosedUntil[i] = end
		case r.mark == quoted && h.namedBy != "(" && h.isName(text, at, end):
			return end, name
		default:
			return end, r.mark
		}
	}
	return at + 1, plain
}

func (r region) end(text string, from int) (end int, closed bool) {
	for at := from; at < len(text); at++ {
		switch b := text[at]; {
		case b == '\\' && r.rules&escapes != 0:
			at++
		case r.close != "" && b == r.close[0] && strings.HasPrefix(text[at:], r.close):
			return at + len(r.close), true
		case b == '\n' && r.rules&multiline == 0:
			return at, r.close == ""
		case r.rules&oneRune != 0 && at > from && b < 0x80 && text[from] != '\\':
			return at, false
		}
	}
	return len(text), r.close == "" || r.rules&multiline != 0
}

func (h *highlighter) wordAt(text string, at int) (int, mark) {
	number, end := h.numbers && isDigit(text[at]), at+1
	for end < len(text) && (h.word[text[end]] || number && text[end] == '.') {
		end++
	}
	word := text[at:end]
	if h.anyCase {
		word = strings.ToLower(word)
	}
	if number {
		return end, constant
	}
	if h.lengths[word[0]]>>len(word)&1 != 0 && (at == 0 || text[at-1] != '.') {
		for _, known := range h.words[word[0]] {
			if known.text == word {
				return end, known.mark
			}
		}
	}
	if h.isName(text, at, end) {
		return end, name
	}
	return end, plain
}

func (h *highlighter) isName(text string, at, end int) bool {
	if h.namedBy == "=" && strings.HasPrefix(text[end:], " =") {
		return true
	}
	return end < len(text) && h.naming[text[end]] && !strings.HasPrefix(text[end:], "://") ||
		at > 0 && h.namedAfter != "" && strings.IndexByte(h.namedAfter, text[at-1]) >= 0
}
