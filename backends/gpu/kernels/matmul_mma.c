// Matmul on tensor cores, for decode and prefill. A block reads BLOCK_ROWS rows of the weights once
// for TOKENS tokens, through a pipeline of NUM_STAGES asynchronous copies to shared memory.
//
// Weights are the A operand and tokens the B operand. The order of a dot product's terms is free if
// both sides agree, so a lane takes one whole vector of each of its LANE_ROWS consecutive rows: the
// stored 16-byte words are the fragments.
//
// The inputs are dealt to SEGMENTS segments in units of SEGMENT_UNIT vectors. Each segment is summed
// in order, and then the segments are. They go either to WARPS_K warps of a block, or to GRID_SPLITS
// blocks (split-K). The order of every sum thus depends on SEGMENTS alone, not on the batch.

#include "mma.h"
#include "weights.h"
#include "epilogue.h"
#if FUSED_NORM // the input is one token in float32, which each block normalizes for itself
#include "block_norm.h"
#endif

#define SEGMENTS (WARPS_K * GRID_SPLITS)
#define SEGMENT_UNIT 16
#define STAGE_COUNT CEIL_DIV(CEIL_DIV(NUM_VECTORS, SEGMENT_UNIT * SEGMENTS) * SEGMENT_UNIT, STAGE_VECTORS)
#define PADDED_VECTORS (STAGE_COUNT * STAGE_VECTORS * SEGMENTS)

#define WARPS_N (NUM_WARPS / WARPS_K)
#define LANE_ROWS (2 * ROW_TILES)
#define WARP_ROWS (8 * LANE_ROWS)
#define BLOCK_ROWS (WARPS_N * WARP_ROWS)
#define TOKEN_TILES CEIL_DIV(TOKENS, 8)

// stage: for each warp [WARP_PLANES][STAGE_VECTORS] weights and [scale word][quad] scales,
//        then [WARPS_K][TOKENS][STAGE_VECTORS] inputs. launch_config.go computes the same sizes.
#define LANE_PLANES (LANE_ROWS * QUAD_PLANES / QUAD_ROWS)
#define WARP_PLANES (8 * LANE_PLANES)
#define WARP_QUADS (WARP_ROWS / QUAD_ROWS)
#define WARP_SCALE_WORDS (IS_QUANTIZED ? WARP_QUADS * STAGE_VECTORS / SCALE_WORD_VECTORS : 0)
#define WARP_WORDS (WARP_PLANES * STAGE_VECTORS + WARP_SCALE_WORDS)
#define INPUT_WORDS (FUSED_NORM ? 0 : WARPS_K * TOKENS * STAGE_VECTORS)
#define STAGE_WORDS (NUM_WARPS * WARP_WORDS + INPUT_WORDS)

#define SUM_STRIDE (BLOCK_ROWS + 4)
#define PAIR_COUNT (TOKENS * BLOCK_ROWS / 2)
#define EPILOGUE_BATCH MIN(8, CEIL_DIV(PAIR_COUNT, BLOCK_SIZE))
#define PREFETCHES_EPILOGUE (PAIR_COUNT <= 2 * BLOCK_SIZE)

typedef float Accumulators[ROW_TILES][TOKEN_TILES][4];

// The matrix vector that is a segment's index-th. It is additive over a stage's start and an offset in it.
INLINE uint to_matrix_vector(uint index, uint segment) {
    return (index / SEGMENT_UNIT * SEGMENTS + segment) * SEGMENT_UNIT + index % SEGMENT_UNIT;
}

INLINE bool is_in_matrix(uint vector) { return PADDED_VECTORS == NUM_VECTORS || vector < NUM_VECTORS; }

// Two groups load together, so odd groups swap the halves of each 128 bytes to avoid bank conflicts.
INLINE uint swizzle(uint vector, uint group) { return vector ^ group % 2 * 4; }

