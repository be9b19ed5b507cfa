package cron

import "math/bits"

// set holds integers from 0 to 63.
type set uint64

func setOf(values ...int) set {
	var s set
	for _, v := range values {
		s.add(v)
	}
	return s
}

func (s *set) add(v int) { *s |= 1 << v }

func (s set) has(v int) bool { return s>>v&1 == 1 }

func (s set) count() int { return bits.OnesCount64(uint64(s)) }

// below counts the members less than v.
func (s set) below(v int) int { return (s & (1<<v - 1)).count() }

// nth returns the member that has n smaller ones.
func (s set) nth(n int) int {
	for range n {
		s &= s - 1
	}
	return bits.TrailingZeros64(uint64(s))
}

// values lists the members in ascending order.
func (s set) values() []int {
	values := make([]int, 0, s.count())
	for ; s != 0; s &= s - 1 {
		values = append(values, s.nth(0))
	}
	return values
}
