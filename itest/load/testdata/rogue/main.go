// Command rogue is a catalogue of plugins that get as far as the handshake and
// then misbehave. Its argument says how.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

type files struct {
	sdk.FS
	world string
}

func (f files) Traits(context.Context) (sdk.Traits, error) { return sdk.Traits{World: f.world}, nil }

func (files) Close() error {
	if os.Args[1] == "never-closes" {
		time.Sleep(time.Hour)
	}
	return nil
}

func main() {
	p := sdk.Plugin[sdk.FS]{Name: "rogue", Version: "6.6.6", Configure: configure}
	switch os.Args[1] {
	case "bad-schema":
		p.Schema.Attributes = []sdk.Attribute{{Name: "size", Type: "float"}}
	case "unknown-requirement":
		p.Requires = []sdk.Requirement{{Seam: "gpu"}}
	case "no-seam":
		plugin.Serve(sdk.Plugin[fmt.Stringer]{Name: "rogue"})
	}
	plugin.Serve(p)
}

func configure(_ context.Context, setup sdk.Setup) (sdk.FS, error) {
	switch os.Args[1] {
	case "configure-fails":
		return nil, errors.New("the moon is not full")
	case "configure-panics":
		panic("out of cheese")
	case "configure-exits":
		os.Exit(7)
	case "configure-returns-nothing":
		return nil, nil
	case "relative-program":
		setup.Protect("helper")
	case "no-world":
		return files{}, nil
	case "other-world":
		return files{world: "container:podman:dev"}, nil
	case "chatty":
		for range 20_000 {
			fmt.Println("noise on stdout, which is harmless after the handshake")
		}
	case "tells-its-child":
		// What a child of the plugin inherits, with nothing scrubbed by the plugin's own code.
		child := exec.Command("sh", "-c", `{ env; ls -l /proc/$$/fd; } > "$0"`, os.Args[2])
		child.Stdin = os.Stdin
		if err := child.Run(); err != nil {
			return nil, err
		}
	}
	return files{world: sdk.HostWorld}, nil
}