INLINE uint plane_offset(uint plane) {
    return plane * NUM_VECTORS + (IS_QUANTIZED ? plane / QUAD_PLANES * SCALE_WORDS : 0);
}

// `weights` points at the warp's first row, which is followed by row_count rows of the matrix.
INLINE void copy_weights(uint4 *target, const uint4 *weights, int row_count, uint stage, uint segment) {
    const bool has_all_rows = NUM_OUTPUTS % BLOCK_ROWS == 0;
    const uint stage_vector = to_matrix_vector(stage * STAGE_VECTORS, 0);
    const uint offset = (uint)LANE % STAGE_VECTORS;
    const uint vector = stage_vector + to_matrix_vector(offset, segment);
    UNROLL for (uint first = 0; first < WARP_PLANES; first += WARP_SIZE / STAGE_VECTORS) {
        const uint plane = first + (uint)LANE / STAGE_VECTORS;
        const bool is_valid = (has_all_rows || (int)plane * QUAD_ROWS / QUAD_PLANES < row_count) && is_in_matrix(vector);
        copy_async(target + plane * STAGE_VECTORS + swizzle(offset, plane / LANE_PLANES),
                   weights + vector + plane_offset(plane), is_valid);
    }
#if IS_QUANTIZED
    UNROLL for (uint first = 0; first < WARP_SCALE_WORDS; first += WARP_SIZE) {
        const uint index = first + LANE;
        const uint quad = index % WARP_QUADS;
        const uint scale_vector = stage_vector + to_matrix_vector(index / WARP_QUADS * SCALE_WORD_VECTORS, segment);
        const bool is_valid = (has_all_rows || (int)quad * QUAD_ROWS < row_count) && is_in_matrix(scale_vector);
        if (index < WARP_SCALE_WORDS)
            copy_async(target + WARP_PLANES * STAGE_VECTORS + index,
                       weights + quad * QUAD_STRIDE + QUAD_PLANES * NUM_VECTORS + scale_vector / SCALE_WORD_VECTORS, is_valid);
    }
#endif
}

INLINE void copy_inputs(uint4 *target, const uint4 *in, int token_count, uint stage, uint first_segment) {
    const uint offset = (uint)THREAD_INDEX % STAGE_VECTORS;
    UNROLL for (int first = 0; first < INPUT_WORDS; first += BLOCK_SIZE) {
        const uint row = (uint)first / STAGE_VECTORS + (uint)THREAD_INDEX / STAGE_VECTORS;
        const uint token = row % TOKENS;
        const uint segment = WARPS_K == 1 ? first_segment : row / TOKENS;
        const uint vector = to_matrix_vector(stage * STAGE_VECTORS, 0) + to_matrix_vector(offset, segment);
        if (first + BLOCK_SIZE <= INPUT_WORDS || row < WARPS_K * TOKENS)
            copy_async(target + row * STAGE_VECTORS + swizzle(offset, token), in + vector + token * NUM_VECTORS,
                       (int)token < token_count && is_in_matrix(vector));
    }
}

// Converts values 2 * pair and the next of a vector. A quant goes into the mantissa of 1024.0, since
// integer conversion is slow, and an exact fma removes the offset.
INLINE uint dequantize_half2(const uint *bits, int pair, uint scale) {
#if FORMAT == Q8
    const uint biased = __byte_perm(bits[pair / 2], 0x64, pair % 2 ? 0x4342 : 0x4140);
    return multiply_half2(fma_half2(biased, 0x3c003c00, 0xe480e480), scale);
#elif FORMAT == Q4
    const uint biased = mask_and_set(bits[0] >> pair / 2 * 8, pair % 2 ? 0x00f000f0 : 0x000f000f, 0x64006400);
    const uint quants = pair % 2 ? fma_half2(biased, 0x2c002c00, 0xd480d480) : fma_half2(biased, 0x3c003c00, 0xe408e408);
    return multiply_half2(quants, scale);
#else
    return bits[pair];
#endif
}

