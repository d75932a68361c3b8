// Command fs-kubernetes provides the fs seam in the pods that bash-kubernetes makes.
package main

import "github.com/cordon/cordon/kubernetes/internal/pods"

func main() { pods.ServeFS() }
