// libcuda, against the real header. Work waits in the stream until something
// synchronizes, so a read that does not wait gets stale bytes.
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "emulator.h"

using Work = std::vector<Operation>;
struct CUgraph_st { Work work; };
struct CUgraphExec_st { Work work; };
struct CUctx_st {} context;
struct CUstream_st {
    Work queued;
    CUgraph capture;
    pid_t capturer;
} stream;

namespace {

bool initialized;
thread_local CUcontext current;
std::map<CUdeviceptr, size_t> allocations;
std::set<CUgraphExec> graphs;
std::map<CUfunction, unsigned> dynamic_shared_limits;
size_t allocated, replays;
constexpr int MAX_SHARED_BYTES = 227 << 10;
const size_t PAGE = getpagesize();

long read_setting(const char *name, long default_value) { return getenv(name) ? atol(getenv(name)) : default_value; }
size_t get_capacity() { return read_setting("EMULATOR_MEMORY", 4l << 30); }

Work &get_queue(void *target) {
    REQUIRE(target == &stream && (!stream.capture || stream.capturer == gettid()));
    return stream.capture ? stream.capture->work : stream.queued;
}

// An allocation ends at a guard page.
size_t round_to_word(size_t bytes) { return (bytes + 15) / 16 * 16; }
size_t get_mapping_size(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE + PAGE; }

// The real driver allows concurrent calls, but ours share a stream and must be serialized.
struct ExclusiveCall {
    static inline std::atomic<int> callers;
    ExclusiveCall() { REQUIRE(++callers == 1); }
    ~ExclusiveCall() { callers--; }
};

} // namespace

void report_violation(const std::string &rule) {
    fprintf(stderr, "CUDA emulator: %s\n", rule.c_str());
    _exit(70);
}

int get_planted_failure(const char *function) {
    static std::mutex lock;
    static std::string known;
    static int calls;
    std::lock_guard guard(lock);
    const std::string plan = getenv("EMULATOR_FAIL") ?: "";
    if (plan != known) known = plan, calls = 0;
    char name[64];
    int nth, code;
    return sscanf(plan.c_str(), "%63[^:]:%d:%d", name, &nth, &code) == 3 && !strcmp(name, function) && ++calls == nth ? code : 0;
}

bool has_defect(const char *what) { return !strcmp(getenv("EMULATOR_DEFECT") ?: "", what); }
bool is_capturing() { return stream.capture; }
void require_context() { REQUIRE(current == &context); }

void require_device_memory(const void *start, size_t bytes) {
    auto after = allocations.upper_bound((CUdeviceptr)start);
    REQUIRE(after != allocations.begin() && (CUdeviceptr)start + bytes <= std::prev(after)->first + std::prev(after)->second);
}

void enqueue(void *target, std::function<void()> function) { get_queue(target).push_back({{}, function}); }

// Lets a test see what is left, and that graphs were used.
extern "C" void emulator_get_counts(size_t *counts) { counts[0] = allocated, counts[1] = graphs.size(), counts[2] = replays; }

#define MAY_FAIL() if (int code = get_planted_failure(__func__)) return CUresult(code)
#define ANYWHERE() REQUIRE(initialized); MAY_FAIL()
#define IN_CAPTURE() ExclusiveCall call; require_context(); ANYWHERE()
#define IN_CONTEXT() REQUIRE(!stream.capture); IN_CAPTURE()
#define OK return CUDA_SUCCESS

CUresult cuInit(unsigned flags) { MAY_FAIL(); REQUIRE(flags == 0); initialized = true; OK; }
CUresult cuDriverGetVersion(int *version) { *version = read_setting("EMULATOR_DRIVER_VERSION", 12090); OK; }
CUresult cuGetErrorString(CUresult, const char **text) { *text = "a planted failure"; OK; }
CUresult cuDeviceGetCount(int *count) { ANYWHERE(); *count = 1; OK; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { ANYWHERE(); REQUIRE(ordinal == 0); *device = 7; OK; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { ANYWHERE(); REQUIRE(device == 7); snprintf(name, length, "CUDA emulator, not a GPU"); OK; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *created, CUdevice device) { ANYWHERE(); REQUIRE(device == 7); *created = &context; OK; }
CUresult cuCtxSetCurrent(CUcontext selected) { ANYWHERE(); current = selected; OK; }
CUresult cuStreamCreate(CUstream *created, unsigned flags) { IN_CONTEXT(); REQUIRE(flags == CU_STREAM_NON_BLOCKING); *created = &stream; OK; }
CUresult cuMemGetInfo(size_t *free, size_t *total) { IN_CONTEXT(); *total = get_capacity(), *free = *total - std::min(*total, allocated); OK; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ANYWHERE();
    static const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MAX_SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 64 << 10},
    };
    REQUIRE(device == 7 && values.count(attribute));
    *value = values.at(attribute);
    OK;
}

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
    ANYWHERE();
    REQUIRE(device == 7 && length >= 13);
    strcpy(address, "0000:3B:00.0");
    OK;
}

