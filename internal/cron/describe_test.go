package cron_test

import (
	"testing"

	"github.com/gridjob/gridjob/internal/cron"
)

var descriptions = map[string]string{
	"* * * * * ?":                   "every second",
	"* * * * *":                     "every minute",
	"0/15 * * * *":                  "every 15 minutes",
	"@hourly":                       "every hour",
	"0 */2 * * *":                   "every 2 hours",
	"30 * * * *":                    "at minute 30 of every hour",
	"*/45 * * * *":                  "at minutes 0 and 45 of every hour",
	"*/7 * * * *":                   "at minutes 0, 7, 14 and so on to 56 of every hour",
	"*/5 9,17 * * *":                "at every 5th minute of hours 9 and 17",
	"0 22-2 * * *":                  "at minute 0 of hours 0 to 2, 22 and 23",
	"15 * * * * *":                  "at second 15 of every minute",
	"*/15 9-17 * * 1-5":             "every 15 minutes from 09:00 to 17:45, Monday to Friday",
	"30 2 * * MON-FRI":              "at 02:30, Monday to Friday",
	"30 7,12,17 * * *":              "at 07:30, 12:30 and 17:30, every day",
	"0 0 * * 0,6":                   "at 00:00, on Saturday and Sunday",
	"0 0 * * FRI-MON":               "at 00:00, Friday to Monday",
	"0 0 * * 1,3,5L":                "at 00:00, on Monday, Wednesday and the last Friday of the month",
	"0 0 1,15 * 5":                  "at 00:00, on the 1st and the 15th of the month and also on Friday",
	"0 0 1-7 * */7":                 "at 00:00, on the 1st to the 7th of the month when that is Sunday",
	"0 0 1-31 * 1":                  "at 00:00, every day",
	"0 0 11,22,L-1 * *":             "at 00:00, on the 11th, the 22nd and the 2nd-to-last day of the month",
	"0 0 LW 3-5,12 *":               "at 00:00, on the last weekday of the month, in March to May and December",
	"59 59 23 L * ? 2027-2030,2035": "at 23:59:59, on the last day of the month, in 2027 to 2030 and 2035",
}

func TestDescribe(t *testing.T) {
	for expr, want := range descriptions {
		if got := mustParse(t, expr, cron.Auto, "").Describe(); got != want {
			t.Errorf("%q:\n got %s\nwant %s", expr, got, want)
		}
	}
}
