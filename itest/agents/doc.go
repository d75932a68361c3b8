// Package agents runs real coding agents against a scripted model, under the build tag "agents".
// scripts/agent-tools.sh installs them, and $CORDON_TEST_AGENTS names its folder.
//
// The tests run in a network namespace that holds only their own servers. Each agent gets a scratch home and a dummy key.
package agents
