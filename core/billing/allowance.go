package billing

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/tree"
)

// An account follows what one project pays in the ledger, whichever run pays it.
type account struct {
	read     map[string]int64 // bytes, by file
	ours     map[string]bool  // by the folder that a run was in
	project  string
	payments []charged
}

type charged struct {
	at    time.Time
	model string
	cost  tally
}

// withinAllowance reads what was paid since it last looked, so it also counts the runs beside this one.
func (b *Budget) withinAllowance(dir string, now time.Time) error {
	allowance := b.config.Allowance
	if allowance == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	project, since := tree.ProjectRoot(dir), now.Add(-allowance.Period)
	if b.accounts[project] == nil {
		b.accounts[project] = &account{project: project, read: map[string]int64{}, ours: map[string]bool{}}
	}
	account := b.accounts[project]
	err := account.catchUp(b.ledger, since, now, func(paid Payment) {
		cost := tally{Money: core.Money{Currency: allowance.Limit.Currency}}
		cost.add(b.config.Prices, paid)
		account.payments = append(account.payments, charged{paid.Time, paid.Model, cost})
	})
	if err != nil {
		return core.Errorf(core.IO, "the budget cannot be kept: %w", err).WithHint("make the ledger readable")
	}
	account.payments = slices.DeleteFunc(account.payments, func(paid charged) bool { return !paid.at.After(since) })
	return account.within(allowance.Limit, since)
}

func (a *account) within(limit core.Money, since time.Time) error {
	spent := core.Money{Currency: limit.Currency}
	for _, paid := range a.payments {
		if paid.cost.unknown {
			return core.Errorf(core.MaxCost, "the budget of %s cannot be kept: the cost of a request to %q at %s is unknown", limit, paid.model, paid.at.Format(time.RFC3339)).
				WithHint("give the model a price (docs/costs.md), or give --budget a time that leaves the request out")
		}
		spent.Amount = spent.Amount.Add(paid.cost.Amount)
	}
	if spent.Amount.LessThan(limit.Amount) {
		return nil
	}
	return core.Errorf(core.MaxCost, "the budget of %s is reached: this project has spent %s since %s", limit, spent, since.Format(time.RFC3339)).
		WithHint("wait, or raise --budget; `dshkit usage --by session` shows where it went")
}

func (a *account) catchUp(l ledger, since, now time.Time, each func(Payment)) error {
	year, month, _ := since.UTC().Date()
	for start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC); !start.After(now); start = start.AddDate(0, 1, 0) {
		if err := a.readOn(filepath.Join(l.dir, start.Format(monthFile)), each); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// readOn passes over a damaged line, but comes back to an open last one: another run may be writing it.
func (a *account) readOn(path string, each func(Payment)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(a.read[path], io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		var paid Payment
		whole := json.Unmarshal(unpadded(line), &paid, core.LenientJSON()) == nil
		if whole && paid.valid() && a.owns(paid.Project) {
			each(paid)
		}
		if whole || err == nil {
			a.read[path] += int64(len(line))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (a *account) owns(dir string) bool {
	ours, known := a.ours[dir]
	if !known {
		ours = dir != "" && tree.ProjectRoot(dir) == a.project
		a.ours[dir] = ours
	}
	return ours
}
