//go:build linux

// Command cordon-inside is the part of Cordon that runs in a session's place, such as a pod. A plugin starts it there, with
// the launchers beside it, and speaks the plugin protocol on its stdio. It ends, with its commands, when that connection does.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/host/internal/site"
	"github.com/cordon/cordon/host/internal/trust"
	"github.com/cordon/cordon/plugins/inside"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/conformance"
)

func main() {
	var options inside.Options
	state := flag.String("state", "", "the absolute path of a `folder` for Cordon's state in this place")
	flag.StringVar(&options.Activity, "activity", "", "a `file` to rewrite every second while calls are made")
	flag.BoolVar(&options.Boundary, "boundary", false, "run commands unconfined, and say so, if the kernel cannot confine them")
	flag.StringVar(&options.Outside, "outside", "", "a TCP `address` that can be reached unless the network is closed")
	check := flag.String("check", "", "instead of serving, be the conformance suite of a `seam`, for cordon plugin test")
	flag.Parse()
	if *check != "" {
		exit(conformance.RunInside(context.Background(), sdk.Seam(*check)))
	}
	if !filepath.IsAbs(*state) || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	keeper := trust.NewKeeper(*state, os.Getenv("PATH"))
	options.Untrusted = func() ([]string, error) {
		untrusted, err := keeper.Untrusted()
		if err != nil {
			return nil, err
		}
		return untrusted.Paths(), nil
	}
	options.Consultant = func(tools inside.Tools) inside.Consultant {
		return site.NewServer(keeper, tools.Sandbox, tools.Programs)
	}
	exit(inside.Serve(options))
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "cordon-inside:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
