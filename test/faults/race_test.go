//go:build race

package faults

func init() { builtWithRace = true }
