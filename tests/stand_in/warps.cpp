// Runs the threads of a kernel. In a block whose rows are warps, each lane is a fibre that yields
// at a shuffle; other kernels run thread after thread and may not shuffle.
#include "cuda_runtime.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

namespace context = boost::context;

thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {
// With so few blocks, kernels must stride to reach all their items.
constexpr unsigned WARP = 32, RUN_BLOCKS = 2;

struct Warp {
    context::fiber lanes[WARP], scheduler;
    float offered[WARP], exchanged[WARP];
};
thread_local Warp *warp;

void run_warp(const std::function<void()> &thread) {
    thread_local context::pooled_fixedsize_stack stacks(size_t{64} * 1024);
    Warp own;
    warp = &own;
    for (auto &lane : own.lanes)
        lane = context::fiber(std::allocator_arg, stacks, [&](context::fiber &&scheduler) {
            own.scheduler = std::move(scheduler);
            thread();
            return std::move(own.scheduler);
        });
    for (unsigned waiting = WARP; waiting > 0;) {
        waiting = 0;
        for (threadIdx.x = 0; threadIdx.x < WARP; threadIdx.x++) {
            context::fiber &lane = own.lanes[threadIdx.x];
            lane = std::move(lane).resume();
            waiting += static_cast<bool>(lane);
        }
        stand_in_require(waiting == 0 || waiting == WARP, "every lane to reach a shuffle");
        std::copy_n(own.offered, WARP, own.exchanged);
    }
    warp = nullptr;
}

void run_block(const std::function<void()> &thread) {
    for (threadIdx.y = 0; threadIdx.y < blockDim.y; threadIdx.y++)
        if (blockDim.x == WARP)
            run_warp(thread);
        else
            for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                thread();
}
} // namespace

float __shfl_sync(unsigned mask, float value, int source) {
    stand_in_require(warp && mask == 0xffffffffU && source >= 0 && source < (int)WARP,
                     "a shuffle within a whole warp");
    warp->offered[threadIdx.x] = value;
    context::fiber scheduler = std::move(warp->scheduler).resume();
    warp->scheduler = std::move(scheduler);
    return warp->exchanged[source];
}

float __shfl_xor_sync(unsigned mask, float value, int distance) {
    return __shfl_sync(mask, value, (int)threadIdx.x ^ distance);
}

cudaError_t stand_in_launch(dim3 grid, dim3 block, cudaStream_t stream,
                            std::function<void()> thread) {
    stand_in_require(grid.x >= 1 && grid.x <= 0x7fffffffU && grid.y == 1 && grid.z == 1,
                     "a valid grid");
    stand_in_require(block.x * block.y >= 1 && block.x * block.y <= 1024 && block.z == 1,
                     "a valid block");
    stand_in_queue(stream, [=, thread = std::move(thread)] {
        gridDim = dim3(std::min(grid.x, RUN_BLOCKS));
        blockDim = block;
        for (blockIdx.x = gridDim.x; blockIdx.x--;) // backwards, since blocks run in no set order
            run_block(thread);
    });
    return cudaSuccess;
}
