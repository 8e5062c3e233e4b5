// A CPU's sketch is the product of independent choices: how the stages are cut into groups, which axis fills
// the lanes, and the arithmetic of the products: a matrix instruction, Winograd's method, a scaled method.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/backend/cpu/group_tiler.h"
#include "engine/schedule/staging.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/typing.h"

namespace runnel::cpu {
namespace {

struct Layout {
  Cut cut;
  std::string first_lanes{};            ///< Of the first stage, whose operands are transposed to suit.
  std::optional<StagePlan> heaviest{};  ///< For the heaviest stage, if it has plain arithmetic.
};

struct Arithmetic {
  size_t instruction = 0;                ///< Among those that each product can take, the best first.
  int64_t winograd_tile = 0;             ///< For each group that ends in a convolution which allows it.
  const ScaledMethod* method = nullptr;  ///< For each product whose weights allow it.
};

/// Restates a computation for one combination of the choices, and plans each stage.
class Planner {
 public:
  Planner(const Computation& original, const Layout& layout, Arithmetic arithmetic, const Target& target)
      : original_(original),
        layout_(layout),
        arithmetic_(arithmetic),
        target_(target),
        sketch_{.name = layout.cut.name, .restated = original},
        computation_(sketch_.restated.value()) {}

  /// Nothing if no stage takes the arithmetic.
  std::optional<Sketch> run() {
    std::vector<GroupPlan> groups;
    for (const Group& stages : layout_.cut.groups) {
      GroupPlan& group = groups.emplace_back(GroupPlan{.written = stages, .stages = stages});
      group.rows = rows_of(original_, stages);
      for (const std::string& name : stages) {
        if (name != stages.back() || !transform(group)) plan(name, group);
      }
    }
    if (arithmetic_.method != nullptr) {
      if (std::ranges::all_of(groups, [](const GroupPlan& group) { return group.scaled.empty(); })) return {};
      add_to_name(arithmetic_.method->name);
      sketch_.arithmetic_rate *= arithmetic_.method->rate;
      if (sketch_.arithmetic_rate <= 1) return {};
    }
    if (arithmetic_.winograd_tile > 0) {
      if (saved_points_ == 0) return {};
      add_to_name(fmt::format("winograd_{}", arithmetic_.winograd_tile));
      double points = 0;
      for (const Stage& stage : original_.stages) points += point_count(stage.all_axes());
      sketch_.arithmetic_share = 1 - saved_points_ / points;
    } else if (instruction_ != nullptr) {
      add_to_name(instruction_->name);
    } else if (arithmetic_.instruction > 0) {
      return {};
    }
    sketch_.pretrained = sketch_.arithmetic_rate == 1 && !is_chain_of_products(original_);
    for (GroupPlan& group : groups) tile_group(sketch_, original_, group, target_.isa());
    return std::move(sketch_);
  }

 private:
  void add_to_name(const std::string& part) { sketch_.name += (sketch_.name.empty() ? "" : "_") + part; }

  /// Integers stay exact under the transforms, which widen them. That pays only if their instruction is then
  /// no slower.
  bool transform(GroupPlan& group) {
    if (arithmetic_.winograd_tile == 0) return false;
    const std::string host = group.stages.back();
    Computation restated = computation_;
    const std::optional<WinogradForm> form = restate_by_winograd(restated, host, arithmetic_.winograd_tile);
    if (!form) return false;
    if (!form->to_guard) {
      const auto rate = [&](const Computation& computation, const std::string& stage) {
        const std::vector<MatrixUse> uses = instructions_for(computation, computation.stage(stage), target_);
        return uses.empty() ? 0 : uses.front().instruction->rate(target_);
      };
      if (rate(restated, form->products) < std::max(rate(computation_, host), 1.0)) return false;
    }
    computation_ = std::move(restated);
    group.winograd = form;
    group.stages.insert(group.stages.end() - 1, {form->padded, form->input, form->products});
    group.copies.insert(form->padded);
    group.plans[form->products] = {.lanes = form->filter.name};
    take_instruction(form->products, group);
    saved_points_ += point_count(original_.stage(host).all_axes()) * (1 - form->arithmetic_share);
    return true;
  }

