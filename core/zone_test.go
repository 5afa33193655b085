package core_test

import (
	"testing"
	"time"

	"dshkit/core"
)

func TestZoneReadsNamesAndRules(t *testing.T) {
	january := time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)
	for tz, want := range map[string]string{
		"UTC":                        "12:00 12:00",
		"UTC0":                       "12:00 12:00",
		"CST-8":                      "20:00 20:00",
		"<+0545>-5:45":               "17:45 17:45",
		"CET-1CEST,M3.5.0,M10.5.0/3": "13:00 14:00",
		"Asia/Shangai":               "refused",
		"Etc/GMT+99":                 "refused",
		"CST-":                       "refused",
	} {
		got := "refused"
		if zone, err := (core.Vars{"TZ=" + tz}).Zone(); err == nil {
			got = january.In(zone).Format("15:04 ") + january.AddDate(0, 6, 0).In(zone).Format("15:04")
		}
		if got != want {
			t.Errorf("TZ=%s: noon UTC in January and July is %s, want %s", tz, got, want)
		}
	}
}
