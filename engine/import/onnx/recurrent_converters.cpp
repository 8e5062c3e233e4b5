// Recurrent layers, unrolled. All steps run the same few tasks, since a step reads its number from a
// constant.

#include <fmt/format.h>

#include <algorithm>

#include "engine/import/onnx/converters.h"
#include "engine/support/text.h"
#include "engine/tensor/functions.h"

namespace runnel::onnx_import {
namespace {

constexpr int64_t kMaxUnrolledSteps = 4096;

/// One direction of a layer.
struct Cell {
  NodeReader& node;
  int64_t direction;
  int64_t directions;
  int64_t hidden;
  std::vector<std::function<Value(const Value&)>> activations{};

  /// This direction's part of an input, or zeros if that is absent.
  Edge own(int position, const Shape& shape) const {
    if (!node.has_input(position))
      return add_constant(node.graph(), shape, std::vector<double>(element_count(shape)),
                          node.input(0).type());
    const bool is_state = position == 5 || position == 6;
    Edge all = node.floats(position);
    if (is_state && node.flag("layout") && all.rank() == 3) all = transpose(all, {1, 0, 2});
    Shape wanted = shape;
    wanted.insert(wanted.begin(), directions);
    if (all.shape() != wanted)
      throw InputError(fmt::format("its input {} has shape {}, where {} is needed", position,
                                   shape_text(all.shape()), shape_text(wanted)));
    return reshape(slice(all, 0, direction, 1), shape);
  }

