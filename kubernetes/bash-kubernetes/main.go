// Command bash-kubernetes provides the shell seam in a Kubernetes pod for each session.
package main

import "github.com/cordon/cordon/kubernetes/internal/pods"

func main() { pods.ServeShell() }
