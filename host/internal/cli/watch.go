package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/sdk"
)

// Keys are ignored for a while after a request was withdrawn or answered, so that one meant for it does not answer the next.
const (
	withdrawnGuard = time.Second
	answeredGuard  = 300 * time.Millisecond
)

// answerWithKeys shows the waiting requests one at a time, and takes one key for each. It ends with ctx, Ctrl-C or q.
func answerWithKeys(ctx context.Context, box approvalinbox.Inbox) error {
	for idle := false; ctx.Err() == nil; {
		waiting, err := box.List()
		switch {
		case err != nil:
			return err
		case len(waiting) == 0:
			if !idle {
				fmt.Println("No request is waiting.")
			}
			idle = true
			pause(ctx, watchInterval)
			continue
		}
		req := waiting[0]
		idle = false
		printRequest(req)
		verdict, err := readVerdict(ctx, box, req)
		fmt.Println()
		switch {
		case errors.Is(err, io.EOF), ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case verdict == "":
			fmt.Printf("%s: no longer waiting\n\n", req.ID)
			pause(ctx, withdrawnGuard)
		default:
			if err := box.Answer(req.ID, verdict); err != nil {
				notef("%v", err)
			} else {
				fmt.Printf("%s: %s\n\n", req.ID, verdict)
			}
			pause(ctx, answeredGuard)
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// readVerdict returns "" if the request stops waiting first, and [io.EOF] if the person quits.
func readVerdict(ctx context.Context, box approvalinbox.Inbox, req approvalinbox.Request) (sdk.Verdict, error) {
	was, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(os.Stdin.Fd()), was) }()
	// Discard what was typed before the request was shown, which must not count as the answer.
	if err := discardInput(os.Stdin); err != nil {
		return "", err
	}
	input, release, err := readTerminal(os.Stdin)
	if err != nil {
		return "", err
	}
	defer release()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	gone := make(chan struct{})
	go func() {
		for isWaiting(box, req.ID) && watching.Err() == nil {
			pause(watching, watchInterval)
		}
		close(gone)
		release()
	}()

	fmt.Printf("Press %s, n to reject, or q to quit: ", scopeKeys(req.Scopes))
	for {
		var key [1]byte
		if _, err := input.Read(key[:]); err != nil {
			select {
			case <-gone:
				return "", nil
			default:
				return "", err
			}
		}
		const interrupt, endOfInput = 0x03, 0x04
		switch scope := scopeAnswers[string(key[:])]; {
		case key[0] == 'q', key[0] == interrupt, key[0] == endOfInput:
			return "", io.EOF
		case key[0] == 'n', key[0] == 'r':
			return sdk.Rejected, nil
		case scope == sdk.ScopeOnce, slices.Contains(req.Scopes, scope):
			return scope.Verdict(), nil
		}
	}
}

func isWaiting(box approvalinbox.Inbox, id string) bool {
	waiting, _ := box.List()
	return slices.Contains(requestIDs(waiting), id)
}
