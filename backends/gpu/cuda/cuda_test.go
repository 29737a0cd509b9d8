package cuda

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// The engine reports why auto skipped a GPU only if the error does not wrap ErrNoDevice.
func TestEmulatorOldDriverIsReported(t *testing.T) {
	if !strings.HasSuffix(os.Getenv("CUDA_HOME"), "emulator") {
		t.Skip("needs the CUDA emulator as CUDA_HOME; make test builds it")
	}
	t.Setenv("EMULATOR_DRIVER_VERSION", "11020")
	_, err := bindDriver()
	if err == nil || errors.Is(err, driver.ErrNoDevice) || !strings.Contains(err.Error(), "CUDA 11.2, and 11.4 or later") {
		t.Errorf("got error %v", err)
	}
}
