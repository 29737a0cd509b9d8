// Normalizes each query and key head of the QKV matmul's output, then applies the RoPE and KV-cache
// epilogue. THREADS_PER_HEAD threads take a head.

#include "norm.h"
#include "epilogue.h"

#define ALL_HEADS (NUM_HEADS + 2 * NUM_KV_HEADS)
#define HEADS_IN_BLOCK (BLOCK_SIZE / THREADS_PER_HEAD)
#define BLOCKS_PER_SLOT CEIL_DIV(ALL_HEADS, HEADS_IN_BLOCK)
#define PAIRS_PER_THREAD CEIL_DIV(HEAD_STRIDE / 2, THREADS_PER_HEAD)

KERNEL(GLOBAL const Token *RESTRICT tokens, GLOBAL const float *RESTRICT qkv, GLOBAL const float *query_norm,
       GLOBAL const float *key_norm, EPILOGUE_PARAMETERS) {
    SHARED float2 thread_sums[BLOCK_SIZE]; // of the values, and of their squares
    const int slot = BLOCK_INDEX / BLOCKS_PER_SLOT;
    const int unclamped_head = BLOCK_INDEX % BLOCKS_PER_SLOT * HEADS_IN_BLOCK + THREAD_INDEX / THREADS_PER_HEAD;
    const int head = min(unclamped_head, ALL_HEADS - 1);
    const int lane = THREAD_INDEX % THREADS_PER_HEAD;
    GLOBAL const float2 *norm = (GLOBAL const float2 *)(head < NUM_HEADS ? query_norm : key_norm);
    launch_dependents();
    EpilogueOperands operands[PAIRS_PER_THREAD];
    float2 weights[PAIRS_PER_THREAD], biases[PAIRS_PER_THREAD], values[PAIRS_PER_THREAD];
    UNROLL for (int i = 0; i < PAIRS_PER_THREAD; i++) {
        const int pair = min(i * THREADS_PER_HEAD + lane, HEAD_STRIDE / 2 - 1);
        operands[i] = prefetch_epilogue(EPILOGUE_ARGUMENTS, tokens, slot, head * HEAD_STRIDE + 2 * pair);
        weights[i] = norm[pair];
        biases[i] = norm[HEAD_STRIDE / 2 + pair];
    }
    wait_for_previous_grid();

    float2 sums = {0.0f, 0.0f};
    UNROLL for (int i = 0; i < PAIRS_PER_THREAD; i++) {
        values[i] = *(GLOBAL const float2 *)(qkv + (long)slot * NUM_OUTPUTS + operands[i].output);
        if (i * THREADS_PER_HEAD + lane >= HEAD_STRIDE / 2) continue;
        sums.x += values[i].x + values[i].y;
        sums.y = fmaf(values[i].x, values[i].x, fmaf(values[i].y, values[i].y, sums.y));
    }
    thread_sums[THREAD_INDEX] = sums;
    BARRIER();
    float sum = 0.0f, sum_of_squares = 0.0f;
    UNROLL for (int i = 0; i < THREADS_PER_HEAD; i++) {
        sum += thread_sums[THREAD_INDEX - lane + i].x;
        sum_of_squares += thread_sums[THREAD_INDEX - lane + i].y;
    }
    const Moments moments = compute_moments(sum, sum_of_squares);
    UNROLL for (int i = 0; i < PAIRS_PER_THREAD; i++) {
        if (head < NUM_HEADS + NUM_KV_HEADS) {
            values[i].x = apply_norm(values[i].x, moments, weights[i].x, biases[i].x);
            values[i].y = apply_norm(values[i].y, moments, weights[i].y, biases[i].y);
        }
        if (unclamped_head < ALL_HEADS && i * THREADS_PER_HEAD + lane < HEAD_STRIDE / 2)
            apply_epilogue(EPILOGUE_ARGUMENTS, operands[i], values[i].x, values[i].y);
    }
    RECONVERGE();
}
