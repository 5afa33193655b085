package doctor

import "slices"

// Status is the outcome of a check. A verdict is never Skip.
type Status string

// The statuses, mildest first.
const (
	OK     Status = "ok"
	Skip   Status = "skip"   // it applies, but could not be checked
	Warn   Status = "warn"   // a person should look
	Danger Status = "danger" // it will not install, load or work on this host
)

func (s Status) rank() int { return slices.Index([]Status{OK, Skip, Warn, Danger}, s) }

func worse(a, b Status) Status {
	if b.rank() > a.rank() {
		return b
	}
	return a
}

// Report is all that was found about some plugins on one host.
type Report struct {
	Verdict Status   `json:"verdict"`
	Host    HostInfo `json:"host"`
	Profile *Result  `json:"profile,omitzero"` // what only shows when a profile's plugins are taken together
	Plugins []Result `json:"plugins"`
}

// HostInfo says which dsh the verdict is for. Both fields are nil if none is known.
type HostInfo struct {
	Version *string `json:"version"`
	Source  *string `json:"source"`
}

// Result is what was found about one plugin, or about a profile as a whole.
type Result struct {
	Target  string  `json:"target"`
	Name    string  `json:"name"`
	Version string  `json:"version"`
	Verdict Status  `json:"verdict"`
	Checks  []Check `json:"checks"`
	Dir     string  `json:"-"` // the folder that holds the findings' files, if it outlasts the check
}

// Check is the outcome of one check. Its message and fix are those of its first finding.
type Check struct {
	ID       string    `json:"id"`
	Status   Status    `json:"status"`
	Message  string    `json:"message"`
	Fix      string    `json:"fix"`
	Findings []Finding `json:"findings"` // worst first
}

// Finding is one thing that is wrong, or that could not be checked.
type Finding struct {
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	File    string `json:"file,omitzero"` // from the package's root, with forward slashes
	Line    int    `json:"line,omitzero"`
}

// Advice reports whether the check leaves the verdict alone.
func (c Check) Advice() bool { return c.ID == "health" }

// newCheck sums up findings. With none, the check is OK.
func newCheck(id string, findings []Finding) Check {
	var distinct []Finding
	seen := map[Finding]bool{}
	for _, finding := range findings {
		if !seen[finding] {
			seen[finding], distinct = true, append(distinct, finding)
		}
	}
	if len(distinct) == 0 {
		return Check{ID: id, Status: OK}
	}
	slices.SortStableFunc(distinct, func(a, b Finding) int { return b.Status.rank() - a.Status.rank() })
	first := distinct[0]
	return Check{ID: id, Status: first.Status, Message: first.Message, Fix: first.Fix, Findings: distinct}
}

// verdictOf never takes what could not be checked for a pass.
func verdictOf(checks []Check) Status {
	verdict := OK
	for _, check := range checks {
		if !check.Advice() {
			verdict = worse(verdict, check.Status)
		}
	}
	if verdict == Skip {
		return Warn
	}
	return verdict
}