  bool scale(const std::string& name, GroupPlan& group) {
    const std::optional<ScaledForm> form =
        arithmetic_.method != nullptr ? restate_by(*arithmetic_.method, computation_, name) : std::nullopt;
    if (!form) return false;
    group.scaled.push_back(*form);
    if (group.written.size() == 1) return true;
    for (const Stage& stage : form->preparing)
      group.stages.insert(std::ranges::find(group.stages, name), stage.target.tensor);
    return true;
  }

  void plan(const std::string& name, GroupPlan& group) {
    const bool is_paired = scale(name, group) && computation_.stage(name).term.op() == ValueOp::Add;
    const bool is_first = name == original_.stages.front().target.tensor;
    StagePlan& plan = group.plans[name] = {.lanes = is_first ? layout_.first_lanes : ""};
    if (is_paired) {
      plan = {.lanes = group.scaled.back().filter.name, .is_paired = true};
    } else if (layout_.heaviest && name == heaviest_stage(original_).target.tensor) {
      plan = *layout_.heaviest;
    } else if (!take_instruction(name, group)) {
      if (plan.lanes.empty()) {
        plan = plain_plan(computation_.stage(name), group);
      } else {
        transpose_operands(name, group);
      }
    }
    if (name == group.stages.back()) return;
    // A box is laid out along the lanes that write it.
    const std::vector<Formula>& indices = computation_.stage(name).target.indices;
    std::vector<size_t> order(indices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](size_t d) { return indices[d].name() != plan.lanes; });
    permute_tensor(computation_, name, order);
  }

  /// A product chooses as it would alone. Any other stage runs along its row, or along the largest box that
  /// it reads.
  StagePlan plain_plan(const Stage& stage, const GroupPlan& group) const {
    if (!group.rows.empty()) {
      const auto lies_along_sum = [&](const Access& read) {
        const Shape& shape = computation_.tensor(read.tensor).shape;
        return stage.reduce_axes.back().largest() >= target_.isa().lanes &&
               step_length(read, shape, stage.reduce_axes.back().name) == 1 &&
               step_length(read, shape, stage.axes.back().name) > 1;
      };
      if (!AxisSet(group.rows).contains(stage.axes.back()) &&
          !(stage.reduces() && std::ranges::any_of(loads_of(stage.term), lies_along_sum)))
        return {.lanes = stage.axes.back().name};
      return {.lanes = stage.reduces() ? stage.reduce_axes.back().name : ""};
    }
    StagePlan plan = plain_plans(computation_, stage, target_.isa().lanes).front();
    for (const Access& read : is_product(stage) ? std::vector<Access>{} : stage.loads()) {
      const bool is_whole_box =
          std::ranges::count(group.stages, read.tensor) > 0 && read.indices.size() == stage.all_axes().size();
      if (is_whole_box && read.indices.back().op() == Op::Symbol)
        plan = {.lanes = read.indices.back().name()};
    }
    return plan;
  }

  /// Restates the product in whole instructions, if it can take one.
  bool take_instruction(const std::string& name, GroupPlan& group) {
    StagePlan& plan = group.plans.at(name);
    const std::vector<MatrixUse> uses =
        instructions_for(computation_, computation_.stage(name), target_, plan.lanes);
    if (uses.empty()) return false;
    const MatrixUse& use = plan.use.emplace(uses[std::min(arithmetic_.instruction, uses.size() - 1)]);
    if (arithmetic_.instruction < uses.size() && instruction_ == nullptr) instruction_ = use.instruction;
    sketch_.arithmetic_rate = std::max(sketch_.arithmetic_rate, use.instruction->rate(target_));
    plan.lanes = use.lanes.name;
    pad_for(use, computation_.stage(name));
    transpose_operands(name, group);
    plan.terms_axis = split_axis(computation_.stage(name), use.depth.name, use.terms());
    if (!group.scaled.empty() && group.scaled.back().plain.stage == name) {
      // With the same terms, the plain form can share the packed weights.
      MatrixUse along_depth = use;
      along_depth.row_axis.reset();
      pad_for(along_depth, group.scaled.back().plain.sum);
      split_axis(group.scaled.back().plain.sum, use.depth.name, use.terms());
    }
    return true;
  }