CUresult cuStreamSynchronize(CUstream target) {
    IN_CONTEXT();
    REQUIRE(target == &stream);
    run_operations(stream.queued);
    stream.queued.clear();
    OK;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    IN_CONTEXT();
    REQUIRE(bytes > 0);
    if (allocated + bytes > get_capacity()) return CUDA_ERROR_OUT_OF_MEMORY;
    char *guard = (char *)mmap(0, get_mapping_size(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + get_mapping_size(bytes) - PAGE;
    REQUIRE(mprotect(guard, PAGE, PROT_NONE) == 0);
    *address = (CUdeviceptr)memset(guard - round_to_word(bytes), 0xff, round_to_word(bytes)); // NaN, until it is written
    allocated += allocations[*address] = bytes;
    OK;
}

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT();
    REQUIRE(stream.queued.empty() && allocations.count(address));
    const size_t bytes = allocations.extract(address).mapped();
    munmap((char *)address + round_to_word(bytes) + PAGE - get_mapping_size(bytes), get_mapping_size(bytes));
    allocated -= bytes;
    OK;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream target) {
    IN_CONTEXT();
    require_device_memory((void *)to, bytes);
    enqueue(target, [=] { memset((void *)to, value, bytes); });
    OK;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream target) {
    IN_CONTEXT();
    require_device_memory((void *)to, bytes), require_device_memory((void *)from, bytes);
    enqueue(target, [=] { memcpy((void *)to, (void *)from, bytes); });
    OK;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream target) {
    IN_CONTEXT();
    require_device_memory((void *)to, bytes);
    enqueue(target, [to, staged = std::string((const char *)from, bytes)] { staged.copy((char *)to, staged.size()); });
    OK;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream target) {
    IN_CONTEXT();
    require_device_memory((void *)from, bytes);
    enqueue(target, [=] { memcpy(to, (void *)from, bytes); });
    OK;
}

// The image is a shared object. Its section headers end it.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    IN_CONTEXT();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    char path[] = "/tmp/emulator-XXXXXX";
    const int file = mkstemp(path);
    REQUIRE(!memcmp(header->e_ident, ELFMAG, SELFMAG) && write(file, image, header->e_shoff + header->e_shnum * header->e_shentsize) > 0);
    close(file);
    *module = (CUmodule)dlopen(path, RTLD_NOW);
    unlink(path);
    if (!*module) report_violation(dlerror());
    OK;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT();
    *function = (CUfunction)dlsym(module, "emulator_kernel");
    return strcmp(((CompiledKernel *)*function)->name, name) ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    IN_CONTEXT();
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) OK;
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    const CompiledKernel *kernel = (CompiledKernel *)function;
    REQUIRE(value + (kernel->static_shared_end - kernel->static_shared_start) <= MAX_SHARED_BYTES);
    dynamic_shared_limits[function] = value;
    OK;
}

static CUresult launch(const CUlaunchConfig &config, CUfunction function, void **parameters, void **extra) {
    const CompiledKernel *kernel = (CompiledKernel *)function;
    REQUIRE(config.gridDimX > 0 && config.gridDimX < 1u << 31 && !extra);
    REQUIRE(config.blockDimX == kernel->block_size && config.blockDimX % 32 == 0 && config.blockDimX <= 1024);
    REQUIRE(config.gridDimY * config.gridDimZ * config.blockDimY * config.blockDimZ == 1);
    REQUIRE(config.sharedMemBytes <= dynamic_shared_limits[function]);
    std::vector<uint64_t> arguments(kernel->parameter_count);
    for (unsigned i = 0; i < kernel->parameter_count; i++) {
        memcpy(&arguments[i], parameters[i], kernel->parameter_sizes[i]);
        const bool is_pointer = kernel->parameter_sizes[i] == 8;
        if (is_pointer && arguments[i]) require_device_memory((void *)arguments[i], 1);
    }
    get_queue(config.hStream).push_back({{kernel, config.gridDimX, config.sharedMemBytes, config.numAttrs > 0, arguments}});
    OK;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream target, void **parameters, void **extra) {
    IN_CAPTURE();
    return launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, target}, function, parameters, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
    IN_CAPTURE();
    REQUIRE(config->numAttrs == 1 && config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    REQUIRE(config->attrs->value.programmaticStreamSerializationAllowed == 1 && (!stream.capture || !stream.capture->work.empty()));
    return launch(*config, function, parameters, extra);
}

CUresult cuStreamBeginCapture(CUstream target, CUstreamCaptureMode mode) {
    IN_CONTEXT();
    REQUIRE(target == &stream && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    stream.capture = new CUgraph_st, stream.capturer = gettid();
    OK;
}

CUresult cuStreamEndCapture(CUstream target, CUgraph *graph) {
    REQUIRE(target == &stream && stream.capture && stream.capturer == gettid());
    CUgraph recorded = std::exchange(stream.capture, nullptr);
    IN_CONTEXT();
    *graph = recorded;
    OK;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    IN_CONTEXT();
    REQUIRE(flags == 0);
    graphs.insert(*executable = new CUgraphExec_st{graph->work});
    if (has_defect("graph")) (*executable)->work.pop_back();
    OK;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream target) {
    IN_CONTEXT();
    REQUIRE(graphs.count(executable));
    replays++;
    Work &queue = get_queue(target);
    queue.insert(queue.end(), executable->work.begin(), executable->work.end());
    OK;
}

CUresult cuGraphDestroy(CUgraph graph) { IN_CONTEXT(); delete graph; OK; }
CUresult cuGraphExecDestroy(CUgraphExec executable) { IN_CONTEXT(); REQUIRE(stream.queued.empty() && graphs.erase(executable)); delete executable; OK; }
