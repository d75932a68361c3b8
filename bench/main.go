// Command bench times Cordon beside bare bash, raw bwrap and, where they are
// installed, Codex's sandbox and sandbox-runtime. It prints Markdown tables.
//
// The contestants of one table take turns, in a shuffled order, so that a
// change in the machine's load falls on all of them. Every figure is a median.
// A missed target is reported, and is not an error; a command that fails is.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
)

type options struct {
	bin, codex, srt string
	rounds, calls   int
	events, output  int
	files           int
	only            string

	kubeconfig, image string
}

func main() {
	var opts options
	flag.StringVar(&opts.bin, "bin", "bin", "the folder of Cordon's binaries")
	flag.StringVar(&opts.codex, "codex", findCodex(), "Codex's native binary, from @openai/codex")
	flag.StringVar(&opts.srt, "srt", lookPath("srt"), "the srt command, from @anthropic-ai/sandbox-runtime")
	flag.IntVar(&opts.rounds, "rounds", 60, "turns for each cold contestant; warm ones get five times as many, and output a sixth")
	flag.IntVar(&opts.calls, "calls", 10_000, "calls before the last reading of memory")
	flag.IntVar(&opts.events, "events", 100_000, "events in the long session")
	flag.IntVar(&opts.output, "output", 256, "MiB of output")
	flag.IntVar(&opts.files, "files", 100_000, "files in the larger workspace whose calls are recorded")
	flag.StringVar(&opts.only, "only", "", "a regular expression for the tables to make: cold, attached, warm, output, memory, size, submodules, secrets, session, undo, kubernetes, witness-call, -build, -untar, -flood")
	flag.StringVar(&opts.kubeconfig, "kubeconfig", "", "a cluster in which to make a pod; without one there is no kubernetes table")
	flag.StringVar(&opts.image, "image", "", "that pod's image")
	flag.Parse()
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark compares Linux's runners, and runs only there")
	}
	only, err := regexp.Compile(opts.only)
	if err != nil {
		return err
	}
	if min(opts.rounds, opts.calls, opts.events, opts.output, opts.files) < 1 {
		return errors.New("-rounds, -calls, -events, -output and -files must be at least 1")
	}
	l, err := newLab(opts)
	if err != nil {
		return err
	}
	defer l.close()

	fmt.Println(machine())
	for _, t := range []struct {
		name string
		make func() error
	}{
		{"cold", l.cold}, {"attached", l.attached}, {"warm", l.warm}, {"output", l.throughput}, {"memory", l.memory}, {"size", l.size},
		{"submodules", l.submodules}, {"secrets", l.secrets}, {"session", l.longSession}, {"undo", l.undo}, {"kubernetes", l.kubernetes},
		{"witness-call", l.witnessPerCall}, {"witness-build", l.witnessBuild}, {"witness-untar", l.witnessUntar}, {"witness-flood", l.witnessFlood},
	} {
		if !only.MatchString(t.name) {
			continue
		}
		err := t.make()
		l.stopServers()
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}
