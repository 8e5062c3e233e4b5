#include "engine/graph/precision.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/graph/partition.h"
#include "engine/schedule/matrices.h"
#include "engine/schedule/product.h"
#include "engine/schedule/structure.h"
#include "engine/support/error.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The type that the target's instructions round to, if it has any for the precision.
std::optional<DataType> operand_type(Precision precision, const Target& target) {
  for (const MatrixInstruction* instruction : matrix_instructions_of(target)) {
    if (facts_of(instruction->x).name == name_of(precision)) return instruction->x;
  }
  return {};
}

bool has_instruction(const Computation& computation, const Target& target) {
  if (target.has_own_memory()) {
    const std::optional<Matrices> matrices = matrices_of(computation, computation.stages.front());
    return matrices && warp_instruction_for(*matrices, target) != nullptr;
  }
  const std::optional<Product> product = product_of(computation);
  return product && !instructions_for(computation, *product, target).empty();
}

Constant rounded_weights(const Constant& weights, DataType type) {
  return Constant::stored(weights.size(), type, [=](std::span<char> to) {
    const HostTensor given = weights.tensor();
    for (int64_t at = 0; at < weights.size(); ++at)
      store_element(to.data(), at, type, load_element(given.bytes.data(), at, given.type));
  });
}

/// The name of the weights, once they and the input that they multiply have `type`. Empty if it is no such
/// product.
std::string round_operands(Computation& computation, DataType type) {
  Stage& stage = computation.stages.front();
  const std::vector<Access> loads = loads_of(stage.term);
  if (stage.term.op() != ValueOp::Mul || node_count(stage.term) != 3 || loads.size() != 2) return {};
  const Tensor& x = computation.tensor(loads[0].tensor);
  Tensor& w = computation.tensor(loads[1].tensor);
  const std::vector<Access> later = loads_of(stage.result);
  if (x.role != Role::Input || w.role != Role::Constant || x.type != DataType::Float32 ||
      w.type != DataType::Float32 || std::ranges::count(later, w.name, &Access::tensor) > 0)
    return {};
  stage.term = Value::cast(type, stage.term[0]) * stage.term[1];
  w.type = type;
  return w.name;
}

}  // namespace

const std::vector<std::string>& precision_names() {
  static const std::vector<std::string> names{"exact", "tf32", "bfloat16", "float16"};
  return names;
}

const std::string& name_of(Precision precision) {
  return precision_names().at(static_cast<size_t>(precision));
}

Precision precision_named(const std::string& name) {
  const auto found = std::ranges::find(precision_names(), name);
  if (found == precision_names().end())
    throw InputError(
        fmt::format("unknown precision '{}'; choose from {}", name, fmt::join(precision_names(), ", ")));
  return static_cast<Precision>(found - precision_names().begin());
}

void round_products(Graph& graph, const Target& target) {
  const std::optional<DataType> type = operand_type(graph.precision, target);
  if (!type) return;
  std::map<ValueId, ValueId> rounded;
  for (Node& node : graph.nodes) {
    Computation computation = canonicalize(node.computation);
    const std::string weights = round_operands(computation, *type);
    if (weights.empty() || !has_instruction(computation, target)) continue;
    const std::vector<Tensor> arguments = computation.arguments();
    ValueId& input = node.inputs[std::ranges::find(arguments, weights, &Tensor::name) - arguments.begin()];
    if (!rounded.contains(input)) {
      const GraphValue given = graph.values[input];
      rounded[input] =
          graph.add_value({given.name, given.shape, *type, rounded_weights(given.constant.value(), *type)});
    }
    input = rounded.at(input);
    node.computation = std::move(computation);
  }
}

std::string precision_notice(Precision precision, const Target& target, const std::vector<Task>& tasks) {
  if (precision != Precision::Full && !operand_type(precision, target)) {
    return fmt::format(
        "Runnel has no {} instruction for this device, so the products stay float32 and are no faster.",
        name_of(precision));
  }
  if (!target.has_own_memory()) return {};
  std::set<std::string_view> lacking;
  for (const Task& task : tasks) {
    const std::optional<Matrices> matrices = matrices_of(task.computation, heaviest_stage(task.computation));
    if (matrices && std::max(size_of(matrices->x.type), size_of(matrices->w.type)) < 4 &&
        warp_instruction_for(*matrices, target) == nullptr)
      lacking.insert(facts_of(matrices->x.type).name);
  }
  if (lacking.empty()) return {};
  return fmt::format(
      "Runnel cannot use this GPU's tensor cores for some {} products, so they take plain multiply-adds.",
      fmt::join(lacking, " and "));
}

std::string narrowest_numbers(const Graph& graph) {
  std::set<DataType> types;
  bool is_quantised = false;
  for (const Node& node : graph.nodes) {
    for (const Tensor& tensor : node.computation.tensors) types.insert(tensor.type);
    for (const Stage& stage : node.computation.stages)
      is_quantised |=
          rounds_to_whole(node.computation, stage) && size_of(node.computation.output().type) == 1;
  }
  return is_quantised                                                          ? "quantised"
         : types.contains(DataType::Bfloat16)                                  ? "bfloat16"
         : types.contains(DataType::Float16) || types.contains(DataType::Tf32) ? "float16"
                                                                               : "float32";
}

}  // namespace runnel
