package client

import (
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/cordon/cordon/internal/protocol/wire"
)

var (
	warmed sync.Once
	// spareHellos are for the shell and the sandbox, which nearly every host starts. Each is handed out once.
	spareHellos = make(chan wire.Hello, 2)
)

// Warm does ahead what would otherwise delay the first plugins' start and the first command.
func Warm() {
	warmed.Do(func() {
		for range cap(spareHellos) {
			if hello, err := newHello(); err == nil {
				spareHellos <- hello
			}
		}
		wire.WarmHost()
	})
}

// takeHello returns a hello with a key that no other plugin has had.
func takeHello(level hclog.Level) (hello wire.Hello, err error) {
	select {
	case hello = <-spareHellos:
	default:
		hello, err = newHello()
	}
	if level == hclog.NoLevel {
		level = hclog.Off
	}
	hello.LogLevel = level.String()
	return hello, err
}
