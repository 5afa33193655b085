package exchange

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/cassette"
	"dshkit/core"
)

// Fault spoils one attempt at a step. The next attempt gets the recorded answer.
type Fault struct {
	Step int
	Kind FaultKind
}

// FaultKind says how an attempt fails.
type FaultKind string

// The kinds of fault.
const (
	RateLimit   FaultKind = "429"
	ServerError FaultKind = "500"
	Cut         FaultKind = "cut"   // the connection drops before the answer's end
	Stall       FaultKind = "stall" // the answer falls silent until the program gives up
)

// ParseFault reads STEP:429, STEP:500, STEP:cut or STEP:stall.
func ParseFault(text string) (Fault, error) {
	digits, kind, _ := strings.Cut(text, ":")
	step, err := strconv.Atoi(digits)
	if err != nil || step < 1 || !slices.Contains([]FaultKind{RateLimit, ServerError, Cut, Stall}, FaultKind(kind)) {
		return Fault{}, core.Errorf(core.Usage, "%q is not a fault", text).WithHint("write a step from 1 and one of 429, 500, cut and stall, like --fault 2:429")
	}
	return Fault{step, FaultKind(kind)}, nil
}

// checkFaults refuses a fault that could never fire, lest a test of retries pass without one.
func checkFaults(path string, faults []Fault) error {
	if len(faults) == 0 {
		return nil
	}
	steps := map[int]bool{}
	_, err := cassette.Scan(path, func(line cassette.Line) error {
		if line.Kind == cassette.KindHTTP {
			steps[int(gjson.GetBytes(line.Data, "step").Int())] = true
		}
		return nil
	})
	for _, fault := range faults {
		if err == nil && !steps[fault.Step] {
			err = core.Errorf(core.Usage, "there is no step %d to fail: %s holds %d HTTP exchanges", fault.Step, path, len(steps)).
				WithHint("`dshkit cassette show` lists the steps")
		}
	}
	return err
}

func (kind FaultKind) inflict(w http.ResponseWriter, r *http.Request, answer response) {
	const message = "this failure was asked for with --fault"
	switch kind {
	case RateLimit:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, message)
	case ServerError:
		refuse(w, http.StatusInternalServerError, message)
	}
	if len(answer.body) == 0 || kind == Stall && !answer.streamed {
		answer.status = 0 // a plain answer is late as a whole, and an empty one has no middle
	}
	switch kind {
	case Cut:
		answer.breakOff(w, func() {})
	case Stall:
		answer.breakOff(w, func() { <-r.Context().Done() })
	}
}