  /// In a group, each operand that does not lie along the lanes gets a copy that does.
  void transpose_operands(const std::string& reader, GroupPlan& group) {
    const StagePlan& plan = group.plans.at(reader);
    const Stage product = computation_.stage(reader);
    for (const Access& operand : loads_of(product.term)) {
      const Tensor source = computation_.tensor(operand.tensor);
      if (group.stages.size() == 1 || is_constant(computation_, Value::load(operand)) ||
          step_length(operand, source.shape, plan.lanes) <= 1)
        continue;
      const DataType type = plan.use ? source.type : copy_type(source.type);
      const std::string name = read_through_copy(computation_, reader, operand, plan.lanes, type);
      group.stages.insert(std::ranges::find(group.stages, reader), name);
      group.copies.insert(name);
    }
  }

  const Computation& original_;
  const Layout& layout_;
  Arithmetic arithmetic_;
  const Target& target_;
  Sketch sketch_;
  Computation& computation_;
  const MatrixInstruction* instruction_ = nullptr;  ///< The first of the wanted rank that a product took.
  double saved_points_ = 0;                         ///< By Winograd's method.
};

std::vector<Layout> layouts_of_chain(const Computation& computation, int lanes) {
  const std::vector<Cut> cuts = ways_to_cut(computation);
  std::vector<Layout> layouts;
  for (const std::string& axis : ways_to_multiply(computation, computation.stages.front(), lanes))
    layouts.push_back({{"fused_" + axis, cuts.front().groups}, axis});
  // Between two products of inputs, one cut alone would store as much as all.
  const bool multiplies_inputs = !layouts.empty();
  for (const Cut& cut : cuts) {
    if (!multiplies_inputs || cut.name == "unfused") layouts.push_back({cut});
  }
  return layouts;
}

/// Plain arithmetic is worth trying only where no instruction and no transform is.
std::vector<Layout> layouts_of(const Computation& computation, const Target& target, bool is_transformed) {
  const Cut fused = ways_to_cut(computation).front();
  if (!rows_of(computation, fused.groups.front()).empty()) return {{{"rows", fused.groups}}};
  if (is_chain_of_products(computation)) return layouts_of_chain(computation, target.isa().lanes);
  const std::vector<Group> apart = single_stages(computation);
  const Stage& heaviest = heaviest_stage(computation);
  if (is_transformed || !instructions_for(computation, heaviest, target).empty()) return {{{"", apart}}};
  std::vector<Layout> layouts;
  for (const StagePlan& plan : plain_plans(computation, heaviest, target.isa().lanes)) {
    const std::string name =
        plan.lanes.empty() ? "scalar" : "vector_" + plan.lanes + (plan.copies ? "_copy" : "");
    layouts.push_back({.cut = {name, apart}, .heaviest = plan});
  }
  return layouts;
}

/// Those that some stage may take. Only AMX is a second choice of instruction.
std::vector<Arithmetic> arithmetics_of(const Computation& computation, const Target& target) {
  std::vector<Arithmetic> all(1);
  if (std::ranges::count(matrix_instructions_of(target), Fragment::Tiles, &MatrixInstruction::fragment) > 0)
    all.push_back({.instruction = 1});
  if (std::ranges::any_of(computation.stages, std::bind_front(suits_winograd, std::cref(computation))))
    all.insert(all.end(), {{.winograd_tile = 4}, {.winograd_tile = 2}});
  for (const ScaledMethod& method : scaled_methods()) {
    if (std::ranges::count(computation.tensors, method.needs, &Tensor::leeway) == 0 || !method.serves(target))
      continue;
    std::vector<Arithmetic> scaled = all;
    for (Arithmetic& arithmetic : scaled) arithmetic.method = &method;
    all.insert(method.is_default(target) ? all.begin() : all.end(), scaled.begin(), scaled.end());
  }
  return all;
}

}  // namespace

void sketch_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  for (const Arithmetic arithmetic : arithmetics_of(computation, target)) {
    const bool is_transformed = arithmetic.winograd_tile > 0 || arithmetic.method != nullptr;
    for (const Layout& layout : layouts_of(computation, target, is_transformed)) {
      if (std::optional<Sketch> sketch = Planner(computation, layout, arithmetic, target).run())
        sketches.push_back(std::move(*sketch));
    }
  }
}

}  // namespace runnel::cpu
