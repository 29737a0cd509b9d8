// An emulator of NVIDIA's driver, NVRTC, cuBLAS and NVML, for tests only. It is not a GPU, and its
// times mean nothing. It compiles the CUDA dialect for the host, runs it in warps of 32 lanes, and
// exits with status 70 when a call violates a rule of the real libraries.
//
// It takes the least convenient behavior that a GPU is allowed:
//   - Under PDL, one block of each kernel runs up to its wait before any earlier kernel has started.
//   - An asynchronous copy poisons its target immediately, and completes only at its wait.
//   - New global and shared memory holds NaNs. Warps and blocks run in alternating orders.
//
// EMULATOR_MEMORY          the GPU's memory in bytes
// EMULATOR_DRIVER_VERSION  such as 11020
// EMULATOR_FAIL            name:n:code makes the n-th call of that function from now return that code
// EMULATOR_DEFECT          "graph" drops each graph's last launch, "cublas" negates GEMMs, "pdl" makes
//                          the wait for the previous grid return early, and a kernel's name negates
//                          its tensor-core products
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "abi.h"

struct Launch {
    const CompiledKernel *kernel;
    unsigned grid_size, dynamic_shared_bytes;
    bool uses_pdl;
    std::vector<uint64_t> arguments;
};

// A launch, or a host function if `launch.kernel` is null.
struct Operation {
    Launch launch;
    std::function<void()> function;
};

[[noreturn]] void report_violation(const std::string &rule);
int get_planted_failure(const char *function);
bool has_defect(const char *name);
void require_device_memory(const void *start, size_t bytes);
void require_context();
bool is_capturing();
void enqueue(void *stream, std::function<void()> function);
void run_operations(std::vector<Operation> &operations);

#define REQUIRE(condition) ((condition) ? (void)0 : report_violation(std::string(__func__) + " requires " #condition))
