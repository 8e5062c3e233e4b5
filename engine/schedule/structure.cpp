#include "engine/schedule/structure.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/formula/digits.h"
#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

constexpr double kMaxPackGrowth = 4;

bool is_row_axis(const Computation& computation, const Axis& axis) {
  std::map<std::string, size_t> row_dimension;
  for (const Stage& stage : computation.stages) {
    const auto own = std::ranges::find(stage.axes, axis.name, &Axis::name);
    const auto index = std::ranges::find(stage.target.indices, axis.symbol());
    if (own == stage.axes.end() || own->extent != axis.extent || index == stage.target.indices.end()) {
      return false;
    }
    for (const Access& access : stage.loads()) {
      const auto produced = row_dimension.find(access.tensor);
      if (produced != row_dimension.end() && access.indices[produced->second] != axis.symbol()) return false;
    }
    row_dimension[stage.target.tensor] = static_cast<size_t>(index - stage.target.indices.begin());
  }
  return true;
}

/// A stage can be computed box by box only if it stores plainly and is read without padding.
bool has_plain_temporaries(const Computation& computation) {
  for (const Stage& stage : computation.stages) {
    if (!stores_plainly(stage) && &stage != &computation.stages.back()) return false;
    for (const Access& access : stage.loads()) {
      if (access.checked != 0 && computation.tensor(access.tensor).role == Role::Temporary) return false;
    }
  }
  return true;
}

/// `moving` has, for each of `readers`, the axes that move with a tile.
bool index_moves(std::span<const Stage> readers, std::span<const std::set<std::string>> moving,
                 const std::string& tensor, size_t dimension) {
  for (size_t r = 0; r < readers.size(); ++r) {
    for (const Access& read : readers[r].loads()) {
      if (read.tensor != tensor) continue;
      const Formula& index = read.indices[dimension];
      if (!linear_form(index, readers[r].axis_names()) ||
          std::ranges::none_of(moving[r], [&](const std::string& axis) { return mentions(index, axis); }))
        return false;
    }
  }
  return true;
}

bool divides_all(std::span<const Stage> stages, const Axis& axis) {
  std::vector<std::set<std::string>> moving(stages.size());
  moving.back() = {axis.name};
  for (size_t s = stages.size() - 1; s-- > 0;) {
    if (!stores_plainly(stages[s])) return false;
    const Access& target = stages[s].target;
    for (size_t d = 0; d < target.indices.size(); ++d) {
      if (index_moves(stages.subspan(s + 1), std::span(moving).subspan(s + 1), target.tensor, d))
        moving[s].insert(target.indices[d].name());
    }
    if (moving[s].empty()) return false;
  }
  return true;
}

}  // namespace

std::vector<Axis> dividing_axes(std::span<const Stage> stages) {
  std::vector<Axis> axes = stages.back().axes;
  std::erase_if(axes, [&](const Axis& axis) { return !divides_all(stages, axis); });
  return axes;
}

bool reuses_along(const Stage& stage, const Axis& axis) {
  return std::ranges::any_of(loads_of(stage.term),
                             [&](const Access& access) { return !access.mentions(axis.name); });
}

bool has_reuse(const Stage& stage) {
  return std::ranges::any_of(stage.axes, [&](const Axis& axis) { return reuses_along(stage, axis); });
}

std::vector<Axis> axes_that_move(const Stage& stage, const Access& access) {
  std::vector<Axis> axes = stage.all_axes();
  std::erase_if(axes, [&](const Axis& axis) { return !access.mentions(axis.name); });
  return axes;
}

bool packs_compactly(const Computation& computation, const Stage& stage, const Access& access) {
  const std::vector<Axis> axes = axes_that_move(stage, access);
  const Tensor& tensor = computation.tensor(access.tensor);
  const auto moves_with_sizes = [&](const Formula& index) {
    return varies(index) || std::ranges::any_of(axes, [&](const Axis& axis) {
             return axis.extent.varies() && mentions(index, axis.name);
           });
  };
  if (tensor.role == Role::Constant && std::ranges::any_of(access.indices, moves_with_sizes)) return false;
  return point_count(axes) <= kMaxPackGrowth * static_cast<double>(element_count(tensor.shape).largest());
}

