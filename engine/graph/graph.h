#pragma once

#include <algorithm>

#include "engine/graph/caption.h"
#include "engine/graph/choice.h"
#include "engine/graph/constant.h"
#include "engine/graph/precision.h"
#include "engine/support/error.h"

namespace runnel {

using ValueId = size_t;
struct Rounding;

/// `over / under`, where `under` is a power of two. Models halve a size as a float before they round it.
struct Fraction {
  Size over;
  int64_t under = 1;
};

/// A tensor that flows through the graph. One without elements is always a constant, even an input.
struct GraphValue {
  std::string name;
  Shape shape;
  DataType type = DataType::Float32;
  std::optional<Constant> constant{};
  std::optional<ValueId> alias_of{};  ///< Set if this is another value's memory under a new shape.
  bool is_seeded = false;             ///< A constant whose values are made up, since the user gave none.
  std::vector<Fraction>
      sizes{};  ///< Its elements, if they follow from the named sizes alone, as those of a shape do.
  /// Of a 16-bit constant that was folded: the same in float32. Nodes read that one for as long as this is
  /// set.
  std::optional<ValueId> unrounded{};
  bool is_own = false;  ///< A constant that the workload itself holds, and none that was made from such.
};

/// A kernel. Its computation may see each value's memory under any shape with as many elements.
struct Node {
  std::string label;  ///< What it does, such as "conv2d"; fused nodes join theirs.
  Computation computation;
  std::vector<ValueId> inputs;  ///< One for each of the computation's arguments. None is an alias.
  ValueId output;
  std::string detail{};  ///< Its sizes, for the task's name.
  Caption caption{};
  bool prefers_channels_last = false;
  std::optional<size_t> joined_dimension{};  ///< Of a concatenation, before any fusion.
  const Rounding* rounding = nullptr;        ///< Of a product, and of what prepares its input.
  /// Set if the node is another way to compute this layer, which a run leaves out; see `Alternatives`.
  std::optional<size_t> spare_for{};
};

/// A run's results hold only if every element of `value` lies in the range: an index inside its tensor,
/// a divisor that is not 0, or a float that an integer can hold.
struct RangeCheck {
  ValueId value;
  Formula low;
  Formula high;
  std::string what;

  /// Whether they lie in the range at every size.
  bool holds_for(const std::vector<double>& elements) const {
    const double least = bounds(low, {}).high, most = bounds(high, {}).low;
    return std::ranges::all_of(elements, [&](double element) { return element >= least && element <= most; });
  }
};

/// An output that is an input with more rows, as a decoder's keys are. No node touches either of the two.
/// Both lie in `memory`, which has the growing dimension first, and outlasts a run.
struct GrowingCache {
  ValueId input, output;
  size_t dimension;
  ValueId memory = 0;
  ValueId added = 0;  ///< The new rows. They are a part of `memory`, right after the input's.
};

/// Nodes are in an order in which they can run.
struct Graph {
  std::vector<GraphValue> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<RangeCheck> checks;
  Precision precision = Precision::Full;
  std::shared_ptr<const Choice> choice;  ///< What a tolerance has chosen for these weights, if anything.
  std::vector<GrowingCache> caches;
  NamedSizes sizes;  ///< Those that each run chooses anew.
  std::vector<SizeValues> typical{
      {}};  ///< Where its speed matters. Without named sizes, that is one empty point.

  /// Throws `InputError` for a negative or absurd size.
  ValueId add_value(GraphValue value);

  /// The value that owns the memory.
  ValueId storage_of(ValueId value) const { return values[value].alias_of.value_or(value); }
  const std::optional<Constant>& constant_of(ValueId value) const {
    return values[storage_of(value)].constant;
  }
  bool is_constant(ValueId value) const { return constant_of(value).has_value(); }
  /// The owners of the memory that is read after a run: the outputs, of a cache only the new rows, and
  /// the checked values.
  std::vector<ValueId> results() const;
  std::vector<std::string> seeded_constants() const;
  /// The cache whose input or output this is, or null.
  const GrowingCache* cache_of(ValueId tensor) const;
  Size bytes_of(ValueId value) const {
    return element_count(values[value].shape) * size_of(values[value].type);
  }
  /// Of the constants that the nodes read.
  int64_t constant_bytes() const;
  /// The inputs that `value` depends on.
  std::vector<ValueId> inputs_behind(ValueId value) const;
};

}  // namespace runnel
