package gpu

import (
	"context"
	"errors"
	"fmt"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// ErrSelfTest is wrapped by the error of a device on which the plain kernels compute wrong results.
var ErrSelfTest = errors.New("failed its self-test; update its driver or use --device cpu")

// checkPlainKernels caches only a pass, so a failed device is tested again on every open.
func (b Backend) checkPlainKernels(ctx context.Context) error {
	const key = "self-test of the plain kernels"
	d := b.device
	d.setupMu.Lock()
	defer d.setupMu.Unlock()
	if _, found := d.loadResult(key); found {
		return nil
	}
	pruneCache()
	report := b.startProgress(ctx, "self-test of "+d.info.Hardware, 1)
	test := newDifferentialTest(b, smallTestArchitecture, quant.F16, 1)
	if err := errors.Join(test.run(ctx, 0), test.close()); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("%s (%s) %w: %w", d.info.Hardware, d.info.Software, ErrSelfTest, err)
	}
	d.storeResult(key, nil)
	report(1)
	return nil
}

// CheckFeatures reports which features a model of that dtype uses on this device. The first time,
// it runs the self-test of each one that the device supports. The results are cached.
func (b Backend) CheckFeatures(ctx context.Context, dtype quant.DType) (statuses []FeatureStatus, err error) {
	d := b.device
	d.setupMu.Lock()
	defer d.setupMu.Unlock()
	test := b.newFeatureTest(dtype)
	defer func() { err = errors.Join(err, test.close()) }()
	var report func(done int64) // nil until a test has to run
	var passed Feature
	for i := range featureNames {
		feature := Feature(1 << i)
		status := FeatureStatus{Feature: feature, Reason: findUnmetRequirement(feature, d.info, dtype)}
		switch {
		case status.Reason != "":
		case b.options.Disabled.has(feature):
			status.Reason = "it was disabled"
		case feature == Autotune:
			status.Enabled = true
			status.Reason = "it checks each configuration against the plain kernel"
		default:
			key := fmt.Sprintln("self-test", dtype, passed|feature)
			failure, found := d.loadResult(key)
			if !found {
				if report == nil {
					report = b.startProgress(
						ctx,
						fmt.Sprintf("self-test of %s features in %s", d.info.Hardware, dtype),
						len(featureNames),
					)
				}
				failure, err = b.testFeatures(ctx, test, passed|feature, key)
				if err != nil {
					return nil, err
				}
			}
			status.Failed = len(failure) > 0
			status.Enabled = !status.Failed
			if status.Failed {
				status.Reason = fmt.Sprintf("it failed its self-test in %s (%s)", dtype, failure)
			} else {
				status.Reason = "it passed its self-test"
				passed |= feature
			}
		}
		statuses = append(statuses, status)
		if report != nil {
			report(int64(i + 1))
		}
	}
	return statuses, nil
}

// testFeatures returns and caches the description of a failure, which is empty after a pass.
func (b Backend) testFeatures(ctx context.Context, test *differentialTest, features Feature, key string) ([]byte, error) {
	testErr := test.run(ctx, features)
	switch {
	case testErr == nil:
		return b.device.storeResult(key, nil), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(testErr, driver.ErrOutOfMemory): // which says nothing about the features
		return nil, fmt.Errorf("self-test of %s: %w", features, testErr)
	}
	failure := b.device.storeResult(key, []byte(testErr.Error()))
	// A kernel fault makes a CUDA context unusable until its process exits.
	if err := b.device.withLock(b.device.Synchronize); err != nil {
		return nil, fmt.Errorf(
			"the self-test of %s crashed the device; the next process will leave the last of them off: %w",
			features,
			testErr,
		)
	}
	return failure, nil
}

// newFeatureTest sizes the test by the multiprocessor count, so that its launches fill the GPU and
// overlap as a real model's do.
func (b Backend) newFeatureTest(dtype quant.DType) *differentialTest {
	smCount := b.device.info.SMCount
	arch := smallTestArchitecture
	arch.HiddenSize = roundUp(max(smCount, arch.HiddenSize), vectorWidth)
	arch.EmbeddingSize = arch.HiddenSize
	arch.HeadDim = min(nextPowerOfTwo(max(smCount, arch.HeadDim)), 128)
	arch.IntermediateSize = max(64*smCount+vectorWidth, arch.IntermediateSize)
	return newDifferentialTest(b, arch, dtype, max(1, smCount/16))
}