bool can_copy(const Stage& stage, const std::string& tensor) {
  std::set<uint32_t> fills;
  for (const Access& access : loads_of(stage.term)) {
    if (access.tensor != tensor) continue;
    if (access.mentions(kGathered)) return false;
    if (access.checked != 0) fills.insert(std::bit_cast<uint32_t>(access.fill));
  }
  return fills.size() <= 1;
}

int64_t read_count(const Computation& computation, const std::string& tensor) {
  int64_t reads = 0;
  for (const Stage& stage : computation.stages)
    reads += std::ranges::count(loads_of(stage.term), tensor, &Access::tensor) +
             std::ranges::count(loads_of(stage.result), tensor, &Access::tensor);
  return reads;
}

bool stores_plainly(const Stage& stage) {
  return std::ranges::all_of(stage.target.indices, [](const Formula& at) { return at.op() == Op::Symbol; });
}

std::vector<Access> operands_of(const Stage& stage) {
  std::vector<Access> operands;
  for (const Access& access : loads_of(stage.term)) {
    const auto known = std::ranges::find(operands, access.tensor, &Access::tensor);
    if (known == operands.end()) {
      operands.push_back(access);
    } else {
      known->checked |= access.checked;
    }
  }
  return operands;
}

bool is_one_vector(const Access& access, std::span<const Formula> shape, const std::string& lane,
                   int64_t width, const Ranges& ranges) {
  Formula offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Formula index = regrouped(access.indices[d], ranges);
    offset = offset * shape[d] + access.indices[d];
    if (!access.is_checked(d) || !mentions(index, lane) ||
        bounds(index, ranges).within(bounds(shape[d], {}).low))
      continue;
    if (!is_aligned_run(index, lane, width) || !always_divides(width, shape[d])) return false;
  }
  return is_aligned_run(regrouped(varies(offset) ? expanded(offset) : offset, ranges), lane, width);
}

std::optional<Formula> as_index(const Value& value) {
  const ValueOp op = value.op();
  if (op == ValueOp::Index) return value.formula();
  if (op == ValueOp::Constant && value.constant() == std::floor(value.constant()) &&
      std::isfinite(value.constant()))
    return value.constant();
  if (op != ValueOp::Add && op != ValueOp::Sub && op != ValueOp::Mul) return {};
  const std::optional<Formula> a = as_index(value[0]), b = as_index(value[1]);
  if (!a || !b) return {};
  if (op == ValueOp::Mul) return *a * *b;
  return op == ValueOp::Add ? *a + *b : *a - *b;
}

const Stage& heaviest_stage(const Computation& computation) {
  return *std::ranges::max_element(computation.stages, {},
                                   [](const Stage& stage) { return point_count(stage.all_axes()); });
}

std::vector<Axis> shared_rows(const Computation& computation) {
  std::vector<Axis> rows = computation.stages.back().axes;
  if (computation.stages.size() == 1 || rows.empty() || !has_plain_temporaries(computation)) return {};
  rows.pop_back();
  std::erase_if(rows, [&](const Axis& axis) { return !is_row_axis(computation, axis); });
  return rows;
}

bool is_chain_of_products(const Computation& computation) {
  const std::vector<Stage>& stages = computation.stages;
  return std::ranges::count_if(stages, &Stage::reduces) > 1 && std::ranges::any_of(stages, is_product) &&
         !dividing_axes(stages).empty();
}

bool is_attention(const Computation& chain) {
  const auto has_weights = [&](const Stage& stage) {
    return is_product(stage) && std::ranges::any_of(loads_of(stage.term), [&](const Access& read) {
             return chain.tensor(read.tensor).role == Role::Constant;
           });
  };
  return is_product(chain.stages.front()) && is_product(chain.stages.back()) &&
         std::ranges::none_of(chain.stages, has_weights);
}

}  // namespace runnel
