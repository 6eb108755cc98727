// Package conformance runs the Gateway API's own conformance suite, unmodified.
// `npm run conformance` builds it and passes every setting as a flag.
package conformance

import (
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
)

func TestConformance(t *testing.T) {
	conformance.RunConformance(t)
}
