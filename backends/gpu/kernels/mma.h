// Tensor cores and asynchronous copies, from sm_80 on.
//
// In mma.m16n8k16 the lanes of a warp make 8 groups of 4. A lane supplies a quarter of the inputs of
// rows GROUP_ID and GROUP_ID + 8 of A, and of column GROUP_ID of B. It receives columns
// 2 * LANE_IN_GROUP and the next, of those two rows.

#define LANE (THREAD_INDEX & (WARP_SIZE - 1))
#define WARP_INDEX ((int)(threadIdx.x / WARP_SIZE))
#define GROUP_ID (LANE >> 2)
#define LANE_IN_GROUP (LANE & 3)
#define NUM_WARPS (BLOCK_SIZE / WARP_SIZE)

#ifdef __CUDACC_RTC__ // the emulator defines these for the host
#define DYNAMIC_SHARED(name) extern __shared__ uint4 name[]

#define MMA(type)                                                                                       \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                   \
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                     \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

INLINE void mma_16x8x16(bool is_bf16, const uint *a, const uint *b, float *sums) {
    if (is_bf16) MMA("bf16");
    else MMA("f16");
}

INLINE uint to_shared_address(const void *pointer) { return (uint)__cvta_generic_to_shared(pointer); }

#define LDMATRIX(suffix)                                                                \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3]) \
                 : "r"(to_shared_address(row)) : "memory")

// Loads four 8x8 matrices. Lane i gives row i % 8 of matrix i / 8.
INLINE void load_matrices(bool is_transposed, const uint4 *row, uint *fragments) {
    if (is_transposed) LDMATRIX(".trans");
    else LDMATRIX("");
}

// Copies a word to shared memory. Unless is_valid, it stores zeros and does not read the source.
INLINE void copy_async(uint4 *target, const uint4 *source, bool is_valid) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(to_shared_address(target)), "l"(source), "r"(is_valid ? 16 : 0) : "memory");
}

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's committed groups are incomplete.
template <int PENDING> INLINE void wait_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

// L2 is coherent, so this is safe before wait_for_previous_grid.
INLINE void prefetch_l2(const uint4 *source, int word_count) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(source), "r"(16 * word_count));
#endif
}

INLINE uint fma_half2(uint a, uint b, uint c) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

INLINE uint multiply_half2(uint a, uint b) {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

// (a & mask) | bits in one instruction.
INLINE uint mask_and_set(uint a, uint mask, uint bits) {
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(a) : "r"(mask), "r"(bits));
    return a;
}

INLINE float exp2_approximate(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#endif
