package commands

import (
	"cmp"
	"strconv"
	"time"
	_ "time/tzdata" // for TZ on systems that have no zone files
)

// momentFlag reads a flag that holds an age, a local date or an RFC 3339 time. One that is not set gives the zero time.
func momentFlag(in *invocation, name string) (time.Time, error) {
	if !in.flags.IsSet(name) {
		return time.Time{}, nil
	}
	zone, err := in.zone()
	if err != nil {
		return time.Time{}, err
	}
	text, now := in.flags.String(name), in.env.Now().In(zone)
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, zone); err == nil {
			return moment, nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 && text != "0" {
		return now.Add(-age), nil
	}
	if last := len(text) - 1; last > 0 {
		count, err := strconv.ParseUint(text[:last], 10, 16)
		if days := map[byte]int{'d': 1, 'w': 7}[text[last]]; err == nil && days > 0 {
			return now.AddDate(0, 0, -days*int(count)), nil
		}
	}
	return time.Time{}, in.command.usageError("--%s must be an age such as 12h, 7d or 2w, or a date such as 2027-01-31, not %q", name, text)
}

// zone is the user's time zone.
func (in *invocation) zone() (*time.Location, error) {
	zone, err := in.env.Vars.Zone()
	return cmp.Or(zone, in.env.Now().Location()), err
}
