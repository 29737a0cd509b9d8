// The CUDA definitions of the names that the kernels share with OpenCL. NVRTC has no headers.

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

// Without the minimum of 1 block, ptxas saves registers by delaying each load until its first use.
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_SIZE, 1) NAME
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__ __align__(16)
#define RESTRICT // __restrict__ would let a load move ahead of wait_for_previous_grid
#define UNROLL _Pragma("unroll")
#define UNROLL_ALWAYS UNROLL

#define THREAD_INDEX ((int)threadIdx.x)
#define BLOCK_INDEX ((int)blockIdx.x)
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define RECONVERGE()

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define atomic_add atomicAdd
#define atomic_add_64(sum, value) atomicAdd((unsigned long long *)(sum), value)
#define mul_hi __umul64hi
// Weights are read once, and must not evict the activations from the cache.
#define load_streaming __ldcs

#ifdef __CUDACC_RTC__ // the emulator defines these for the host
INLINE float half_to_float(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE uint pack_half2(float low, float high) {
    uint bits;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
#else
    asm("{.reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(bits) : "f"(low), "f"(high));
#endif
    return bits;
}

#if __CUDA_ARCH__ >= 800
INLINE uint pack_bf16x2(float low, float high) {
    uint bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}
#endif

#if __CUDA_ARCH__ >= 900 // both do nothing in a launch without PDL
INLINE void launch_dependents() { asm volatile("griddepcontrol.launch_dependents;"); }
INLINE void wait_for_previous_grid() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
INLINE void launch_dependents() {}
INLINE void wait_for_previous_grid() {}
#endif
#endif

#define WARP_SIZE 32
#define FULL_MASK 0xffffffffu
#define ROUND_UP_TO_WARP(count) (((count) + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE)
#define REDUCTION_FLOATS(count) (ROUND_UP_TO_WARP(count) * (1 + BLOCK_SIZE / WARP_SIZE))

INLINE float combine(bool is_max, float a, float b) { return is_max ? fmaxf(a, b) : a + b; }

// Stores in results[i] the sum or the maximum of every thread's values[i].
// Both branches add in the same order, so a sum does not depend on COUNT.
template <int COUNT> INLINE void block_reduce(bool is_max, float (&values)[COUNT], float *results) {
    const int lane = THREAD_INDEX % WARP_SIZE;
    const int stride = ROUND_UP_TO_WARP(COUNT);
    float *warp_results = results + stride * (1 + THREAD_INDEX / WARP_SIZE);
    if (COUNT <= 6) {
        UNROLL for (int i = 0; i < COUNT; i++) {
            float value = values[i];
            UNROLL for (int offset = WARP_SIZE / 2; offset > 0; offset /= 2)
                value = combine(is_max, value, __shfl_xor_sync(FULL_MASK, value, offset));
            if (lane == 0) warp_results[i] = value;
        }
    } else {
        // A reduce-scatter takes one shuffle for each value instead of five.
        UNROLL for (int first = 0; first < COUNT; first += WARP_SIZE) {
            float partial[WARP_SIZE];
            UNROLL for (int i = 0; i < WARP_SIZE; i++) partial[i] = first + i < COUNT ? values[first + i] : 0.0f;
            UNROLL for (int offset = WARP_SIZE / 2; offset > 0; offset /= 2) {
                UNROLL for (int i = 0; i < WARP_SIZE / 2; i++) {
                    if (i >= offset) continue;
                    const float low = partial[i], high = partial[i + offset];
                    const float received = __shfl_xor_sync(FULL_MASK, lane & offset ? low : high, offset);
                    partial[i] = combine(is_max, lane & offset ? high : low, received);
                }
            }
            warp_results[first + lane] = partial[0];
        }
    }
    BARRIER();
    for (int i = THREAD_INDEX; i < COUNT; i += BLOCK_SIZE) {
        float value = results[stride + i];
        UNROLL for (int warp = 1; warp < BLOCK_SIZE / WARP_SIZE; warp++)
            value = combine(is_max, value, results[stride * (1 + warp) + i]);
        results[i] = value;
    }
    BARRIER();
}

#define BLOCK_REDUCE_SUM(values, results) block_reduce(false, values, results)
#define BLOCK_REDUCE_MAX(values, results) block_reduce(true, values, results)
