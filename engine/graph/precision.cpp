#include "engine/graph/precision.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/graph/partition.h"
#include "engine/graph/rounding.h"
#include "engine/schedule/instructions.h"
#include "engine/schedule/scaled_form.h"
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

/// Whether an instruction does the product that `computation`, which is the node's, starts with. An operand
/// that is no constant is packed anew in each run, which pays only if it meets enough rows. A cache meets
/// one.
bool takes_instruction(const Graph& graph, const Node& node, const Computation& computation,
                       const Target& target) {
  constexpr int64_t kMinRows = 16;
  const std::vector<MatrixUse> uses = instructions_for(computation, computation.stages.front(), target);
  if (uses.empty()) return false;
  const Contraction& product = uses.front().product;
  if (target.has_own_memory() || is_constant(computation, product.w.value)) return true;
  const auto is_read = [&](const GrowingCache& cache) {
    return std::ranges::count(node.inputs, cache.memory) > 0;
  };
  return product.x.rows.extent().largest() >= kMinRows && std::ranges::none_of(graph.caches, is_read);
}

Constant rounded_weights(const Constant& weights, DataType type) {
  return Constant::stored(weights.size(), type, [=](std::span<char> to) {
    const HostTensor given = weights.tensor();
    for (int64_t at = 0; at < weights.size(); ++at)
      store_element(to.data(), at, type, load_element(given.bytes.data(), at, given.type));
  });
}

/// Has the first stage multiply two elements of `type`, and returns the positions of their tensors among the
/// arguments. Empty if it is no product of two floats that are at least as wide.
std::vector<size_t> round_operands(Computation& computation, DataType type) {
  Stage& stage = computation.stages.front();
  const std::optional<Contraction> product = contraction_of(computation, stage);
  if (!product) return {};
  const std::vector<Tensor> arguments = computation.arguments();
  std::vector<size_t> positions;
  std::vector<Value> factors;
  for (const Operand& operand : {product->x, product->w}) {
    if (operand.value.op() != ValueOp::Load || !is_floating(operand.type) ||
        size_of(operand.type) < size_of(type))
      return {};
    Tensor& tensor = computation.tensor(operand.value.access().tensor);
    if (tensor.role == Role::Constant) {
      if (read_count(computation, tensor.name) > 1) return {};
      tensor.type = type;
    }
    factors.push_back(tensor.type == type ? operand.value : Value::cast(type, operand.value));
    positions.push_back(std::ranges::find(arguments, tensor.name, &Tensor::name) - arguments.begin());
  }
  stage.term = factors[0] * factors[1];
  return positions;
}

/// Gives the node's tensors the types that its values now have. A cast to that very type is needless.
void follow_types(const Graph& graph, Node& node) {
  Computation& computation = node.computation;
  const std::vector<Tensor> arguments = computation.arguments();
  for (size_t a = 0; a < arguments.size(); ++a)
    computation.tensor(arguments[a].name).type = graph.values[node.inputs[a]].type;
  computation.tensor(computation.output().name).type = graph.values[node.output].type;
  Value& term = computation.stages.front().term;
  if (term.op() != ValueOp::Mul) return;
  const auto uncast = [&](const Value& factor) {
    const bool is_needless = factor.op() == ValueOp::Cast && factor[0].op() == ValueOp::Load &&
                             is_half(factor.cast_type()) &&
                             computation.tensor(factor[0].access().tensor).type == factor.cast_type();
    return is_needless ? factor[0] : factor;
  };
  term = uncast(term[0]) * uncast(term[1]);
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

Precision precision_of(const Graph& graph, const Node& node) {
  return node.rounding != nullptr ? node.rounding->precision : graph.precision;
}

void widen_halves(Graph& graph, const Target& target) {
  const std::vector<ValueId> results = graph.results();
  std::set<ValueId> narrow(results.begin(), results.end());
  const auto is_16_bit = [&](ValueId value) { return is_half(graph.values[value].type); };
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, is_16_bit)) continue;
    const Stage& stage = heaviest_stage(node.computation);
    const bool has_weights =
        has_reuse(stage) && std::ranges::any_of(loads_of(stage.term), [&](const Access& read) {
          return node.computation.tensor(read.tensor).role == Role::Constant;
        });
    if (has_weights || takes_instruction(graph, node, canonicalize(node.computation), target))
      narrow.insert(node.inputs.begin(), node.inputs.end());
  }
  for (Node& node : graph.nodes) {
    if (is_16_bit(node.output) && !narrow.contains(node.output))
      graph.values[node.output].type = DataType::Float32;
    follow_types(graph, node);
  }
}