// Loads the A fragments of one quantization block: two for each row tile.
INLINE void load_weight_fragments(const uint4 *stage, int block, uint fragments[ROW_TILES][2][4]) {
    uint bits[4 * LANE_PLANES], scales[ROW_TILES] = {};
    const uint4 *planes = stage + GROUP_ID * LANE_PLANES * STAGE_VECTORS;
    UNROLL for (int plane = 0; plane < LANE_PLANES; plane++)
        unpack_uint4(planes[plane * STAGE_VECTORS + swizzle(4 * block + LANE_IN_GROUP, GROUP_ID)], bits + 4 * plane);
#if IS_QUANTIZED
    const uint4 *scale_words = stage + WARP_PLANES * STAGE_VECTORS + block / 2 * WARP_QUADS + GROUP_ID * (ROW_TILES / 2);
    UNROLL for (int quad = 0; quad < ROW_TILES / 2; quad++) {
        const uint2 quad_scales = ((const uint2 *)(scale_words + quad))[block % 2];
        scales[2 * quad] = quad_scales.x;
        scales[2 * quad + 1] = quad_scales.y;
    }
#endif
    UNROLL for (int row = 0; row < LANE_ROWS; row++) {
        const uint scale = __byte_perm(scales[row / 2], 0, row % 2 ? 0x3232 : 0x1010);
        UNROLL for (int pair = 0; pair < 4; pair++)
            fragments[row / 2][pair / 2][pair % 2 * 2 + row % 2] = dequantize_half2(bits + row * QUAD_PLANES, pair, scale);
    }
}

INLINE void multiply_stage(const uint4 *weights, const uint4 *inputs, Accumulators sums) {
    UNROLL for (int block = 0; block < STAGE_VECTORS / BLOCK_VECTORS; block++) {
        uint a[ROW_TILES][2][4];
        load_weight_fragments(weights, block, a);
        UNROLL for (int token_tile = 0; token_tile < TOKEN_TILES; token_tile++) {
            const uint token = 8 * token_tile + (uint)GROUP_ID % TOKENS;
            const uint index = FUSED_NORM ? to_matrix_vector(4 * block, 0) + LANE_IN_GROUP
                                          : token * STAGE_VECTORS + swizzle(4 * block + LANE_IN_GROUP, token);
            uint b[4];
            unpack_uint4(inputs[index], b);
            UNROLL for (int step = 0; step < 2; step++)
                UNROLL for (int tile = 0; tile < ROW_TILES; tile++)
                    mma_16x8x16(FORMAT == BF16, a[tile][step], b + 2 * step, sums[tile][token_tile]);
        }
    }
}

// Split-K: every block of an output tile stores its sums, and the last to arrive adds them in order.
// Returns whether this block is that one.
INLINE bool reduce_splits(Accumulators sums, float4 *partials, uint *arrivals, int split) {
    SHARED uint arrival_index;
    const int fragment_count = ROW_TILES * TOKEN_TILES;
    partials += THREAD_INDEX;
    UNROLL for (int i = 0; i < fragment_count; i++) {
        const float *fragment = sums[i / TOKEN_TILES][i % TOKEN_TILES];
        partials[(split * fragment_count + i) * BLOCK_SIZE] = {fragment[0], fragment[1], fragment[2], fragment[3]};
    }
    BARRIER();
    if (THREAD_INDEX == 0) {
        __threadfence();
        arrival_index = atomicInc(arrivals, GRID_SPLITS - 1); // wraps to 0 for the next launch
        __threadfence();
    }
    BARRIER();
    if (arrival_index != GRID_SPLITS - 1) return false;
    // At most 16 loads are in flight, since more would spill registers.
    constexpr int group_size = MIN(16, ROW_TILES * TOKEN_TILES), unroll_count = 16 / group_size;
    UNROLL for (int first = 0; first < fragment_count; first += group_size) {
        UNROLL for (int i = first; i < first + group_size; i++)
            UNROLL for (int j = 0; j < 4; j++) sums[i / TOKEN_TILES][i % TOKEN_TILES][j] = 0.0f;
        _Pragma("unroll unroll_count") for (int other = 0; other < GRID_SPLITS; other++)
            UNROLL for (int i = first; i < first + group_size; i++) {
                float values[4];
                unpack_float4(__ldcg(partials + (other * fragment_count + i) * BLOCK_SIZE), values);
                UNROLL for (int j = 0; j < 4; j++) sums[i / TOKEN_TILES][i % TOKEN_TILES][j] += values[j];
            }
    }
    return true;
}

