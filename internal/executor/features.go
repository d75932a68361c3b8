package executor

import "github.com/cordon/cordon/sdk"

// Features are what a shell may declare if it hands its commands to an [Executor].
var Features = sdk.NewFeatureSet(
	sdk.FeatureTrustedPath,
	sdk.FeatureAbstractSockets,
	sdk.FeatureCaseFolding,
	sdk.FeaturePatterns,
	sdk.FeatureCredentials,
	sdk.FeaturePublishPorts,
	sdk.FeatureLimits,
)
