package cron

// times is the times of day at which a schedule fires, as seconds since
// midnight: every combination of its hours, minutes and seconds.
type times struct {
	hours, minutes, seconds set
}

func (t times) count() int { return t.hours.count() * t.perHour() }

func (t times) perHour() int { return t.minutes.count() * t.seconds.count() }

// before counts the times earlier than the given second of the day.
func (t times) before(second int) int {
	h, m, s := splitClock(second)
	n := t.hours.below(h) * t.perHour()
	if t.hours.has(h) {
		n += t.minutes.below(m) * t.seconds.count()
		if t.minutes.has(m) {
			n += t.seconds.below(s)
		}
	}
	return n
}

// nth returns the time that has n earlier ones.
func (t times) nth(n int) int {
	perHour, perMinute := t.perHour(), t.seconds.count()
	return t.hours.nth(n/perHour)*secondsPerHour +
		t.minutes.nth(n%perHour/perMinute)*secondsPerMinute +
		t.seconds.nth(n%perMinute)
}
