// Prefill matmul without tensor cores: a block computes TILE_SIZE outputs for TILE_SIZE tokens, and
// each thread a square of THREAD_TILE by THREAD_TILE of them.

#include "weights.h"
#include "epilogue.h"

#define THREAD_TILE 4
#define STEP_VECTORS (BLOCK_SIZE / TILE_SIZE)
#define STEP_INPUTS (STEP_VECTORS * VECTOR_WIDTH)

KERNEL(GLOBAL const Token *RESTRICT tokens, int slot_count, GLOBAL const uint4 *RESTRICT weights,
       GLOBAL const float *RESTRICT in, EPILOGUE_PARAMETERS) {
    SHARED float4 weight_tile[STEP_INPUTS][TILE_SIZE / THREAD_TILE], input_tile[STEP_INPUTS][TILE_SIZE / THREAD_TILE];
    const int token_blocks = CEIL_DIV(slot_count, TILE_SIZE);
    const int first_slot = BLOCK_INDEX % token_blocks * TILE_SIZE, first_row = BLOCK_INDEX / token_blocks * TILE_SIZE;
    const int row_group = THREAD_INDEX % (TILE_SIZE / THREAD_TILE), token_group = THREAD_INDEX / (TILE_SIZE / THREAD_TILE);
    const int load_row = THREAD_INDEX % TILE_SIZE, load_offset = THREAD_INDEX / TILE_SIZE;
    wait_for_previous_grid();
    launch_dependents();

    float sums[THREAD_TILE][THREAD_TILE] = {{0.0f}};
    for (int first = 0; first < NUM_VECTORS; first += STEP_VECTORS) {
        float w[VECTOR_WIDTH] = {0.0f}, x[VECTOR_WIDTH] = {0.0f};
        const int vector = first + load_offset;
        if (vector < NUM_VECTORS) {
            load_row_vector(weights, min(first_row + load_row, NUM_OUTPUTS - 1), vector, w);
            load_vector(in, (long)min(first_slot + load_row, slot_count - 1) * NUM_VECTORS + vector, x);
        }
        BARRIER();
        UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) {
            ((LOCAL float *)weight_tile[load_offset * VECTOR_WIDTH + i])[load_row] = w[i];
            ((LOCAL float *)input_tile[load_offset * VECTOR_WIDTH + i])[load_row] = x[i];
        }
        BARRIER();
        UNROLL for (int k = 0; k < STEP_INPUTS; k++) {
            unpack_float4(weight_tile[k][row_group], w);
            unpack_float4(input_tile[k][token_group], x);
            UNROLL for (int token = 0; token < THREAD_TILE; token++)
                UNROLL for (int row = 0; row < THREAD_TILE; row++) sums[token][row] = fmaf(w[row], x[token], sums[token][row]);
        }
    }
    UNROLL for (int token = 0; token < THREAD_TILE; token++) {
        const int slot = first_slot + token_group * THREAD_TILE + token;
        const int output = first_row + row_group * THREAD_TILE;
        UNROLL for (int row = 0; row < THREAD_TILE; row += 2)
            if (slot < slot_count && output < NUM_OUTPUTS)
                run_epilogue(EPILOGUE_ARGUMENTS, tokens, slot, output + row, sums[token][row], sums[token][row + 1]);
    }
}
