// Products that read the same input differ only in their columns. Side by side, they are one product that
// starts once, reads the input once, and has more tiles to spread over the device.

#include <fmt/format.h>

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/graph/offers.h"
#include "engine/graph/partition.h"
#include "engine/graph/rounding.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// Each brings its own epilogue, and so more code.
constexpr size_t kMaxStackedProducts = 4;

/// A product whose columns, which are the last dimension of its result, each have their own weights.
struct Layer {
  size_t node;
  Computation computation;                ///< In canonical form.
  std::map<std::string, ValueId> values;  ///< Of its arguments.
  /// For each constant of the sum that moves with the columns, the dimension that does.
  std::map<std::string, size_t> weights{};

  const Stage& stage() const { return computation.stages.front(); }
  const Axis& column() const { return stage().axes.back(); }
  int64_t width() const { return column().extent; }
};

/// The dimension that `column` walks from end to end, if it moves no other.
std::optional<size_t> dimension_along(const Access& access, const Shape& shape, const Axis& column) {
  const auto moves = [&](const Formula& index) { return mentions(index, column.name); };
  const auto found = std::ranges::find(access.indices, column.symbol());
  if (found == access.indices.end() || std::ranges::count_if(access.indices, moves) > 1) return {};
  const auto dimension = static_cast<size_t>(found - access.indices.begin());
  return shape[dimension] == column.extent ? std::optional(dimension) : std::nullopt;
}

std::optional<Layer> layer_at(const Graph& graph, size_t position) {
  const Node& node = graph.nodes[position];
  const std::vector<Stage>& stages = node.computation.stages;
  if (stages.size() > 1 || !has_reuse(stages.front()) || stages.front().gathers()) return {};
  Layer layer{position, canonicalize(node.computation), {}};
  for (size_t a = 0; const Tensor& argument : layer.computation.arguments())
    layer.values[argument.name] = node.inputs[a++];
  const Stage& stage = layer.stage();
  if (stage.axes.empty() || !stage.reduces() || layer.column().extent.varies() ||
      stage.target.indices.back() != layer.column().symbol())
    return {};

  const auto is_constant = [&](const Access& read) {
    return layer.computation.tensor(read.tensor).role == Role::Constant;
  };
  const auto with_columns = [&](const Access& read) {
    if (!read.mentions(layer.column().name)) return Value::load(read);
    const Shape& shape = layer.computation.tensor(read.tensor).shape;
    const std::optional<size_t> dimension = dimension_along(read, shape, layer.column());
    if (!dimension || !is_constant(read)) return Value::load(read);
    const bool agrees = layer.weights.try_emplace(read.tensor, *dimension).first->second == *dimension;
    return agrees ? Value(0) : Value::load(read);
  };
  // Nothing else in the sum may depend on the column, or read those weights in another way.
  const Value rest = map_loads(stage.term, with_columns);
  const auto is_weight = [&](const Access& read) { return layer.weights.contains(read.tensor); };
  if (layer.weights.empty() || mentions(rest, layer.column()) ||
      std::ranges::any_of(loads_of(rest), is_weight) ||
      !std::ranges::all_of(loads_of(stage.result), is_constant))
    return {};
  return layer;
}

/// The layer's sum alone, with `width` columns.
Computation bare_product(const Layer& layer, int64_t width) {
  Computation product = layer.computation;
  Stage& stage = product.stages.front();
  stage.result = Value::reduced();
  stage.axes.back().extent = width;
  product.tensor(stage.target.tensor).shape.back() = width;
  for (const auto& [name, dimension] : layer.weights) product.tensor(name).shape[dimension] = width;
  const std::vector<Access> reads = stage.loads();
  std::erase_if(product.tensors, [&](const Tensor& tensor) {
    return tensor.role != Role::Output && std::ranges::count(reads, tensor.name, &Access::tensor) == 0;
  });
  return product;
}

/// Layers can be stacked if they agree in this: their sum but for its width, its rounding, and the values
/// that it shares.
std::pair<std::string, std::vector<ValueId>> family_of(const Layer& layer, const Rounding* rounding) {
  const Computation product = bare_product(layer, 1);
  std::vector<ValueId> shared;
  for (const Tensor& argument : product.arguments()) {
    if (!layer.weights.contains(argument.name)) shared.push_back(layer.values.at(argument.name));
  }
  return {computation_key(product) + (rounding != nullptr ? rounding->name : ""), shared};
}

