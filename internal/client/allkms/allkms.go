// Package allkms lists the KMS drivers that the kanon binary has.
package allkms

import (
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/awskms"
	"github.com/kanon/kanon/serde/rules/kms/azurekms"
	"github.com/kanon/kanon/serde/rules/kms/gcpkms"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
	"github.com/kanon/kanon/serde/rules/kms/vaultkms"
)

// Drivers returns one driver for each KMS type.
func Drivers() []kms.Driver {
	return []kms.Driver{localkms.Driver{}, vaultkms.Driver{}, awskms.Driver{}, gcpkms.Driver{}, azurekms.Driver{}}
}
