//go:build !linux

package sandboxtest

import "errors"

func refuse([]Feature) error { return errors.ErrUnsupported }
