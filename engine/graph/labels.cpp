#include "engine/graph/labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "engine/graph/rounding.h"
#include "engine/schedule/structure.h"

namespace runnel {
namespace {

bool has_operation(const Value& value, ValueOp op) {
  bool found = false;
  for_each_node(value, [&](const Value& part) { found |= part.op() == op; });
  return found;
}

/// Two products alone are no attention.
bool weighs_by_softmax(const Computation& computation) {
  const auto has_powers = [](const Stage& stage) {
    return has_operation(stage.result, ValueOp::Exp) || has_operation(stage.term, ValueOp::Exp);
  };
  return is_attention(computation) && std::ranges::any_of(computation.stages, has_powers);
}

std::string extents_text(const std::vector<Axis>& axes) {
  Shape extents = shape_of(axes);
  std::erase(extents, Size(1));
  return extents.empty() ? "1" : fmt::format("{}", fmt::join(extents, "x"));
}

/// The type in which the heaviest stage takes its largest operand.
std::string_view operand_type_name(const Computation& computation) {
  const Stage& stage = heaviest_stage(computation);
  const Value& work = stage.reduces() ? stage.term : stage.result;
  const std::vector<Access> reads = loads_of(work);
  if (reads.empty()) return facts_of(computation.output().type).name;
  const auto elements_of = [&](const Access& read) {
    return element_count(computation.tensor(read.tensor).shape).largest();
  };
  DataType type = computation.tensor(std::ranges::max(reads, {}, elements_of).tensor).type;
  if (!is_product(stage)) return facts_of(type).name;

  const auto is_byte = [&](const Access& read) {
    const DataType own = computation.tensor(read.tensor).type;
    return is_integer(own) && size_of(own) == 1;
  };
  if (std::ranges::any_of(reads, is_byte)) return has_operation(work, ValueOp::ShiftRight) ? "int4" : "int8";
  for (const Value& factor : work.operands()) {
    if (factor.op() == ValueOp::Cast && type == DataType::Float32) type = factor.cast_type();
  }
  return facts_of(type).name;
}

}  // namespace

std::string arithmetic_of(const Computation& computation) {
  static constexpr std::array<std::string_view, 6> kCoarsestFirst{"weights8", "bfloat16", "float16",
                                                                  "int16",    "tf32",     kExact};
  std::set<std::string_view> found{kExact};
  for (const Stage& stage : computation.stages) {
    if (!has_reuse(stage) || stage.reducer != Reducer::Sum) continue;
    std::set<Role> with_bytes;
    for_each_node(stage.term, [&](const Value& part) {
      if (part.op() == ValueOp::Cast && is_floating(part.cast_type()))
        found.insert(facts_of(part.cast_type()).name);
      if (part.op() != ValueOp::Load) return;
      const Tensor& tensor = computation.tensor(part.access().tensor);
      if (is_integer(tensor.type) && size_of(tensor.type) == 1) with_bytes.insert(tensor.role);
      found.insert(facts_of(tensor.leeway == Leeway::Round ? DataType::Int16 : tensor.type).name);
    });
    if (with_bytes.empty()) continue;
    const bool are_only_weights = with_bytes == std::set{Role::Constant};
    if (has_operation(stage.term, ValueOp::ShiftRight)) return "weights4";
    if (!are_only_weights) return "int8";
    found.insert("weights8");
  }
  return std::string(
      *std::ranges::find_if(kCoarsestFirst, [&](std::string_view name) { return found.contains(name); }));
}

std::string label_of(const Node& node) {
  std::string label = node.caption.label;
  if (weighs_by_softmax(node.computation)) {
    const Stage& last = node.computation.stages.back();
    label =
        fmt::format("Attention, {} over {} keys", extents_text(last.axes), extents_text(last.reduce_axes));
  }
  const std::string_view type = operand_type_name(node.computation);
  return type == facts_of(DataType::Float32).name ? label : fmt::format("{} {}", type, label);
}

void distinguish_labels(std::vector<Task>& tasks) {
  std::set<std::string> taken;
  std::vector<Task*> repeats;
  for (const bool superseded : {false, true}) {
    for (Task& task : tasks) {
      if (task.is_superseded() == superseded && !taken.insert(task.label).second) repeats.push_back(&task);
    }
  }
  for (Task* task : repeats) {
    const std::string shared = task->label;
    for (int number = 2; !taken.insert(task->label).second; ++number)
      task->label = fmt::format("{} ({})", shared, number);
  }
}

}  // namespace runnel
