#!/bin/sh
# Tests the GPU back end without a GPU, in two jobs that each use one core. make test-gpu installs
# what this needs, and builds the bundle. With EXHAUSTIVE=1 it tests every combination.
set -eu
cd "$(dirname "$0")/.."
bundle=$PWD/out/gpu-check
emulator=$PWD/out/emulator
nvidia=$(python3 -c 'import nvidia; print(nvidia.__path__[0])')
exhaustive=${EXHAUSTIVE:+-exhaustive}
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

run_gpu_tests() { "$bundle/gpu.test" -test.timeout 0 $exhaustive "$@"; }

# usage: run_conformance DEVICE DISABLED_FEATURES [TESTS]
run_conformance() {
	(cd "$bundle" && DECODELAB_DISABLE_GPU_FEATURES=$2 ./engine.test -test.run "Conformance/./${3:-}" -devices "$1")
	echo "conformance on $1, features disabled: $2: ok"
}

test_opencl_and_nvrtc() {
	CGO_ENABLED=0 go test -count=1 -trimpath ./backends/gpu/cuda ./backends/gpu/opencl
	run_gpu_tests -test.run 'NVRTC|Oclgrind' -nvdisasm "$nvidia/cu13/bin/nvdisasm" \
		-oclgrind "$(find /usr/lib* /usr/local/lib -name liboclgrind-rt-icd.so | head -n 1)"
	# Only PoCL, even if there is a GPU. By default it would compile each kernel twice.
	export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_WORK_GROUP_SPECIALIZATION=0
	run_conformance opencl autotune
	"$bundle/gpu-check" --device opencl --small --no-peer --out "$results"
	"$bundle/decodelab" table "$results"/*.jsonl >/dev/null
}

# The emulator's times mean nothing, so the autotuner is off except in its own tests.
test_emulator() {
	make -s -C backends/gpu/cuda/testdata/emulator OUT="$emulator" NVIDIA="$nvidia"
	export CUDA_HOME="$emulator" LD_LIBRARY_PATH="$emulator/lib"
	CGO_ENABLED=0 go test -count=1 -trimpath ./backends/gpu/cuda -run Emulator
	run_gpu_tests -test.run 'Emulator|CUDA' -cuda
	run_conformance cuda autotune
	if [ -n "$exhaustive" ]; then
		for feature in tensor-matmul tensor-attention cublas pdl all; do
			run_conformance cuda "autotune,$feature"
		done
	fi
}

test_opencl_and_nvrtc &
opencl_job=$!
test_emulator &
emulator_job=$!
status=0
wait $opencl_job || status=1
wait $emulator_job || status=1
exit $status
