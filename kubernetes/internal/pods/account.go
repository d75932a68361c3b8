package pods

import (
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cordon/cordon/sdk"
	"github.com/cordon/cordon/sdk/safepath"
)

// openAccount finds the cluster, the account and the namespace as kubectl does. It reads files, and makes no request.
func openAccount(cfg config, setup sdk.Setup) (*api, error) {
	untrusted := safepath.New(setup.Untrusted)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = cfg.Kubeconfig, nil
	for _, file := range rules.GetLoadingPrecedence() {
		if _, err := os.Lstat(file); err != nil && cfg.Kubeconfig == "" {
			if filepath.IsAbs(file) {
				setup.Protect(file)
			}
			continue
		}
		if _, err := untrusted.Resolve(file); isUntrusted(err) {
			return nil, configError("kubeconfig", "a kubeconfig can run programs, and %v; keep it outside every workspace", err)
		}
		setup.Protect(file)
	}

	overrides := &clientcmd.ConfigOverrides{CurrentContext: cfg.Context, Context: clientcmdapi.Context{Namespace: cfg.Namespace}}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, configError("kubeconfig", "cannot read the kubeconfig: %s; name a file that kubectl accepts", sdk.Visible(err.Error()))
	}
	if cfg.Context != "" && raw.Contexts[cfg.Context] == nil {
		return nil, configError("context", "the kubeconfig has no context %q; `kubectl config get-contexts` lists them", cfg.Context)
	}
	account, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, configError("kubeconfig", "no kubeconfig names a cluster, and Cordon is not in a pod with a service account; "+
			"set kubeconfig or $KUBECONFIG, and context if that file has no current one")
	}
	var namespace string
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, unusableAccount(err)
	}
	if err := trustCredentialProgram(account, untrusted, setup.Protect); err != nil {
		return nil, err
	}
	opened, err := newAPI(account, namespace)
	if err != nil {
		return nil, unusableAccount(err)
	}
	return opened, nil
}

func unusableAccount(err error) error {
	return configError("kubeconfig", "cannot use the kubeconfig: %s; correct it so that `kubectl get pods` works", sdk.Visible(err.Error()))
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*safepath.Error](err)
	return untrusted
}

// trustCredentialProgram settles now which program gives the account its credential, since it runs unconfined on the host.
func trustCredentialProgram(account *rest.Config, untrusted *safepath.Untrusted, protect func(string)) (err error) {
	if account.ExecProvider == nil {
		return nil
	}
	program := account.ExecProvider.DeepCopy()
	if filepath.Base(program.Command) == program.Command {
		program.Command, err = untrusted.Program(program.Command, os.Getenv("PATH"))
	}
	files := []string{program.Command}
	// An argument that names a file is most likely a script.
	for _, arg := range program.Args {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() && filepath.IsAbs(arg) {
			files = append(files, arg)
		}
	}
	for _, file := range files {
		if err == nil {
			_, err = untrusted.Resolve(file)
		}
		if err != nil {
			return configError("kubeconfig", "cannot use the kubeconfig's credential program %q: %v; install it outside every workspace",
				account.ExecProvider.Command, err)
		}
		protect(file)
	}
	program.StdinUnavailable, program.StdinUnavailableMessage = true, "a plugin has no terminal"
	account.ExecProvider = program
	return nil
}