void round_products(Graph& graph, const Target& target) {
  const auto type_for = [&](const Node& node) { return operand_type(precision_of(graph, node), target); };
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return type_for(node).has_value(); })) return;
  std::map<std::pair<ValueId, DataType>, ValueId> rounded;
  // The types that each value is rounded to by its readers. One that reads it whole adds float32.
  std::map<ValueId, std::set<DataType>> read_as;
  for (const ValueId result : graph.results()) read_as[result] = {DataType::Float32};
  for (Node& node : graph.nodes) {
    const std::optional<DataType> type = type_for(node);
    // An image keeps its rows and columns apart, since a window that is chained to it walks along each.
    Computation computation = canonicalize(node.computation, false);
    const auto has_instruction = [&] {
      return takes_instruction(graph, node, canonicalize(computation), target);
    };
    std::vector<size_t> operands;
    if (type && !has_instruction()) operands = round_operands(computation, *type);
    if (!operands.empty() && has_instruction()) {
      node.computation = std::move(computation);
    } else {
      operands.clear();
    }
    for (size_t a = 0; const Tensor& argument : node.computation.arguments()) {
      const bool is_operand = std::ranges::count(operands, a) > 0;
      ValueId& input = node.inputs[a++];
      const bool is_only_rounded = is_operand && read_count(node.computation, argument.name) == 1;
      read_as[input].insert(is_only_rounded ? *type : DataType::Float32);
      if (!is_operand || argument.role != Role::Constant) continue;
      if (!rounded.contains({input, *type})) {
        const GraphValue given = graph.values[input];
        rounded[{input, *type}] =
            graph.add_value({given.name, given.shape, *type, rounded_weights(given.constant.value(), *type)});
      }
      input = rounded.at({input, *type});
    }
  }
  for (Node& node : graph.nodes) {
    const std::set<DataType>& types = read_as[node.output];
    if (types.size() == 1 && is_half(*types.begin())) graph.values[node.output].type = *types.begin();
    follow_types(graph, node);
  }
}

bool takes_integers(Precision precision, const Target& target) {
  return precision != Precision::Full && !operand_type(precision, target) &&
         method_for(Leeway::Round, target) != nullptr;
}

std::string precision_notice(Precision precision, const Target& target, const std::vector<Task>& tasks) {
  if (precision != Precision::Full && !operand_type(precision, target) &&
      !takes_integers(precision, target)) {
    return fmt::format(
        "Runnel has no {} instruction for this device, so the products stay float32 and are no faster.",
        name_of(precision));
  }
  if (!target.has_own_memory()) return {};
  std::set<std::string_view> lacking;
  for (const Task& task : tasks) {
    const std::optional<Contraction> matrices =
        matrices_of(task.computation, heaviest_stage(task.computation));
    if (matrices && std::max(size_of(matrices->x.type), size_of(matrices->w.type)) < 4 &&
        instructions_for(task.computation, heaviest_stage(task.computation), target).empty())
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
    is_quantised |= node.rounding != nullptr && node.rounding->form;
    for (const Tensor& tensor : node.computation.tensors)
      types.insert(tensor.leeway == Leeway::Round ? DataType::Tf32 : tensor.type);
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
