// The OpenCL 1.2 definitions of the names that the kernels share with CUDA. They use no sub-groups,
// half arithmetic or doubles.

// Only explicit fma calls are fused, so that all variants of a kernel round identically.
#pragma OPENCL FP_CONTRACT OFF

#define KERNEL __kernel __attribute__((reqd_work_group_size(BLOCK_SIZE, 1, 1))) void NAME
// PoCL shares local memory among work-groups if it is passed to a function that is not inlined.
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define RESTRICT restrict
#define UNROLL_ALWAYS _Pragma("unroll") // for a loop that PoCL otherwise miscompiles
#if IS_CPU // unrolled code gains little there, and compiles slowly
#define UNROLL
#else
#define UNROLL UNROLL_ALWAYS
#endif

#define THREAD_INDEX ((int)get_local_id(0))
#define BLOCK_INDEX ((int)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// Ends a kernel that has both barriers and an early return. Without it, PoCL makes every
// work-item take the last branch that the first one took.
#define RECONVERGE() BARRIER()
#define launch_dependents()
#define wait_for_previous_grid()

#define load_streaming(address) (*(address))
#define fmaf fma
#define fmaxf fmax
#define sqrtf sqrt
#define expf exp
#define erff erf
#define tanhf tanh
#define sinpif sinpi
#define cospif cospi

INLINE float half_to_float(ushort bits) { return vload_half(0, (const __private half *)&bits); }

INLINE uint pack_half2(float low, float high) {
    ushort low_bits, high_bits;
    vstore_half_rte(low, 0, (__private half *)&low_bits);
    vstore_half_rte(high, 0, (__private half *)&high_bits);
    return low_bits | (uint)high_bits << 16;
}

// Not every device has 64-bit atomics.
INLINE void atomic_add_64(GLOBAL ulong *sum, ulong value) {
    const uint high = (uint)((value + atomic_add((GLOBAL uint *)sum, (uint)value)) >> 32);
    if (high) atomic_add((GLOBAL uint *)sum + 1, high);
}

// The odd stride avoids bank conflicts between the threads that add.
#define REDUCTION_FLOATS(count) ((count) * (BLOCK_SIZE + 2))

// Stores in results[i] the sum or the maximum of every thread's values[i].
INLINE void block_reduce(bool is_max, const float *values, int count, LOCAL float *results) {
    LOCAL float *inputs = results + count;
    UNROLL for (int i = 0; i < count; i++) inputs[i * (BLOCK_SIZE + 1) + THREAD_INDEX] = values[i];
    BARRIER();
    for (int i = THREAD_INDEX; i < count; i += BLOCK_SIZE) {
        float value = inputs[i * (BLOCK_SIZE + 1)];
        for (int thread = 1; thread < BLOCK_SIZE; thread++) {
            const float next = inputs[i * (BLOCK_SIZE + 1) + thread];
            value = is_max ? fmax(value, next) : value + next;
        }
        results[i] = value;
    }
    BARRIER();
}

#define BLOCK_REDUCE_SUM(values, results) block_reduce(false, values, sizeof(values) / sizeof(float), results)
#define BLOCK_REDUCE_MAX(values, results) block_reduce(true, values, sizeof(values) / sizeof(float), results)
