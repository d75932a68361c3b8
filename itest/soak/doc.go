// Package soak holds the long tests behind `make soak`. They need Linux and the
// build tag "soak".
//
// CORDON_SOAK_CALLS sets the number of calls (10,000, or 1,500 with -short), and
// CORDON_SOAK_SEED the seed (1). The seed fixes the calls and the order of the
// faults, but not the instants at which they meet.
package soak
