// Package userapproval provides the approval seam: it puts a request to a
// chain of answerers, and the first answer wins.
package userapproval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/approvalinbox"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/plugin"
)

// The answerers' names.
const (
	byRules  = "rules"
	byClient = "client"
	byInbox  = "inbox"
)

// defaultInboxTimeout stays under the 60 s after which some MCP clients end a call.
const defaultInboxTimeout = 50 * time.Second

type config struct {
	Policy       sdk.ApprovalPolicy `json:"policy"`
	Answerers    []string           `json:"answerers"`
	InboxTimeout time.Duration      `json:"inbox_timeout"`
	Rules        []ruleConfig       `json:"reject"`
}

// Main serves the plugin user-approval, and does not return.
func Main() {
	plugin.Serve(sdk.Plugin[sdk.Approval]{
		Name:    "user-approval",
		Version: version.String(),
		Schema: sdk.Schema{
			Attributes: []sdk.Attribute{
				{Name: "policy", Type: sdk.TypeString, OneOf: []string{string(sdk.ApprovalAsk), string(sdk.ApprovalNever)}, Doc: "The approval policy of a session that has not set its own."},
				{Name: "answerers", Type: sdk.TypeStringList, OneOf: []string{byRules, byClient, byInbox}, Doc: "The ways of asking a person, in the order in which they are tried."},
				{Name: "inbox_timeout", Type: sdk.TypeDuration, Doc: "How long a request waits for `cordon approve` or `cordon reject`."},
			},
			Blocks: []sdk.Block{ruleBlock()},
		},
		Configure: configure,
	})
}

func configure(_ context.Context, setup sdk.Setup) (sdk.Approval, error) {
	cfg := config{Policy: sdk.ApprovalAsk, Answerers: []string{byRules, byClient, byInbox}, InboxTimeout: defaultInboxTimeout}
	if err := setup.Decode(&cfg); err != nil {
		return nil, err
	}
	rules, problems := compileRules(cfg.Rules)
	complain := func(format string, args ...any) {
		problems = append(problems, &sdk.ConfigError{Path: []string{"answerers"}, Message: fmt.Sprintf(format, args...)})
	}
	if len(cfg.Rules) > 0 && slices.Index(cfg.Answerers, byRules) != 0 {
		complain("the reject blocks would never apply to a request that another answerer decides; put %q first in the list, or remove them", byRules)
	}

	known := map[string]answerer{
		byRules:  rules.answer,
		byClient: askClient,
		byInbox:  askInbox(approvalinbox.At(setup.StateDir), cfg.InboxTimeout),
	}
	c := &chain{policy: cfg.Policy}
	for i, name := range cfg.Answerers {
		switch {
		case known[name] == nil:
			complain("unknown answerer %q; use %s, %s or %s", name, byRules, byClient, byInbox)
		case slices.Index(cfg.Answerers, name) < i:
			complain("%q is listed twice; keep one", name)
		default:
			c.links = append(c.links, link{name: name, answer: known[name]})
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return c, nil
}
