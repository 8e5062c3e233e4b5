#include "engine/graph/rounding.h"

#include <fmt/format.h>

#include <array>
#include <atomic>

#include "engine/runtime/c/checksum.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/structure.h"
#include "engine/support/hash.h"
#include "engine/support/parallel.h"
#include "engine/support/text.h"
#include "engine/target/matrix_instructions.h"
#include "engine/tensor/canonical.h"

namespace runnel {
namespace {

template <DataType kType>
bool multiplies(const Target& target) {
  return std::ranges::count(matrix_instructions_of(target), kType, &MatrixInstruction::w) > 0;
}

bool has_integers_for_tf32(const Target& target) { return takes_integers(Precision::Tf32, target); }
bool has_byte_vectors(const Target& target) {
  return !target.has_own_memory() && multiplies<DataType::Int8>(target);
}
bool has_only_short_sums(const Target& target) {
  return multiplies<DataType::Normed8>(target) && !multiplies<DataType::Int8>(target);
}
bool is_any_device(const Target& /*target*/) { return true; }

using Input = BlockForm::Input;

// clang-format off
constexpr std::array<Rounding, 9> kRoundings{{
  // name          serves                          precision                      input               block rotations peak bits
  {"int16",        has_integers_for_tf32,          Precision::Tf32},
  {"tf32",         multiplies<DataType::Tf32>,     Precision::Tf32},
  {"bfloat16",     multiplies<DataType::Bfloat16>, Precision::Bfloat16},
  {"weights8",     is_any_device,                  Precision::Full,     BlockForm{Input::Floats,      64,   0,        0}},
  {"int8_blocks",  has_byte_vectors,               Precision::Full,     BlockForm{Input::Blocks,      64,   3,        127}},
  {"int8_rows",    multiplies<DataType::Int8>,     Precision::Full,     BlockForm{Input::Rows,        64,   3,        127}},
  {"int8_plain32", has_only_short_sums,            Precision::Full,     BlockForm{Input::ShortBlocks, 32,   2,        78}},
  {"int8_plain64", has_only_short_sums,            Precision::Full,     BlockForm{Input::ShortBlocks, 64,   2,        66}},
  {"weights4",     is_any_device,                  Precision::Full,     BlockForm{Input::Blocks,      32,   2,        127, 4}}}};
// clang-format on

bool is_float_product(const Node& node) {
  if (node.computation.stages.size() > 1 || !node.computation.stages.front().reduces()) return false;
  const Computation computation = canonicalize(node.computation);
  const std::optional<Contraction> product = contraction_of(computation, computation.stages.front());
  const auto is_float = [](const Operand& operand) {
    return operand.value.op() == ValueOp::Load && is_floating(operand.type);
  };
  return product && is_float(product->x) && is_float(product->w) &&
         !is_constant(computation, product->x.value) && has_reuse(computation.stages.front());
}

}  // namespace

std::span<const Rounding> roundings() { return kRoundings; }

const Rounding* rounding_named(const std::string& name) {
  const auto* found = std::ranges::find_if(kRoundings, [&](const Rounding& row) { return row.name == name; });
  return found == kRoundings.end() ? nullptr : found;
}

std::map<size_t, std::string> float_products(const Graph& graph) {
  std::map<size_t, std::string> products;
  std::map<std::string, int> namesakes;
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    const Node& node = graph.nodes[n];
    if (!is_float_product(node)) continue;
    const std::string name = printable(node.caption.nodes.empty() ? node.label : node.caption.nodes.front());
    const int number = ++namesakes[name];
    products[n] = number == 1 ? name : fmt::format("{} ({})", name, number);
  }
  return products;
}

void assign_roundings(Graph& graph, const Target& target) {
  if (!graph.choice) return;
  const std::map<std::string, std::string> methods = graph.choice->methods();
  for (const auto& [position, name] : float_products(graph)) {
    const auto chosen = methods.find(name);
    const Rounding* row = chosen == methods.end() ? nullptr : rounding_named(chosen->second);
    if (row != nullptr && row->serves(target)) graph.nodes[position].rounding = row;
  }
}

// A sum, since a file that is saved again may list its weights in another order.
std::string weights_fingerprint(const Graph& graph) {
  std::atomic<uint64_t> sum = 0;
  for_each_on_all_cores(graph.values.size(), [&](size_t id) {
    const GraphValue& value = graph.values[id];
    if (!value.is_own || !value.constant) return;
    const std::string bytes = value.constant->tensor().bytes;
    sum += hash_combine(stable_hash(value.name), checksum_of(bytes.data(), bytes.size()));
  });
  for (const ValueId output : graph.outputs) sum += stable_hash(graph.values[output].name);
  return fmt::format("{:016x}", sum.load());
}

}  // namespace runnel
