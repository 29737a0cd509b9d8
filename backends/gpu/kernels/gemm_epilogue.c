// Applies the epilogue to the output of a cuBLAS GEMM, which is in INPUT_FORMAT: F32 or BF16.

#include "epilogue.h"

#define BLOCKS_PER_SLOT CEIL_DIV(NUM_OUTPUTS / 2, PAIRS_PER_THREAD * BLOCK_SIZE)

KERNEL(GLOBAL const Token *RESTRICT tokens, GLOBAL const uint *gemm_output, EPILOGUE_PARAMETERS) {
    const int slot = BLOCK_INDEX / BLOCKS_PER_SLOT;
    const int first_pair = BLOCK_INDEX % BLOCKS_PER_SLOT * PAIRS_PER_THREAD * BLOCK_SIZE + THREAD_INDEX;
    launch_dependents_and_wait();
    EpilogueOperands operands[PAIRS_PER_THREAD];
    float2 values[PAIRS_PER_THREAD];
    UNROLL for (int i = 0; i < PAIRS_PER_THREAD; i++) {
        const int pair = first_pair + i * BLOCK_SIZE;
        if (pair >= NUM_OUTPUTS / 2) continue;
        operands[i] = prefetch_epilogue(EPILOGUE_ARGUMENTS, tokens, slot, 2 * pair);
        load_residual(EPILOGUE_ARGUMENTS, &operands[i]);
        const long index = (long)slot * (NUM_OUTPUTS / 2) + pair;
#if INPUT_FORMAT == F32
        values[i] = ((GLOBAL const float2 *)gemm_output)[index];
#else
        const uint bits = gemm_output[index];
        values[i].x = extract_bf16(&bits, 0);
        values[i].y = extract_bf16(&bits, 1);
#endif
    }
    UNROLL for (int i = 0; i < PAIRS_PER_THREAD; i++)
        if (first_pair + i * BLOCK_SIZE < NUM_OUTPUTS / 2) apply_epilogue(EPILOGUE_ARGUMENTS, operands[i], values[i].x, values[i].y);
}
