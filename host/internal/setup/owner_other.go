//go:build !unix

package setup

import "os"

func keepOwner(*os.File, string) error { return nil }