  /// Gates lie side by side in the last dimension.
  Edge gates(Edge all, int64_t first, int64_t count = 1) const {
    return slice(all, all.rank() - 1, first * hidden, count * hidden);
  }
};

/// From a step's products with the input, and the state, to the next state. The first part of a state is the
/// output.
using CellStep = std::function<Edges(Edge from_input, const Edges& state)>;

Edge recurrence(Edge from_input, Edge h, Edge weights, Edge bias) {
  return sum_of(add_bias(matmul(h, weights, false, true), bias), from_input);
}

CellStep plain_step(const Cell& cell, Edge weights, Edge bias) {
  return [=](Edge from_input, const Edges& state) {
    return Edges{map("cell", {recurrence(from_input, state[0], weights, bias)},
                     [&](const Values& v) { return cell.activations[0](v[0]); })};
  };
}

// The gates are in the order update, reset, candidate.
CellStep gru_step(const Cell& cell, Edge weights, Edge bias) {
  const bool resets_last = cell.node.flag("linear_before_reset");
  const Edge gate_weights = slice(weights, 0, 0, 2 * cell.hidden),
             candidate_weights = slice(weights, 0, 2 * cell.hidden, cell.hidden);
  const Edge gate_bias = cell.gates(bias, 0, 2), candidate_bias = cell.gates(bias, 2);
  return [=](Edge from_input, const Edges& state) {
    const Edge gates =
        map("gate", {recurrence(cell.gates(from_input, 0, 2), state[0], gate_weights, gate_bias)},
            [&](const Values& v) { return cell.activations[0](v[0]); });
    const auto reset = [&](Edge x) { return apply_gain(x, cell.gates(gates, 1)); };
    const Edge product = add_bias(
        matmul(resets_last ? state[0] : reset(state[0]), candidate_weights, false, true), candidate_bias);
    return Edges{map(
        "cell",
        {resets_last ? reset(product) : product, cell.gates(from_input, 2), cell.gates(gates, 0), state[0]},
        [&](const Values& v) { return (Value(1) - v[2]) * cell.activations[1](v[0] + v[1]) + v[2] * v[3]; })};
  };
}

// The gates are in the order input, output, forget, candidate. The first three may peep at the memory.
CellStep lstm_step(const Cell& cell, Edge weights, Edge bias) {
  const bool is_coupled = cell.node.flag("input_forget");
  Edges peepholes;
  for (int64_t gate = 0; gate < 3 && cell.node.has_input(7); ++gate)
    peepholes.push_back(cell.gates(cell.own(7, {3 * cell.hidden}), gate));
  return [=](Edge from_input, const Edges& state) {
    const Edge sums = recurrence(from_input, state[0], weights, bias);
    const auto gate = [&](int64_t number, Edge memory) {
      const Edge sum = cell.gates(sums, number);
      return peepholes.empty() ? sum : add_bias(sum, apply_gain(memory, peepholes[number]));
    };
    const auto& open = cell.activations[0];
    const Edge memory =
        map("memory", {state[1], gate(0, state[1]), gate(is_coupled ? 0 : 2, state[1]), cell.gates(sums, 3)},
            [&](const Values& v) {
              return (is_coupled ? Value(1) - open(v[2]) : open(v[2])) * v[0] +
                     open(v[1]) * cell.activations[1](v[3]);
            });
    return Edges{map("cell", {memory, gate(1, memory)},
                     [&](const Values& v) { return open(v[1]) * cell.activations[2](v[0]); }),
                 memory};
  };
}

struct CellKind {
  int64_t gates;
  int state_parts;
  std::vector<std::string> activations;
  CellStep (*make_step)(const Cell&, Edge weights, Edge bias);
};

// An LSTM's last activation is of its memory, which is not clipped.
void read_activations(Cell& cell, const CellKind& kind) {
  static const std::map<std::string, Value (*)(const Value&)> known{
      {"sigmoid", sigmoid}, {"tanh", tanh}, {"relu", [](const Value& x) { return max(x, 0); }}};
  const std::vector<std::string> names = cell.node.texts("activations");
  const size_t count = kind.activations.size();
  if (!names.empty() && names.size() < count * cell.directions)
    throw InputError(fmt::format("it needs {} activations", count * cell.directions));
  for (size_t at = 0; at < count; ++at) {
    const std::string name =
        as_keyword(names.empty() ? kind.activations[at] : names[cell.direction * count + at]);
    if (!known.contains(name)) throw InputError(fmt::format("the activation '{}' is not supported", name));
    const bool clips = cell.node.has("clip") && at < 2;
    cell.activations.emplace_back(
        [function = known.at(name), clips, limit = cell.node.real("clip", 0)](const Value& x) {
          return function(clips ? min(max(x, -limit), limit) : x);
        });
  }
}

/// The outputs of all steps as [steps, 1, batch, hidden], and then the last state. `x` is [steps, batch,
/// features].
Edges run_direction(Cell cell, const CellKind& kind, Edge x, bool is_backward) {
  NodeReader& node = cell.node;
  read_activations(cell, kind);
  const int64_t steps = x.size(0), batch = x.size(1), width = kind.gates * cell.hidden;
  const Edge biases = cell.own(3, {2 * width});
  const Edge products =
      matmul(reshape(x, {steps * batch, x.size(2)}), cell.own(1, {width, x.size(2)}), false, true);
  const Edge from_inputs =
      reshape(add_bias(products, cell.gates(biases, 0, kind.gates)), {steps, batch, width});
  const CellStep step =
      kind.make_step(cell, cell.own(2, {width, cell.hidden}), cell.gates(biases, kind.gates, kind.gates));
  Edges state;
  for (int part = 0; part < kind.state_parts; ++part)
    state.push_back(cell.own(5 + part, {batch, cell.hidden}));
  Edges outputs;
  for (int64_t turn = 0; turn < steps; ++turn) {
    const Edge now =
        add_constant(node.graph(), {1}, {static_cast<double>(is_backward ? steps - 1 - turn : turn)});
    const Edge from_input = tabulate("step", {batch, width}, {from_inputs, now}, [](const Indices& at) {
      return gather("x", {0, at[0], at[1]}, 0, load("z", {0}));
    });
    const auto unless_ended = [&](Edge fresh, Edge otherwise) {
      if (!node.has_input(4)) return fresh;
      return map("where", {fresh, otherwise, now, reshape(node.input(4), {batch, 1})},
                 [](const Values& v) { return select(less(v[2], v[3]), v[0], v[1]); });
    };
    const Edges next = step(from_input, state);
    outputs.push_back(
        reshape(unless_ended(next[0], add_constant(node.graph(), {}, {0})), {1, 1, batch, cell.hidden}));
    for (size_t part = 0; part < state.size(); ++part) state[part] = unless_ended(next[part], state[part]);
  }
  if (is_backward) std::ranges::reverse(outputs);
  Edges results{concat(outputs, 0)};
  for (const Edge& part : state) results.push_back(reshape(part, {1, batch, cell.hidden}));
  return results;
}

Converter recurrent_layer(const CellKind& kind) {
  return [=](NodeReader& node) {
    const bool is_batch_first = node.flag("layout");
    const Edge given = node.floats(0), weights = node.floats(2);
    if (given.rank() != 3 || weights.rank() != 3 ||
        std::min({given.elements(), node.floats(1).elements(), weights.elements()}) == 0 ||
        node.integer("hidden_size", weights.size(2)) != weights.size(2))
      throw InputError(fmt::format("an input of shape {} and recurrent weights of shape {} do not fit",
                                   shape_text(given.shape()), shape_text(weights.shape())));
    const Edge x = is_batch_first ? transpose(given, {1, 0, 2}) : given;
    if (x.size(0) > kMaxUnrolledSteps)
      throw InputError(fmt::format("it has {} steps, and the limit is {}", x.size(0), kMaxUnrolledSteps));
    // Runtimes disagree on the last state of a sequence without steps.
    if (node.has_input(4))
      require_range(node.input(4), 1, static_cast<double>(x.size(0)), "a length of " + node.title());
    const std::string way = node.choice("direction", {"forward", "reverse", "bidirectional"});
    const int64_t directions = way == "bidirectional" ? 2 : 1;
    Edges results = run_direction({node, 0, directions, weights.size(2)}, kind, x, way == "reverse");
    const Edges backward =
        directions == 2 ? run_direction({node, 1, directions, weights.size(2)}, kind, x, true) : Edges{};
    for (size_t o = 0; o < results.size(); ++o) {
      if (directions == 2) results[o] = concat({results[o], backward[o]}, o == 0 ? 1 : 0);
      if (is_batch_first)
        results[o] = o == 0 ? transpose(results[o], {2, 0, 1, 3}) : transpose(results[o], {1, 0, 2});
    }
    return results;
  };
}

}  // namespace

ConverterTable recurrent_converters() {
  return {{"GRU", recurrent_layer({3, 1, {"Sigmoid", "Tanh"}, gru_step})},
          {"LSTM", recurrent_layer({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step})},
          {"RNN", recurrent_layer({1, 1, {"Tanh"}, plain_step})}};
}

}  // namespace runnel::onnx_import
