// Warp-wide instructions and asynchronous copies, as the PTX manual defines them.
#include <bit>
#include <cstring>

#include "scheduler.h"

namespace {

void require_shared_word(const void *address) {
    const std::vector<char> &shared = current_block->dynamic_shared;
    const size_t offset = (const char *)address - shared.data();
    REQUIRE(offset < shared.size() && offset % 16 == 0);
}

void yield_instruction(YieldReason instruction, int modifier, const void *first, const void *second, void *output) {
    current_thread->modifier = modifier;
    current_thread->inputs[0] = first;
    current_thread->inputs[1] = second;
    current_thread->output = output;
    yield(instruction);
}

// mma.m16n8k16
void execute_mma(Thread **lanes) {
    auto convert = [is_bf16 = lanes[0]->modifier](const void *fragment, int index) {
        uint16_t bits;
        memcpy(&bits, (const char *)fragment + 2 * index, 2);
        return is_bf16 ? std::bit_cast<float>(uint32_t(bits) << 16) : float(std::bit_cast<_Float16>(bits));
    };
    float a[16][16], b[16][8], product[16][8] = {};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        const int group = lane / 4, k = lane % 4 * 2;
        for (int i = 0; i < 8; i++) a[group + i / 2 % 2 * 8][k + i % 2 + i / 4 * 8] = convert(lanes[lane]->inputs[0], i);
        for (int i = 0; i < 4; i++) b[k + i % 2 + i / 2 * 8][group] = convert(lanes[lane]->inputs[1], i);
    }
    for (int k = 0; k < 16; k++)
        for (int row = 0; row < 16; row++)
            for (int column = 0; column < 8; column++) product[row][column] += a[row][k] * b[k][column];
    const float sign = current_block->has_mma_defect ? -1 : 1;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        for (int i = 0; i < 4; i++) ((float *)lanes[lane]->output)[i] += sign * product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
}

// ldmatrix.m8n8.x4
void execute_load_matrices(Thread **lanes) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        for (int i = 0; i < 8; i++) {
            int row = lane / 4, column = lane % 4 * 2 + i % 2;
            if (lanes[0]->modifier) std::swap(row, column);
            memcpy((char *)lanes[lane]->output + 2 * i, (const char *)lanes[i / 2 * 8 + row]->inputs[0] + 2 * column, 2);
        }
}

} // namespace

void execute_warp_instruction(Thread **lanes) {
    if (lanes[0]->yield_reason == MMA) return execute_mma(lanes);
    if (lanes[0]->yield_reason == LOAD_MATRICES) return execute_load_matrices(lanes);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        *(float *)lanes[lane]->output = *(const float *)lanes[lane ^ lanes[lane]->modifier]->inputs[0];
}

float emulator_shuffle_xor(float value, int offset) {
    float received;
    yield_instruction(SHUFFLE, offset, &value, nullptr, &received);
    return received;
}

void emulator_mma(bool is_bf16, const unsigned *a, const unsigned *b, float *sums) { yield_instruction(MMA, is_bf16, a, b, sums); }

void emulator_load_matrices(bool is_transposed, const void *row, unsigned *fragments) {
    require_shared_word(row);
    yield_instruction(LOAD_MATRICES, is_transposed, row, nullptr, fragments);
}

void emulator_copy_async(void *target, const void *source, bool is_valid) {
    require_shared_word(target);
    REQUIRE((uintptr_t)source % 16 == 0);
    AsyncCopy &copy = current_thread->pending_copies.emplace_back(target, current_thread->committed_groups);
    if (is_valid) memcpy(copy.bytes, source, 16);
    memset(target, 0xff, 16);
}

void emulator_commit_copies() { current_thread->committed_groups++; }

void emulator_wait_copies(unsigned pending_groups) {
    std::erase_if(current_thread->pending_copies, [=](const AsyncCopy &copy) {
        if (copy.group + pending_groups >= current_thread->committed_groups) return false;
        memcpy(copy.target, copy.bytes, 16);
        return true;
    });
}

void emulator_prefetch_l2(const void *source, int word_count) {
    REQUIRE(word_count > 0 && (uintptr_t)source % 16 == 0);
    require_device_memory(source, 16l * word_count);
}
