package needle

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// needle is a literal, found by scanning for its rarest bytes.
type needle struct {
	text         []byte
	fold         bool // ASCII letters match in either case, and text has them in lower case
	rarest, next int  // places in text
}

func newNeedle(text []byte, fold bool) needle {
	if fold {
		text = bytes.ToLower(text)
	}
	n := needle{text: text, fold: fold}
	for i, c := range text {
		if rarity(c) > rarity(text[n.rarest]) {
			n.rarest, n.next = i, n.rarest
		} else if n.next == n.rarest || rarity(c) > rarity(text[n.next]) {
			n.next = i
		}
	}
	return n
}

// rarity ranks a byte by how seldom source code holds it.
func rarity(c byte) int {
	const commonestFirst = " et\trnaiso0lc,du.p/f()m\"_=gh1:bvx2ySTAECIR{}3-P4NLO*6FD8Mkw5;[]UB97V'G!<>H&WX\\+zj|K%Yq#Z`Q$J@?^~"
	if rank := strings.IndexByte(commonestFirst, c); rank >= 0 {
		return rank
	}
	if c >= 0xC0 {
		return 0 // all the characters of a script start with the same few bytes
	}
	return len(commonestFirst)
}

const nowhere = math.MaxInt

// index returns the first place at or after from where n stands in data, or nowhere.
// A scan for one byte is the fastest until it stops too often. Then a pair of bytes does better.
func (n *needle) index(data []byte, from int) int {
	const bytesPerStop = 64 // a stop costs about as much as scanning this many for a pair
	start, last := from, len(data)-len(n.text)
	for stops := 0; from <= last; from, stops = from+1, stops+1 {
		if n.caseBit(n.rarest) != 0 || (stops-2)*bytesPerStop > from-start {
			return n.indexByPair(data, from)
		}
		skip := bytes.IndexByte(data[from+n.rarest:last+n.rarest+1], n.text[n.rarest])
		if skip < 0 {
			break
		}
		if from += skip; n.standsAt(data, from) {
			return from
		}
	}
	return nowhere
}

// indexByPair tries eight places at a time for the two rarest bytes.
func (n *needle) indexByPair(data []byte, from int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	want1, want2 := ones*uint64(n.text[n.rarest]), ones*uint64(n.text[n.next])
	case1, case2 := ones*n.caseBit(n.rarest), ones*n.caseBit(n.next)
	places := max(len(data)-len(n.text)+1, 0)
	if from >= places {
		return nowhere
	}
	first, second := data[n.rarest:][:places], data[n.next:][:places]
	for ; from+8 <= places; from += 8 {
		differ := (binary.LittleEndian.Uint64(first[from:from+8]) | case1 ^ want1) | (binary.LittleEndian.Uint64(second[from:from+8]) | case2 ^ want2)
		// This marks each zero byte, and at times the byte after one.
		for marks := (differ - ones) &^ differ & highBits; marks != 0; marks &= marks - 1 {
			if at := from + bits.TrailingZeros64(marks)/8; n.standsAt(data, at) {
				return at
			}
		}
	}
	for ; from < places; from++ {
		if n.standsAt(data, from) {
			return from
		}
	}
	return nowhere
}

// caseBit is the bit that may differ in the byte at a place in the text.
func (n *needle) caseBit(place int) uint64 {
	if c := n.text[place]; n.fold && 'a' <= c && c <= 'z' {
		return 'a' - 'A'
	}
	return 0
}

func (n *needle) standsAt(data []byte, at int) bool {
	found := data[at : at+len(n.text)]
	return bytes.Equal(found, n.text) || n.fold && bytes.EqualFold(found, n.text)
}
