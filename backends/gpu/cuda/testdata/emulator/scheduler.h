// The state that the scheduler shares with the emulated instructions.
#pragma once

#include "emulator.h"

constexpr unsigned WARP_SIZE = 32;

// Why a thread yielded. The first three are warp-wide instructions.
enum YieldReason { SHUFFLE, MMA, LOAD_MATRICES, BARRIER, GRID_WAIT, EXIT };

struct AsyncCopy {
    void *target;
    unsigned group;
    char bytes[16];
};

// A GPU thread, as a fiber.
struct Thread {
    void *jump_buffer[5];
    YieldReason yield_reason;
    bool has_waited;
    unsigned committed_groups;
    std::vector<AsyncCopy> pending_copies;

    // The operands of a warp-wide instruction
    int modifier; // the shuffle's offset, or whether it is bf16 or transposed
    const void *inputs[2];
    void *output;
};

struct Block {
    Launch *launch;
    unsigned index;
    bool is_early; // the previous grid has not finished
    bool has_mma_defect;
    std::vector<void *> parameters;
    std::vector<Thread *> threads;
    std::vector<char> dynamic_shared, saved_static_shared;
};

extern Block *current_block;
extern Thread *current_thread;

void yield(YieldReason reason);
void execute_warp_instruction(Thread **lanes);
