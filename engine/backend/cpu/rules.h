#pragma once

#include "engine/backend/backend.h"
#include "engine/schedule/instructions.h"
#include "engine/schedule/multi_level.h"
#include "engine/schedule/scaled_form.h"
#include "engine/schedule/winograd.h"

/// The parts of the CPU's sketch rule, by the file that has each.
namespace runnel::cpu {

Backend::SketchRule sketch_rule;
DeviceModel device_model();
std::vector<Cause> causes();

/// The levels of loops, outermost first.
enum Level : uint8_t {
  kParallel,  ///< Shared out among the threads.
  kWorkItem,  ///< The tiles of one work item.
  kPanel,     ///< Stretches of the reduction.
  kStrip,     ///< Along the vector axis. It comes first, so that packed weights are read while hot.
  kCache,     ///< The register tiles that share a strip.
  kReduce,    ///< The steps of one panel.
  kUnroll,    ///< Unrolled steps.
  kRows,      ///< From this level on, the loops are the register tile.
  kVectors,
  kMatrix,  ///< The rows and the steps of a matrix instruction.
  kLanes,
  kGroup,  ///< The terms that it adds up in each lane.
};

/// One cache line after each row of a copy keeps its rows out of each other's cache sets.
constexpr int kRowPadding = 16;
/// A row this long crowds a few cache sets. A shorter one of narrow elements stays in the first cache.
constexpr int64_t kLongRow = 256;

/// Smaller weights stay in the caches, or arrive too soon to be worth fetching ahead.
inline bool is_large(const Tensor& tensor) { return element_count(tensor.shape).largest() >= 32768; }

/// The discrete decisions for one stage.
struct StagePlan {
  std::string lanes{};  ///< The vector axis, spatial or reducing. Empty if there is none.
  bool copies = false;  ///< Whether operands that change from run to run are copied first.
  /// With an instruction, its depth axis counts instructions, and `terms_axis` runs within one.
  std::optional<MatrixUse> use{};
  std::string terms_axis{};
  bool is_paired = false;  ///< Each step adds a pair of terms, and then a plain one.

  // How it shares its work items with the rest of its group. By default it has them to itself.
  /// For a host: the axes along which work items part, and the register tiles that one prefers to take.
  std::optional<std::map<std::string, int64_t>> item_tiles{};
  std::optional<ComputeAt> site{};                 ///< For the group's other stages.
  std::set<std::string> boxes{};                   ///< The tensors that the work item computes itself.
  std::map<std::string, Formula> register_tile{};  ///< By axis, if the host's knobs decide it.

  bool is_alone() const { return !item_tiles && !site; }
};

// choices.cpp

/// The lanes and copies that are worth trying for plain arithmetic, most promising first. Never empty.
std::vector<StagePlan> plain_plans(const Computation& computation, const Stage& stage, int lanes);

/// Where each operand of a chain's product lies along the sum, as queries and keys do, there are three ways
/// to fill the lanes: transpose one operand, transpose the other, or add up across lanes. The likeliest axis
/// comes first.
std::vector<std::string> ways_to_multiply(const Computation& computation, const Stage& stage, int lanes);

/// The spatial axis whose unrolled iterations share the vectors that the stage loads, if it has another axis.
std::string row_axis(const Stage& stage, const StagePlan& plan);

// hierarchy.cpp

/// No level for any axis yet, but the kinds of loop that the levels have.
Hierarchy cpu_levels(TailPolicy tails = TailPolicy::Peel);
Tile lane_tile(const Axis& axis, const InstructionSet& isa);

/// Every level from the threads down to the register tile, with any instruction at the bottom.
Hierarchy tile_levels(const Computation& computation, const Stage& stage, const StagePlan& plan,
                      const InstructionSet& isa);
/// For the host of a group without reuse. A few of its `rows` pass all stages at each step of `kWorkItem`.
Hierarchy row_levels(const Stage& host, const std::vector<Axis>& rows, const Tile& lanes);
/// One loop for each axis, in the order of the target's dimensions, and `lanes` along one.
Hierarchy plain_levels(const Stage& stage, const std::string& vector_axis, const Tile& lanes);
/// For a copy that reads `along` one axis and stores along its last. If those differ, it stores a few
/// elements at once.
Hierarchy copy_levels(const Stage& copy, const std::string& along, const Tile& lanes);
/// For a stage that prepares the input of `form` row by row. Without a host, threads share out the rows.
Hierarchy preparing_levels(const Stage& stage, const ScaledForm& form, bool has_host,
                           const InstructionSet& isa);

// staging.cpp

enum class Staging : uint8_t { InPlace, PackedAhead, PackedInTile, CopiedInItem, RowsInPanel };

/// How `operand` reaches the reduction.
Staging staging_of(const Computation& computation, const Stage& stage, const Access& operand,
                   const StagePlan& plan);
/// Adds the steps for that, for each operand of a stage that has its loops, and those that fetch ahead.
void stage_operands(Sketch& sketch, const Computation& computation, const Stage& stage, const StagePlan& plan,
                    const Tiling& tiling, const InstructionSet& isa);

// transforms.cpp

/// Gives their loops to the transform of the weights, and to that of the output, which hosts the others. The
/// products take their register tile from it.
Tiling tile_outer_transforms(Sketch& sketch, const WinogradForm& form, StagePlan& products,
                             const std::string& prefix, const InstructionSet& isa);
Hierarchy input_transform_levels(const Stage& transform, const InstructionSet& isa);

// guard.cpp

// Both put a form of the sketch's restatement behind the guard, and give its constants their loops. Each
// iteration of the loop that `item` names tests the input that it reads.

/// A tile of results that mixes a wild input takes the plain form.
void guard_tiles(Sketch& sketch, const FastForm& form, const ComputeAt& item, const InstructionSet& isa);
/// So does a row that cannot be scaled.
void guard_rows(Sketch& sketch, const ScaledForm& form, const ComputeAt& item, const InstructionSet& isa);

}  // namespace runnel::cpu