/// The parts side by side, where each has `rows` rows. They are read one at a time, and only when asked for.
Constant side_by_side(std::vector<Constant> parts, int64_t rows) {
  const DataType type = parts.front().type();
  int64_t size = 0;
  for (const Constant& part : parts) size += part.size();
  return Constant::stored(size, type, [parts = std::move(parts), rows](std::span<char> to) {
    const size_t row_bytes = to.size() / rows;
    size_t start = 0;
    for (const Constant& part : parts) {
      const std::string bytes = part.tensor().bytes;
      const size_t run = bytes.size() / rows;
      for (int64_t row = 0; row < rows; ++row) bytes.copy(&to[row * row_bytes + start], run, row * run);
      start += run;
    }
  });
}

/// Where a layer's columns lie in each row of a stack.
struct Columns {
  int64_t start, width, total;
};

/// The reader of a layer's result, with the stack in the place of `input`. The reader may see the columns as
/// several dimensions, such as heads and their elements. The first of those then grows.
std::optional<Computation> reading_stack(Computation reader, const std::string& input, Columns columns) {
  Shape& shape = reader.tensor(input).shape;
  if (shape.empty()) return {};
  size_t d = shape.size() - 1;
  int64_t step = 1;
  for (; d > 0 && !shape[d].varies() && step * shape[d] < columns.width; --d) step *= shape[d];
  if (shape[d] * step != columns.width || columns.start % step != 0 || columns.total % step != 0) return {};
  const Shape own = shape;
  shape[d] = columns.total / step;

  bool fits = true;
  for (Stage& stage : reader.stages) {
    const auto moved = [&](const Access& given) {
      if (given.tensor != input) return Value::load(given);
      Access read = without_needless_checks(given, own, stage);
      const Formula index = std::exchange(read.indices[d], read.indices[d] + columns.start / step);
      fits &= !mentions(index, kGathered);
      if (!read.is_checked(d)) return Value::load(read);
      // What was padding is now a neighbour's columns.
      fits &= !stage.reduces() && !stage.gathers() && is_floating(reader.tensor(input).type);
      const Value before_end = select(Value::index(less(index, own[d])), Value::load(read), read.fill);
      return select(Value::index(less(-1, index)), before_end, read.fill);
    };
    for (Value* part : {&stage.term, &stage.result}) *part = map_loads(*part, moved);
  }
  return fits ? std::optional(reader) : std::nullopt;
}

class Stacker {
 public:
  explicit Stacker(Graph& graph) : graph_(graph) {
    for (size_t n = 0; n < graph.nodes.size(); ++n) {
      for (size_t a = 0; const ValueId input : graph.nodes[n].inputs) reads_[input].push_back({n, a++});
    }
  }

  void run(const Target& target) {
    std::vector<std::vector<Layer>> stacks = families();
    std::erase_if(stacks, [&](const std::vector<Layer>& layers) { return layers.size() < 2; });
    std::vector<Offer> offers;
    offers.reserve(stacks.size());
    for (const std::vector<Layer>& layers : stacks) offers.push_back(offer_for(layers));
    const std::vector<double> gains = predicted_gains(graph_, target, offers);
    for (size_t s = 0; s < stacks.size(); ++s) {
      if (gains[s] > 0 && !reads_a_stack(stacks[s].front())) take(stacks[s], std::move(offers[s].node));
    }
    remove_dead_nodes(graph_);
  }

 private:
  struct Read {
    size_t node, argument;
  };

  /// A result keeps its own memory, and so do the new rows of a cache.
  std::vector<std::vector<Layer>> families() {
    const std::vector<ValueId> results = graph_.results();
    const auto is_shared = [&](ValueId input) {
      return !graph_.is_constant(input) && reads_[input].size() > 1;
    };
    std::vector<std::vector<Layer>> found;
    std::map<std::pair<std::string, std::vector<ValueId>>, size_t> latest;
    for (size_t n = 0; n < graph_.nodes.size(); ++n) {
      const Node& node = graph_.nodes[n];
      if (std::ranges::none_of(node.inputs, is_shared) || std::ranges::count(results, node.output) > 0)
        continue;
      std::optional<Layer> layer = layer_at(graph_, n);
      if (!layer) continue;
      const auto [family, is_new] = latest.try_emplace(family_of(*layer, node.rounding), found.size());
      if (is_new || found[family->second].size() == kMaxStackedProducts) {
        family->second = found.size();
        found.emplace_back();
      }
      found[family->second].push_back(std::move(*layer));
    }
    return found;
  }

  /// Its offer was made for the input as it was before.
  bool reads_a_stack(const Layer& layer) const {
    const std::vector<ValueId>& inputs = graph_.nodes[layer.node].inputs;
    return std::ranges::any_of(
        layer.values, [&](const auto& argument) { return std::ranges::count(inputs, argument.second) == 0; });
  }

  static int64_t total_width(std::span<const Layer> layers) {
    int64_t total = 0;
    for (const Layer& layer : layers) total += layer.width();
    return total;
  }

