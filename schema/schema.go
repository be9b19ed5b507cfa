// Package schema holds the published descriptions of GridJob's formats.
package schema

import _ "embed"

// OpenAPI describes the REST API.
//
//go:embed openapi.json
var OpenAPI []byte
