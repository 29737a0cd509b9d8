package gpu

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/cuda"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

var nvdisasmPath = flag.String("nvdisasm", "", "the path of nvdisasm; enables the tests that compile with the real NVRTC")

// sharedKiBByTarget is the most shared memory for one block, from the CUDA programming guide.
var sharedKiBByTarget = map[int]int{70: 96, 80: 163, 89: 99, 90: 227, 120: 99}

func newTargetInfo(target int) driver.Info {
	return driver.Info{
		Dialect: driver.CUDA, IsGPU: true, SMCount: 132, MaxSharedBytes: sharedKiBByTarget[target] << 10,
		SupportsF16GEMM: true, SupportsBF16GEMM: target >= 80, HasTensorCores: target >= 80, SupportsPDL: target >= 90,
	}
}

func findCompiler(t *testing.T, target int) *cuda.Compiler {
	if *nvdisasmPath == "" {
		t.Skip("takes minutes, and needs NVRTC 12 and nvdisasm; make test runs it with -nvdisasm")
	}
	return must(cuda.FindCompiler(12, target))
}

// newDryRunWeights uses those of the features that the device supports.
func newDryRunWeights(b Backend, arch backends.Architecture, dtype quant.DType, features Feature) *deviceWeights {
	for i := range featureNames {
		if findUnmetRequirement(1<<i, b.device.info, dtype) != "" {
			features &^= 1 << i
		}
	}
	w := b.newDeviceWeights(arch, dtype, features)
	for _, upload := range listWeightUploads(arch, dtype) {
		w.buffers[upload.key] = 1
	}
	return w
}

func listKernels(w *deviceWeights, key workspaceKey, prefillTokens int) (kernels []kernel) {
	dryRun := w.newDryRunWorkspace(key)
	for _, p := range []pass{{kind: decodePass}, {shortPrefillPass, sequenceAlignment}, {prefillPass, prefillTokens}} {
		for _, c := range dryRun.planPass(p) {
			if c.GEMM == nil && !slices.Contains(kernels, c.kernel) {
				kernels = append(kernels, c.kernel)
			}
		}
	}
	return kernels
}

var (
	oddSizes = backends.Architecture{
		VocabSize: 259, MaxPositions: 1 << 12, HiddenSize: 21, IntermediateSize: 50, NumHeads: 3, NumKVHeads: 3, HeadDim: 7,
	}
	qwen8BSizes = backends.Architecture{
		VocabSize:        151936,
		MaxPositions:     1 << 12,
		HiddenSize:       4096,
		IntermediateSize: 12288,
		NumHeads:         32,
		NumKVHeads:       8,
		HeadDim:          128,
	}
)

// switchPattern matches the macros that choose among a kernel's branches. The others are sizes.
var switchPattern = regexp.MustCompile(`(?m)^#define (\w*FORMAT|NORM|FUSED_NORM|EPILOGUE|ACTIVATION|TOKENS|HEADS_PER_BLOCK|` +
	`ROWS|ROW_TILES|WARPS_[KP]|GRID_SPLITS|STAGE_VECTORS|QUERY_TILES|MASK|HAS_\w+|HALF_CACHE|HEAD_DIM|BLOCK_SIZE) .*$`)

// listVariants returns kernels that cover each value of each switch that a plan can set, for every
// autotuner candidate. With -exhaustive they cover each pair of values.
func listVariants(info driver.Info) (variants []kernel) {
	covered := map[string]bool{}
	addUncovered := func(kernels []kernel) {
		for _, k := range kernels {
			coveredCount := len(covered)
			switches := switchPattern.FindAllString(k.preamble, -1)
			for i, first := range switches {
				covered[k.name+first] = true
				for _, second := range switches[i+1:] {
					if *isExhaustive {
						covered[k.name+first+second] = true
					}
				}
			}
			if len(covered) > coveredCount || len(switches) == 0 {
				variants = append(variants, k)
			}
		}
	}
	wideHeads := oddSizes
	wideHeads.HeadDim = maxMMAHeadDim
	for _, sizes := range []backends.Architecture{oddSizes, wideHeads, qwen8BSizes} {
		for archIndex, arch := range listArchitectures(sizes) {
			for dtype := range quant.Q4 + 1 {
				for n, features := range []Feature{0, CuBLAS, allFeatures &^ CuBLAS} {
					w := newDryRunWeights(Backend{Options{DynamicMask: n == 1}, &device{info: info}}, arch, dtype, features)
					addPlans := func() {
						for _, count := range []int{1, 2, 4, 8, 16, 32, 64, 128} {
							key := workspaceKey{
								sequenceCount: count,
								kvCapacity:    1 << 12,
								splitCount:    4,
								isMasked:      count%3 == 1,
								isSampled:     true,
								hasTopK:       true,
							}
							addUncovered(listKernels(w, key, 16*count))
						}
					}
					addPlans()
					if *isExhaustive || archIndex == 0 && sizes.HiddenSize == qwen8BSizes.HiddenSize {
						forEachCandidate(w, addPlans)
					}
				}
			}
		}
	}
	return variants
}

func disassemble(t *testing.T, cubin []byte) string {
	path := filepath.Join(t.TempDir(), "kernel.cubin")
	requireNoError(t, os.WriteFile(path, cubin, 0o600))
	return string(must(exec.Command(*nvdisasmPath, "--print-code", path).Output()))
}

