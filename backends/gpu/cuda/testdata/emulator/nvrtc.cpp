// NVRTC, against the real header. Its "cubin" is a shared object for the host.
#include <nvrtc.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "emulator.h"

struct _nvrtcProgram {
    std::string source, log, binary;
};

static std::string read_file(const std::string &path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

#define OK return NVRTC_SUCCESS

nvrtcResult nvrtcVersion(int *major, int *minor) { *major = 12, *minor = VERSION; OK; }
nvrtcResult nvrtcGetNumSupportedArchs(int *count) { *count = 1; OK; }
nvrtcResult nvrtcGetSupportedArchs(int *targets) { *targets = 90; OK; }
const char *nvrtcGetErrorString(nvrtcResult) { return "the host's compiler failed"; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) { *size = program->log.size() + 1; OK; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { strcpy(log, program->log.c_str()); OK; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) { *size = program->binary.size(); OK; }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) { program->binary.copy(cubin, program->binary.size()); OK; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) { delete *program; OK; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int headers, const char *const *, const char *const *) {
    REQUIRE(headers == 0);
    *program = new _nvrtcProgram{source, "", ""};
    OK;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    REQUIRE(count > 0 && !strcmp(options[0], "--gpu-architecture=sm_90"));
    if (int code = get_planted_failure(__func__)) return nvrtcResult(code);
    char name[] = "/tmp/emulator-XXXXXX";
    const std::string directory = mkdtemp(name);
    std::ofstream(directory + "/kernel.cpp") << program->source << "EXPORT(NAME)\n";
    // A GPU faults on a misaligned load, so the host must too.
    const std::string command = "cd " + directory + " && c++ -std=c++20 -w -O1 -march=native -ffp-contract=off -fno-strict-aliasing -fno-gnu-unique"
        " -fsanitize=alignment -fsanitize-undefined-trap-on-error -fPIC -shared -pipe -s -include '" SOURCE_DIRECTORY "/device.h' kernel.cpp"
        " -o kernel.so -L'" LIBRARY_DIRECTORY "' -l:libcuda.so.1 -nodefaultlibs -lm -lc -lgcc 2>log";
    const int status = system(command.c_str());
    program->log = read_file(directory + "/log"), program->binary = read_file(directory + "/kernel.so");
    std::filesystem::remove_all(directory);
    return status ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}
