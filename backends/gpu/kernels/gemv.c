// Decode matmul without tensor cores: a block reads ROWS rows of the weights once for up to 8 TOKENS.
//
// A block sees its whole input, so the norm needs no launch of its own. Its moments are summed
// beside the dot products, and applied to them afterwards:
//
//     w . norm(x) = inverse_deviation * (w . (gamma * x) - mean * (w . gamma)) + w . beta
//
// The order of each sum depends on BLOCK_SIZE alone, not on the batch.

#include "weights.h"
#include "norm.h"
#include "epilogue.h"

#define QUADS (ROWS / QUAD_ROWS)
// sums: [ROWS][COLUMNS] dot products, then each token's sum of squares, then its sum of values
#define COLUMNS (TOKENS + (NORM == LAYER_NORM ? 2 : 0))
#define SQUARES_OFFSET (ROWS * COLUMNS)
#define TOTALS_OFFSET (SQUARES_OFFSET + TOKENS)
#define NUM_SUMS (SQUARES_OFFSET + NORM * TOKENS)

INLINE float accumulate_dot(float sum, const float *a, const float *b) {
    UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) sum = fmaf(a[i], b[i], sum);
    return sum;
}

INLINE void accumulate_column(float weights[ROWS][VECTOR_WIDTH], const float *x, int column, float *sums) {
    UNROLL for (int row = 0; row < ROWS; row++)
        sums[row * COLUMNS + column] = accumulate_dot(sums[row * COLUMNS + column], weights[row], x);
}

INLINE void accumulate_vector(const PackedQuad *quads, int vector, GLOBAL const float *in, GLOBAL const float *norm,
                              float *sums) {
    float weights[ROWS][VECTOR_WIDTH], x[VECTOR_WIDTH];
    UNROLL for (int row = 0; row < ROWS; row++) {
        const PackedQuad *quad = quads + row / QUAD_ROWS;
        dequantize(quad->bits + row % QUAD_ROWS * QUAD_PLANES, extract_half(quad->scales, row % QUAD_ROWS), weights[row]);
    }
#if NORM
    float gamma[VECTOR_WIDTH];
    load_vector(norm, vector, gamma);
#endif
#if NORM == LAYER_NORM
    load_vector(norm, NUM_VECTORS + vector, x);
    accumulate_column(weights, gamma, TOKENS, sums);
    accumulate_column(weights, x, TOKENS + 1, sums);
#endif
    UNROLL for (int token = 0; token < TOKENS; token++) {
        load_vector(in, token * NUM_VECTORS + vector, x);
#if NORM
        sums[SQUARES_OFFSET + token] = accumulate_dot(sums[SQUARES_OFFSET + token], x, x);
        UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) {
#if NORM == LAYER_NORM
            sums[TOTALS_OFFSET + token] += x[i];
#endif
            x[i] *= gamma[i];
        }
#endif
        accumulate_column(weights, x, token, sums);
    }
}

INLINE float compute_output(LOCAL const float *sums, int row, int token) {
    LOCAL const float *dots = sums + row * COLUMNS;
#if NORM == LAYER_NORM
    const Moments moments = compute_moments(sums[TOTALS_OFFSET + token], sums[SQUARES_OFFSET + token]);
    return moments.inverse_deviation * (dots[token] - moments.mean * dots[TOKENS]) + dots[TOKENS + 1];
#elif NORM
    return compute_moments(0.0f, sums[SQUARES_OFFSET + token]).inverse_deviation * dots[token];
#else
    return dots[token];
#endif
}

// Issues every load before the first is used.
INLINE void prefetch_weights(GLOBAL const uint4 *weights, int first_row, int first_vector,
                             PackedQuad quads[PREFETCH_DEPTH][QUADS]) {
    UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++)
        UNROLL for (int quad = 0; quad < QUADS; quad++)
            load_quad(weights, first_row / QUAD_ROWS + quad, min(first_vector + d * BLOCK_SIZE, NUM_VECTORS - 1), &quads[d][quad]);
}

// MASK is 0, 1, or the parameter is_masked.
KERNEL(GLOBAL const Token *RESTRICT tokens, int token_blocks, int is_masked, GLOBAL const uint4 *RESTRICT weights,
       GLOBAL const float *RESTRICT in, GLOBAL const float *RESTRICT norm, EPILOGUE_PARAMETERS) {
    SHARED float reduction[REDUCTION_FLOATS(NUM_SUMS)];
    // Blocks that share weights run together, and find them in the cache.
    const int first_slot = TOKENS == 1 ? 0 : BLOCK_INDEX % token_blocks * TOKENS;
    const int first_row = (TOKENS == 1 ? BLOCK_INDEX : BLOCK_INDEX / token_blocks) * ROWS;
    if (MASK && count_active_tokens(tokens + first_slot, TOKENS) == 0) {
        launch_dependents_and_wait();
        return;
    }
    const int token = THREAD_INDEX % TOKENS, row = THREAD_INDEX / TOKENS * 2; // of this thread's epilogue
    EpilogueOperands operands;
    if (row < ROWS) operands = prefetch_epilogue(EPILOGUE_ARGUMENTS, tokens, first_slot + token, first_row + row);
    PackedQuad quads[PREFETCH_DEPTH][QUADS];
    prefetch_weights(weights, first_row, THREAD_INDEX, quads);
    wait_for_previous_grid();
    launch_dependents();
    if (row < ROWS) load_residual(EPILOGUE_ARGUMENTS, &operands);
    in += (long)first_slot * (NUM_VECTORS * VECTOR_WIDTH);

    float sums[NUM_SUMS];
    UNROLL for (int i = 0; i < NUM_SUMS; i++) sums[i] = 0.0f;
    for (int first = THREAD_INDEX; first < NUM_VECTORS; first += PREFETCH_DEPTH * BLOCK_SIZE) {
        if (first != THREAD_INDEX) prefetch_weights(weights, first_row, first, quads);
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++)
            if (NUM_VECTORS % (PREFETCH_DEPTH * BLOCK_SIZE) == 0 || first + d * BLOCK_SIZE < NUM_VECTORS)
                accumulate_vector(quads[d], first + d * BLOCK_SIZE, in, norm, sums);
    }
    BLOCK_REDUCE_SUM(sums, reduction);
    if (row < ROWS)
        apply_epilogue(EPILOGUE_ARGUMENTS, operands, compute_output(reduction, row, token), compute_output(reduction, row + 1, token));
    RECONVERGE();
}