INLINE void prefetch_epilogues(EPILOGUE_PARAMETERS, const Token *tokens, int slot_count, int first_slot, int first_row,
                               int first_pair, EpilogueOperands *operands) {
    UNROLL for (int i = 0; i < EPILOGUE_BATCH; i++) {
        const int pair = first_pair + i * BLOCK_SIZE + THREAD_INDEX;
        const int slot = first_slot + pair / (BLOCK_ROWS / 2);
        const int output = first_row + pair % (BLOCK_ROWS / 2) * 2;
        operands[i].token.sequence = -1;
        if (pair >= PAIR_COUNT || slot >= slot_count || output >= NUM_OUTPUTS) continue;
        operands[i] = prefetch_epilogue(EPILOGUE_ARGUMENTS, tokens, slot, output);
        load_residual(EPILOGUE_ARGUMENTS, &operands[i]);
    }
}

// MASK is 0, 1, or the parameter is_masked. Blocks are ordered [row tile][token tile][split], so that
// those which share weights run together and find them in L2.
KERNEL(const Token *tokens, int slot_count, int is_masked, const uint4 *weights, const uint4 *in, const float *norm,
       float4 *partials, uint *arrivals, EPILOGUE_PARAMETERS) {
    DYNAMIC_SHARED(shared);
    const int output_tile = BLOCK_INDEX / GRID_SPLITS;
    const int split = BLOCK_INDEX % GRID_SPLITS;
    const int token_blocks = TOKENS == 1 ? 1 : CEIL_DIV(slot_count, TOKENS);
    const int first_slot = output_tile % token_blocks * TOKENS;
    const int first_row = output_tile / token_blocks * BLOCK_ROWS;
    const int token_count = slot_count - first_slot;
    if (MASK && count_active_tokens(tokens + first_slot, min(TOKENS, token_count)) == 0) return launch_dependents_and_wait();

    const int warp_k = WARP_INDEX % WARPS_K;
    const int warp_row = WARP_INDEX / WARPS_K * WARP_ROWS;
    const int segment = split + warp_k; // one of them is 0
    const int row_count = NUM_OUTPUTS - first_row - warp_row;
    weights += (long)((first_row + warp_row) / QUAD_ROWS) * QUAD_STRIDE;
    uint4 *warp_stages = shared + WARP_INDEX * WARP_WORDS;
    uint4 *input_stages = shared + NUM_WARPS * WARP_WORDS;
    UNROLL for (int stage = 0; stage < MIN(NUM_STAGES - 1, STAGE_COUNT); stage++)
        copy_weights(warp_stages + stage * STAGE_WORDS, weights, row_count, stage, segment);
#if FUSED_NORM
    NormWeights norm_weights;
    load_norm_weights(norm, &norm_weights);
#endif
    wait_for_previous_grid();

    in += (long)first_slot * NUM_VECTORS;
    UNROLL for (int stage = 0; stage < NUM_STAGES - 1; stage++) {
        if (stage < STAGE_COUNT) copy_inputs(input_stages + stage * STAGE_WORDS, in, token_count, stage, split);
        commit_copies();
    }
    EpilogueOperands operands[EPILOGUE_BATCH];
#if FUSED_NORM
    SHARED float reduction[NORM_REDUCTION_FLOATS];
    uint4 *normalized = shared + NUM_STAGES * STAGE_WORDS;
    float x[VECTORS_PER_THREAD][VECTOR_WIDTH];
    load_normalized((const float *)in, &norm_weights, reduction, x);
    UNROLL for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (thread_vector(i) < NUM_VECTORS) store_operand_vector(FORMAT, normalized, thread_vector(i), x[i]);
    for (int vector = NUM_VECTORS + THREAD_INDEX; vector < PADDED_VECTORS; vector += BLOCK_SIZE) normalized[vector] = {};
#endif
    if (PREFETCHES_EPILOGUE) prefetch_epilogues(EPILOGUE_ARGUMENTS, tokens, slot_count, first_slot, first_row, 0, operands);

    Accumulators sums = {};
    _Pragma("unroll 1") for (uint stage = 0; stage < STAGE_COUNT; stage++) {
        wait_copies<NUM_STAGES - 2>();
        BARRIER();
        const uint next = stage + NUM_STAGES - 1;
        if (next < STAGE_COUNT) {
            copy_weights(warp_stages + next % NUM_STAGES * STAGE_WORDS, weights, row_count, next, segment);
            copy_inputs(input_stages + next % NUM_STAGES * STAGE_WORDS, in, token_count, next, split);
        }
        commit_copies();
        // The next kernel's prefetch should start when this one has nothing left to request.
        if (stage == max(0, STAGE_COUNT - NUM_STAGES)) launch_dependents();
#if FUSED_NORM
        const uint4 *inputs = normalized + to_matrix_vector(stage * STAGE_VECTORS, segment);
#else
        const uint4 *inputs = input_stages + stage % NUM_STAGES * STAGE_WORDS + warp_k * TOKENS * STAGE_VECTORS;
#endif
        multiply_stage(warp_stages + stage % NUM_STAGES * STAGE_WORDS, inputs, sums);
    }

    if (GRID_SPLITS > 1) {
        partials += (long)output_tile * (GRID_SPLITS * ROW_TILES * TOKEN_TILES * BLOCK_SIZE);
        if (!reduce_splits(sums, partials, arrivals + output_tile, split)) return;
    } else {
        BARRIER();
    }

    // The sums go through shared memory, as [WARPS_K][TOKENS][SUM_STRIDE], for coalesced stores.
    float *block_sums = (float *)shared;
    UNROLL for (int tile = 0; tile < ROW_TILES; tile++)
        UNROLL for (int i = 0; i < 2 * TOKEN_TILES; i++) {
            const int token = i / 2 * 8 + 2 * LANE_IN_GROUP + i % 2;
            const int row = warp_row + GROUP_ID * LANE_ROWS + 2 * tile;
            const float *fragment = sums[tile][i / 2] + i % 2;
            if (token < TOKENS) store_float_pair(block_sums + (warp_k * TOKENS + token) * SUM_STRIDE + row, fragment[0], fragment[2]);
        }
    BARRIER();
    _Pragma("unroll 1") for (int first_pair = 0; first_pair < PAIR_COUNT; first_pair += EPILOGUE_BATCH * BLOCK_SIZE) {
        if (!PREFETCHES_EPILOGUE)
            prefetch_epilogues(EPILOGUE_ARGUMENTS, tokens, slot_count, first_slot, first_row, first_pair, operands);
        UNROLL for (int i = 0; i < EPILOGUE_BATCH; i++) {
            if (operands[i].token.sequence < 0) continue;
            const float *pair = block_sums + (operands[i].slot - first_slot) * SUM_STRIDE + operands[i].output - first_row;
            float2 total = *(const float2 *)pair;
            UNROLL for (int warp = 1; warp < WARPS_K; warp++) {
                const float2 addend = *(const float2 *)(pair + warp * TOKENS * SUM_STRIDE);
                total = {total.x + addend.x, total.y + addend.y};
            }
            apply_epilogue(EPILOGUE_ARGUMENTS, operands[i], total.x, total.y);
        }
    }
}
