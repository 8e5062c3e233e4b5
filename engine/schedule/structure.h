#pragma once

#include "engine/tensor/computation.h"

/// The questions that sketch rules ask of a tensor expression.
namespace runnel {

/// Whether some operand of the reduction stays the same along `axis`, so that tiling the axis reuses it.
bool reuses_along(const Stage& stage, const Axis& axis);
bool has_reuse(const Stage& stage);

std::vector<Axis> axes_that_move(const Stage& stage, const Access& access);

/// Whether a copy of `access` with one dimension for each of those is about the size of its tensor.
/// Sliding windows fail this, since they would store each element once for every tap. So does a constant of
/// which each size reads another part, since its copy is made once.
bool packs_compactly(const Computation& computation, const Stage& stage, const Access& access);

/// Whether one copy can serve all the reduction's reads of `tensor`: none is a gather, and they pad alike.
bool can_copy(const Stage& stage, const std::string& tensor);

/// The distinct reads of `tensor`, counted in each stage's term and in its result.
int64_t read_count(const Computation& computation, const std::string& tensor);

/// Whether each index of the stage's target is one of its axes.
bool stores_plainly(const Stage& stage);

/// The first read of each tensor in the reduction, with the bounds checks of all its reads.
std::vector<Access> operands_of(const Stage& stage);

/// Whether `width` steps of the symbol `lane`, from 0, read adjacent elements that start at a multiple of
/// `width`, and that lie all inside the tensor or all outside.
bool is_one_vector(const Access& access, std::span<const Formula> shape, const std::string& lane,
                   int64_t width, const Ranges& ranges);

/// The formula for a value that only adds, subtracts and multiplies indices and whole numbers.
std::optional<Formula> as_index(const Value& value);

/// The stage with the most iterations.
const Stage& heaviest_stage(const Computation& computation);

/// The output's axes, but for its innermost, along which no stage reads another's result from a
/// different position. All stages can then run row by row. Empty for a single stage.
std::vector<Axis> shared_rows(const Computation& computation);

/// The last stage's axes that cut the work of all `stages`: a tile along one needs only a part of each
/// earlier stage.
std::vector<Axis> dividing_axes(std::span<const Stage> stages);

/// Whether several stages reduce, a product among them, and all can share a tile.
bool is_chain_of_products(const Computation& computation);

/// Whether a chain begins and ends with a product, and none has weights. The scores between two such products
/// grow with the square of the inputs' length.
bool is_attention(const Computation& chain);

/// Whether the stage sums products whose operands it reuses, and so wants a register tile.
inline bool is_product(const Stage& stage) { return has_reuse(stage) && stage.term.op() == ValueOp::Mul; }

}  // namespace runnel
