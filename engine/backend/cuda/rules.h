#pragma once

#include "engine/backend/backend.h"
#include "engine/schedule/tiling.h"

/// The GPU's sketch rules, and what they share.
namespace runnel::gpu {

/// The first two are in the files of their names, and the others in untiled_rules.cpp.
Backend::SketchRule sliced_tiles_rule, shared_tiles_rule, rows_rule, teams_rule, direct_rule;
DeviceModel device_model();
std::vector<Cause> causes();

// The bands of loops, by their depth.
constexpr int kBlock = 0;
constexpr int kRepeat = 1;  ///< The results of a thread, in a stage that does not reduce.
constexpr int kThread = 2;
constexpr int kTeam = 3;     ///< Dealt out among the threads of a block.
constexpr int kPanel = 4;    ///< The stretches of a reduction that are staged in shared memory.
constexpr int kReduce = 5;   ///< The steps of one panel.
constexpr int kVirtual = 6;  ///< Virtual threads: results of one thread that lie a whole block's width apart.
constexpr int kInner = 7;    ///< Groups of adjacent results.
constexpr int kUnroll = 8;   ///< Unrolled steps.
constexpr int kRegister = 9;  ///< Adjacent results.

constexpr int64_t kPreferredBlockThreads = 128;
constexpr int64_t kMaxRegisterRun = 8;

std::map<int, LoopKind> band_kinds();
Tile thread_tile(int64_t preferred);
int64_t points_of(std::span<const Axis> axes);

void limit_unrolling(Sketch& sketch, const std::string& stage, const std::string& prefix);

/// Each thread computes a few output elements from global memory.
void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage);

Formula choose_padding(Sketch& sketch, const Access& operand);

/// Copies the box of an operand to shared memory at `site`. The block's threads take `width` floats each.
void fetch_cooperatively(Sketch& sketch, const ComputeAt& site, const Access& operand, const Formula& width);

/// Whether the operands of a stage can go through shared memory, and gain by that.
bool can_stage(const Computation& computation, const Stage& stage);

}  // namespace runnel::gpu
