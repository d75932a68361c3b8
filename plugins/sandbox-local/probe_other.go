//go:build !linux

package main

import "os/exec"

func runLikeACommand(cmd *exec.Cmd) error { return cmd.Run() }
