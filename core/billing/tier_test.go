package billing

import (
	"testing"
	"time"
)

func TestTheTierAndItsNextChange(t *testing.T) {
	for _, c := range []struct {
		at    string
		peak  bool
		until string
	}{
		{"2027-01-04T01:00:00Z", true, "2027-01-04T04:00:00Z"},
		{"2027-01-04T04:00:00Z", false, "2027-01-04T06:00:00Z"},
		{"2027-01-04T09:29:59+05:30", true, "2027-01-04T09:30:00+05:30"},
		{"2026-12-31T10:00:00Z", false, "2027-01-04T01:00:00Z"},
		{"2027-02-04T10:00:00Z", false, "2027-02-15T01:00:00Z"},
	} {
		at, _ := time.Parse(time.RFC3339, c.at)
		if tier := new(Prices).Tier(at); tier.Peak != c.peak || tier.Until.Format(time.RFC3339) != c.until {
			t.Errorf("at %s: peak %t until %s, want %t until %s", c.at, tier.Peak, tier.Until, c.peak, c.until)
		}
	}
	if tier := (&Prices{&table{}}).Tier(time.Now()); tier != (Tier{}) {
		t.Errorf("with no peak hours: %+v", tier)
	}
}
