package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: operands(),
		Run: func(*cobra.Command, []string) { fmt.Print(versionLine()) },
	}
}

func versionLine() string {
	return fmt.Sprintf("cordon %s (plugin protocol %d, %s/%s)\n", version.String(), sdk.ProtocolVersion, runtime.GOOS, runtime.GOARCH)
}