  /// The layers' weights at one position among the arguments of their sums. Layers that use the same weights
  /// again, as the steps of a recurrence do, share one value.
  ValueId stacked_weights(const std::vector<Layer>& layers, size_t argument, const Tensor& stacked) {
    std::vector<ValueId> sources;
    std::vector<Constant> parts;
    for (const Layer& layer : layers) {
      sources.push_back(layer.values.at(bare_product(layer, 1).arguments()[argument].name));
      parts.push_back(graph_.constant_of(sources.back()).value());
    }
    const auto columns =
        stacked.shape.begin() + static_cast<ptrdiff_t>(layers.front().weights.at(stacked.name));
    const int64_t rows = element_count({stacked.shape.begin(), columns});
    const auto [known, is_new] = weights_.try_emplace({sources, rows});
    if (is_new) {
      known->second = graph_.add_value({graph_.values[sources.front()].name, stacked.shape, stacked.type,
                                        side_by_side(std::move(parts), rows)});
    }
    return known->second;
  }

  /// What `layer` makes of its sums, in the axes of `stack`, which gains the constants for that.
  static Value epilogue_in(Node& stack, const Layer& layer, int64_t start) {
    const Stage& stage = layer.stage();
    std::map<std::string, std::string> names;
    const Value result = map_loads(stored_result(layer.computation, stage), [&](Access read) {
      const auto [name, is_new] = names.try_emplace(read.tensor, stack.computation.fresh_name(read.tensor));
      if (is_new) {
        stack.computation.tensors.emplace_back(layer.computation.tensor(read.tensor)).name = name->second;
        stack.inputs.push_back(layer.values.at(read.tensor));
      }
      read.tensor = name->second;
      for (size_t d = 0; d < read.indices.size(); ++d) {
        if (mentions(read.indices[d], layer.column().name)) read.checked |= 1U << d;
      }
      return Value::load(std::move(read));
    });
    const std::vector<Axis>& axes = stack.computation.stages.front().axes;
    Bindings position;
    for (size_t a = 0; a < axes.size(); ++a) position[stage.axes[a].name] = axes[a].symbol();
    position[layer.column().name] = axes.back().symbol() - start;
    return map_formulas(result, substitution(position));
  }

  Offer offer_for(const std::vector<Layer>& layers) {
    const Layer& first = layers.front();
    Offer offer{{}, graph_.nodes[first.node]};
    Node& stack = offer.node;
    stack.computation = bare_product(first, total_width(layers));
    stack.inputs.clear();
    for (const Tensor& argument : stack.computation.arguments()) {
      stack.inputs.push_back(first.weights.contains(argument.name)
                                 ? stacked_weights(layers, stack.inputs.size(), argument)
                                 : first.values.at(argument.name));
    }

    Value result;
    int64_t start = 0;
    for (const Layer& layer : layers) {
      const Value own = epilogue_in(stack, layer, start);
      result = start == 0 ? own : select(Value::index(less(first.column().symbol(), start)), result, own);
      start += layer.width();
      offer.members.push_back(layer.node);
      stack.caption = fused_caption(stack.caption, {"", "", graph_.nodes[layer.node].caption.nodes}, false);
    }
    stack.computation.stages.front().result = result;
    stack.label = "stacked_" + stack.label;
    stack.caption.label += fmt::format(", stacked with {} more", layers.size() - 1);
    return offer;
  }

  /// Leaves the graph as it is if a reader cannot take its columns in place.
  void take(const std::vector<Layer>& layers, Node stack) {
    const Tensor& output = stack.computation.output();
    stack.output = graph_.add_value({"stack", output.shape, output.type});
    std::map<size_t, Node> changed;
    Columns columns{.start = 0, .width = 0, .total = total_width(layers)};
    for (const Layer& layer : layers) {
      columns.start += std::exchange(columns.width, layer.width());
      for (const auto& [position, argument] : reads_[graph_.nodes[layer.node].output]) {
        Node& reader = changed.try_emplace(position, graph_.nodes[position]).first->second;
        const std::string input = reader.computation.arguments()[argument].name;
        std::optional<Computation> moved = reading_stack(reader.computation, input, columns);
        if (!moved) return;
        reader.computation = std::move(*moved);
        reader.inputs[argument] = stack.output;
      }
    }
    changed.emplace(layers.front().node, std::move(stack));
    for (auto& [position, node] : changed) graph_.nodes[position] = std::move(node);
  }

  Graph& graph_;
  std::map<ValueId, std::vector<Read>> reads_;
  std::map<std::pair<std::vector<ValueId>, int64_t>, ValueId> weights_;
};

}  // namespace

void stack_products(Graph& graph, const Target& target) { Stacker(graph).run(target); }

}  // namespace runnel
