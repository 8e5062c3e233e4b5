#pragma once

#include "engine/backend/backend.h"
#include "engine/schedule/guard.h"
#include "engine/schedule/tiling.h"

/// The CPU's sketch rules, and what they share.
namespace runnel::cpu {

/// Each is in the file of its name.
Backend::SketchRule rows_rule, chain_rule, matrix_rule, tiled_rule, winograd_rule;
DeviceModel device_model();
std::vector<Cause> causes();

// The bands of loops, by their depth.
constexpr int kParallel = 0;  ///< Shared out among the threads.
constexpr int kWorkItem = 1;  ///< The tiles of one work item.
constexpr int kPanel = 2;     ///< Stretches of the reduction.
constexpr int kStrip =
    3;  ///< Along the vector axis. It comes first, so that packed weights are read while hot.
constexpr int kCache = 4;   ///< The register tiles that share a strip.
constexpr int kReduce = 5;  ///< The steps of one panel.
constexpr int kUnroll = 6;  ///< Unrolled steps.
constexpr int kRows = 7;    ///< From this band on, the loops are the register tile.
constexpr int kVectors = 8;
constexpr int kMatrix = 9;  ///< The rows and the steps of a matrix instruction.
constexpr int kLanes = 10;
constexpr int kGroup = 11;  ///< The terms that it adds up in each lane.

/// Weights of fewer elements stay in the caches, or arrive too soon to be worth fetching ahead.
constexpr int64_t kMinPrefetchedElements = 32768;

/// A tile with fewer steps is done before a prefetch would be.
constexpr double kMinPrefetchingReductionLength = 16;
/// One cache line after each row of a copy keeps its rows out of each other's cache sets.
constexpr int kRowPadding = 16;

const std::map<int, LoopKind>& band_kinds();
Tile lane_tile(const Axis& axis, const InstructionSet& isa);

inline bool is_large(const Tensor& tensor) {
  return element_count(tensor.shape).largest() >= kMinPrefetchedElements;
}

/// Has `reader` read `operand` from a copy, which is made at `site`, as vectors of `lanes`.
void copy_at(Sketch& sketch, const std::string& reader, const ComputeAt& site, const Tensor& operand,
             const std::function<Tile(const Axis&)>& lanes, std::optional<DataType> type = {});

/// Plain loops, with `lanes` along one axis, for a stage that runs inside another's tile.
void attach(Sketch& sketch, const ComputeAt& site, const std::vector<Axis>& axes,
            const std::vector<Axis>& reduce_axes, const std::string& vector_axis, const Tile& lanes);

/// The same for a copy that reads `along` one axis and stores `across` another, a few elements at once.
void attach_transposing(Sketch& sketch, const ComputeAt& site, const std::vector<Axis>& axes,
                        const std::string& along, const std::string& across, const InstructionSet& isa);

/// Puts the sketch's restatement behind the guard. Each iteration of its last stage's `item_loop` tests the
/// input that it has prepared, and takes the plain form if that is wild.
void guard_work_items(Sketch& sketch, const FastForm& form, const std::string& item_loop,
                      const InstructionSet& isa);

}  // namespace runnel::cpu
