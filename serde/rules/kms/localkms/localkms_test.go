package localkms

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/kanon/kanon/serde/rules/kms"
)

func TestUnwrapsTheKeyOfAConfluentClient(t *testing.T) {
	wrapped, _ := base64.StdEncoding.DecodeString("MySgHWz+4W53cyA8M8pSZ1Jl5Z3kvQ06P3+soBxdoCBSt8DSf5cnfGIfqyqwz6IbmW4rNZ0SsTWNV+Ae8jc=")
	want, _ := base64.StdEncoding.DecodeString("GiDMa1BZer4fBo7tWUmHbb2Rx7hVcJKqF2qSfW+7hdQ+Ng==")
	t.Setenv("LOCAL_SECRET", "correct horse battery staple")
	if got, err := (Driver{}).Unwrap(t.Context(), kms.Key{}, wrapped); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
	other := kms.Key{Settings: map[string]string{"secret": "the setting goes before the environment"}}
	if _, err := (Driver{}).Unwrap(t.Context(), other, wrapped); !errors.Is(err, kms.ErrDenied) {
		t.Errorf("another secret gave %v", err)
	}
	t.Setenv("LOCAL_SECRET", "")
	if _, err := (Driver{}).Wrap(t.Context(), kms.Key{}, want); err == nil || !strings.Contains(err.Error(), "LOCAL_SECRET") {
		t.Errorf("no secret gave %v", err)
	}
}
