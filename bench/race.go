package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// warmUps are turns that fill caches, and are not counted.
const warmUps = 3

// A contestant is one row of a table.
type contestant struct {
	name string
	// turn does the thing once, and returns how long the part that counts took.
	turn func() (time.Duration, error)
	// target may be nil.
	target *target
	// optional contestants are other people's programs, whose failure only drops their row.
	optional bool

	times []time.Duration
	err   error
}

// A target is a multiple of another contestant's median, plus an allowance.
type target struct {
	of     *contestant
	factor float64
	plus   time.Duration
}

func timed(do func() error) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		began := time.Now()
		err := do()
		return time.Since(began), err
	}
}

// race lets the contestants take turns, and prints their table.
func race(title string, rounds int, field ...*contestant) error {
	// A contestant pays for what the one before it left the kernel to clear up, so none may always follow the same one.
	order := rand.New(rand.NewPCG(1, 2))
	for round := range warmUps + rounds {
		for _, i := range order.Perm(len(field)) {
			c := field[i]
			if c.err != nil {
				continue
			}
			var took time.Duration
			if took, c.err = c.turn(); c.err != nil && !c.optional {
				return fmt.Errorf("%s: %w", c.name, c.err)
			}
			if round >= warmUps {
				c.times = append(c.times, took)
			}
		}
	}
	fmt.Printf("\n| %s (%d turns) | Median | 10th to 90th percentile | Target | |\n|---|---|---|---|---|\n", title, rounds)
	for _, c := range field {
		if c.err != nil {
			fmt.Printf("| %s | not measured: %.100q | | | |\n", c.name, c.err)
			continue
		}
		goal, verdict := c.judge()
		fmt.Printf("| %s | %s | %s to %s | %s | %s |\n", c.name, ms(c.percentile(50)), ms(c.percentile(10)), ms(c.percentile(90)), goal, verdict)
	}
	return nil
}

func (c *contestant) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(c.times))[len(c.times)*p/100]
}

func (c *contestant) judge() (goal, verdict string) {
	t := c.target
	if t == nil {
		return "", ""
	}
	goal = fmt.Sprintf("at most %gx %s", t.factor, t.of.name)
	if t.plus > 0 {
		goal = fmt.Sprintf("at most %s over %s", t.plus, t.of.name)
	}
	if t.of.err != nil {
		return goal, "not judged"
	}
	got, base := c.percentile(50), t.of.percentile(50)
	reached := fmt.Sprintf("%.2fx", float64(got)/float64(base))
	if t.plus > 0 {
		reached = ms(got-base) + " over"
	}
	return goal, reached + ", " + met(got <= time.Duration(t.factor*float64(base))+t.plus)
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
