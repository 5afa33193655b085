// Package usage says what was spent, from dsh's logs and from the ledger.
// Start with history.go, which reads them, and report.go, which groups and prices what was read.
package usage

import "time"

// Period is a run of calendar days in one time zone.
type Period struct {
	First, Last time.Time // both included, as midnights of UTC, where every day is equally long
	Zone        *time.Location
}

// Ending returns the period of so many days whose last is the day of at, in at's zone.
func Ending(at time.Time, days int) Period {
	p := Period{Zone: at.Location()}
	p.Last = p.dayOf(at)
	return p.Final(days)
}

// Final returns the period of so many days that ends when p does.
func (p Period) Final(days int) Period {
	p.First = p.Last.AddDate(0, 0, 1-days)
	return p
}

func (p Period) dayOf(at time.Time) time.Time {
	year, month, day := at.In(p.Zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func (p Period) has(day time.Time) bool { return !day.Before(p.First) && !day.After(p.Last) }

// around returns two instants between which p lies, in any zone.
func (p Period) around() (since, until time.Time) {
	return p.First.AddDate(0, 0, -1), p.Last.AddDate(0, 0, 2)
}
