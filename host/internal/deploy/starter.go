package deploy

import (
	"strings"

	"github.com/cordon/cordon/examples"
)

// Starter returns the text of a new deployment file, for every command that writes one.
// It is the built-in deployment with hide_secrets on.
func Starter() string {
	return strings.Replace(examples.Deploy, "# hide_secrets = true", "hide_secrets = true", 1)
}