// readStaticSharedBytes returns the size of the kernel's section of shared memory.
func readStaticSharedBytes(cubin []byte, name string) int {
	// A cubin's e_version is the toolkit's, which debug/elf rejects.
	const versionOffset = 20
	cubin = slices.Clone(cubin)
	binary.LittleEndian.PutUint32(cubin[versionOffset:], uint32(elf.EV_CURRENT))
	// The section includes the 1 KiB that the system reserves from sm_90 on, so this errs upward.
	if section := must(elf.NewFile(bytes.NewReader(cubin))).Section(".nv.shared." + name); section != nil {
		return int(section.Size)
	}
	return 0
}

// Without -exhaustive, each variant is compiled for one of the tensor-core targets, in rotation.
func TestNVRTCCompilesEveryVariant(t *testing.T) {
	used := map[kernel]bool{}
	for targetIndex, target := range []int{70, 80, 89, 90, 120} {
		compiler := findCompiler(t, target)
		info := newTargetInfo(target)
		t.Run(fmt.Sprint("sm_", target), func(t *testing.T) {
			for i, k := range listVariants(info) {
				used[k] = true
				if k.attributes.DynamicSharedBytes > info.MaxSharedBytes {
					t.Errorf("%v has %d bytes of dynamic shared memory", k, k.attributes.DynamicSharedBytes)
				}
				if !*isExhaustive && (i+targetIndex)%4 != 0 {
					continue
				}
				t.Run(k.name, func(t *testing.T) {
					t.Parallel()
					cubin, err := compiler.Compile(k.buildSource(info))
					if err != nil {
						t.Fatal(k, err)
					}
					if !bytes.Contains(cubin, []byte(".text."+k.name)) {
						t.Errorf("%v has no machine code", k)
					}
					if sharedBytes := readStaticSharedBytes(
						cubin,
						k.name,
					) + k.attributes.DynamicSharedBytes; sharedBytes > info.MaxSharedBytes {
						t.Errorf("%v has %d bytes of shared memory", k, sharedBytes)
					}
				})
			}
		})
	}
	assertEveryKernelUsed(t, used, "read_bandwidth")
	_, err := findCompiler(t, 90).Compile("not a kernel")
	assertErrorContains(t, err, "kernel.cu(1)")
}

var (
	spillPattern = regexp.MustCompile(`\b(STL|LDL)\b`)
	labelPattern = regexp.MustCompile(`(?m)^(\.L_x_\d+):`)
)

// listLoops returns the code between each label and the last branch back to it.
func listLoops(disassembly string) (loops []string) {
	for _, match := range labelPattern.FindAllStringSubmatchIndex(disassembly, -1) {
		code := disassembly[match[1]:]
		if end := strings.LastIndex(code, "`("+disassembly[match[2]:match[3]]+")"); end >= 0 {
			loops = append(loops, code[:end])
		}
	}
	return loops
}

func TestNVRTCMachineCodeOfDefaultConfigs(t *testing.T) {
	targets, dtypes, batchSizes := []int{90}, []quant.DType{quant.Q4}, []int{1, 64}
	allSizes := []backends.Architecture{qwen8BSizes}
	if *isExhaustive {
		targets, dtypes, batchSizes = []int{
			80,
			89,
			90,
			120,
		}, []quant.DType{
			quant.BF16,
			quant.Q8,
			quant.Q4,
		}, []int{
			1,
			8,
			16,
			32,
			64,
			128,
		}
		for _, headDim := range []int{64, 256} {
			allSizes = append(allSizes, qwen8BSizes)
			allSizes[len(allSizes)-1].HeadDim = headDim
		}
	}
	for _, target := range targets {
		compiler := findCompiler(t, target)
		info := newTargetInfo(target)
		kernels := map[kernel]bool{}
		for _, sizes := range allSizes {
			for _, dtype := range dtypes {
				w := newDryRunWeights(Backend{device: &device{info: info}}, listArchitectures(sizes)[0], dtype, allFeatures)
				for _, batchSize := range batchSizes {
					for _, k := range listKernels(w, workspaceKey{sequenceCount: batchSize, kvCapacity: 4096, splitCount: 4}, 2048) {
						kernels[k] = true
					}
				}
			}
		}
		for k := range kernels {
			t.Run(fmt.Sprintf("sm_%d/%s", target, k.name), func(t *testing.T) {
				t.Parallel()
				disassembly := disassemble(t, must(compiler.Compile(k.buildSource(info))))
				if spillPattern.MatchString(disassembly) {
					t.Errorf("%v spills registers", k)
				}
				isMainLoop := func(loop string) bool {
					return strings.Contains(loop, "HMMA.16816") && strings.Contains(loop, "LDGSTS.E.BYPASS.128")
				}
				loops := listLoops(disassembly)
				if strings.Contains(k.preamble, "NUM_VECTORS 256\n") { // so few inputs are all copied before the loop
					loops = []string{disassembly}
				}
				if strings.HasSuffix(k.name, "_mma") && !slices.ContainsFunc(loops, isMainLoop) {
					t.Errorf("%v has no loop with tensor-core instructions and 16-byte loads", k)
				}
			})
		}
	}
}
