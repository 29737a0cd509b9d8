// CUDA's built-ins and the kernels' PTX wrappers, for a kernel that the host's compiler builds.
#pragma once

#include "abi.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(block_size, min_blocks)
#define __align__(bytes) __attribute__((aligned(bytes)))
// The scheduler saves and restores this section when it switches blocks.
#define __shared__ static __attribute__((section("static_shared")))
#define DYNAMIC_SHARED(name) uint4 *name = (uint4 *)emulator_dynamic_shared

extern "C" {
[[gnu::weak, gnu::visibility("hidden")]] extern char __start_static_shared[], __stop_static_shared[];
float fmaf(float, float, float), fmaxf(float, float), sqrtf(float), expf(float), exp2f(float), erff(float), tanhf(float);
double sin(double), cos(double);
}

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };

#define __syncthreads emulator_barrier
#define __threadfence()
#define __shfl_xor_sync(mask, value, offset) emulator_shuffle_xor(value, offset)
#define __ldcg(address) (*(address))
#define __ldcs(address) (*(address))
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define __umul64hi(a, b) (unsigned long)((unsigned __int128)(a) * (b) >> 64)

#define launch_dependents()
#define wait_for_previous_grid emulator_wait_for_previous_grid
#define mma_16x8x16 emulator_mma
#define load_matrices emulator_load_matrices
#define copy_async emulator_copy_async
#define commit_copies emulator_commit_copies
#define prefetch_l2 emulator_prefetch_l2
#define exp2_approximate exp2f
#define mask_and_set(a, mask, bits) ((a) & (mask) | (bits))
template <int PENDING> void wait_copies() { emulator_wait_copies(PENDING); }

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }
static inline float sinpif(float x) { return sin(x * 3.14159265358979323846); }
static inline float cospif(float x) { return cos(x * 3.14159265358979323846); }

template <class Sum> Sum atomicAdd(Sum *sum, decltype(Sum()) value) { return (*sum += value) - value; }

static inline unsigned atomicInc(unsigned *counter, unsigned limit) {
    const unsigned previous = *counter;
    *counter = previous >= limit ? 0 : previous + 1;
    return previous;
}

static inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }

static inline unsigned pack_half2(float low, float high) {
    return __builtin_bit_cast(unsigned short, (_Float16)low) | (unsigned)__builtin_bit_cast(unsigned short, (_Float16)high) << 16;
}

static inline unsigned to_bf16(float value) {
    const unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline unsigned pack_bf16x2(float low, float high) { return to_bf16(low) | to_bf16(high) << 16; }

static inline unsigned fma_half2(unsigned a, unsigned b, unsigned c) {
    return pack_half2(half_to_float(a) * half_to_float(b) + half_to_float(c),
                      half_to_float(a >> 16) * half_to_float(b >> 16) + half_to_float(c >> 16));
}

static inline unsigned multiply_half2(unsigned a, unsigned b) { return fma_half2(a, b, 0x80008000); }

static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long bytes = (unsigned long)high << 32 | low;
    auto select = [=](int i) { return (bytes >> (selector >> 4 * i & 7) * 8 & 255) << 8 * i; };
    return select(0) | select(1) | select(2) | select(3);
}

template <auto kernel> struct KernelCaller;
template <class... Parameter, void (*kernel)(Parameter...)> struct KernelCaller<kernel> {
    static constexpr unsigned char sizes[] = {sizeof(Parameter)...};
    template <unsigned... i> static void call(void **parameters) { kernel(*(Parameter *)parameters[i]...); }
    static constexpr CompiledKernel describe(const char *name, unsigned block_size) {
        return {name, block_size, sizeof...(Parameter), sizes, call<__integer_pack(sizeof...(Parameter))...>,
                __start_static_shared, __stop_static_shared};
    }
};

#define QUOTE(name) #name
#define EXPORT(name) extern "C" const CompiledKernel emulator_kernel = KernelCaller<name>::describe(QUOTE(name), BLOCK_SIZE);
