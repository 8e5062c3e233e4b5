#include "engine/schedule/winograd.h"

#include <algorithm>
#include <cmath>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/staging.h"
#include "engine/schedule/steps.h"
#include "engine/schedule/structure.h"
#include "engine/support/error.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

constexpr int64_t kTaps = 3;
constexpr int64_t kMinChannels = 8;

using Table = std::vector<std::vector<double>>;
using Indices = std::vector<Formula>;
using operators::symbols;

/// Toom-Cook's matrices: y = output [(weights g) . (input d)].
struct Transforms {
  Table weights, input, output;
};

/// The polynomials are evaluated at these points and at infinity. Those for tiles of 4 lie closer to 1 than
/// the customary 1 and 2, which keeps the rounding error smaller.
Transforms toom_cook(int64_t tile) {
  const std::vector<double> points =
      tile == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
  const size_t size = points.size() + 1;
  ensure(static_cast<int64_t>(size) == tile + kTaps - 1, "no such Winograd tile");
  Transforms t{Table(size, std::vector<double>(kTaps)), Table(size, std::vector<double>(size)),
               Table(tile, std::vector<double>(size))};
  for (size_t p = 0; p < size; ++p) {
    // The coefficients of the polynomial whose roots are the other points.
    std::vector<double>& product = t.input[p];
    product[0] = 1;
    double scale = 1;
    for (size_t root = 0; root < points.size(); ++root) {
      if (root == p) continue;
      for (size_t power = size; power-- > 0;) {
        product[power] = (power > 0 ? product[power - 1] : 0) - points[root] * product[power];
      }
      if (p < points.size()) scale *= points[p] - points[root];
    }
    if (p == points.size()) break;
    for (int power = 0; power < kTaps; ++power) t.weights[p][power] = std::pow(points[p], power) / scale;
    for (int power = 0; power < tile; ++power) t.output[power][p] = std::pow(points[p], power);
  }
  t.weights.back().back() = t.output.back().back() = 1;
  return t;
}

/// One of `count` values, by an axis. The choice costs nothing once the axis is unrolled.
Value by_axis(const std::string& axis, size_t count, const std::function<Value(size_t)>& value) {
  Value chosen = value(count - 1);
  for (size_t at = count - 1; at-- > 0;) {
    chosen = select(Value::index(equal(Formula::symbol(axis), at)), value(at), chosen);
  }
  return chosen;
}

/// Makes `stage` compute matrix x source x matrix transposed, over the last two of its axes.
void transform(Stage& stage, const Table& matrix,
               const std::function<Value(const Formula& row, const Formula& column)>& source) {
  const size_t steps = matrix.front().size();
  stage.axes.insert(stage.axes.end(), {{kTileRow, std::ssize(matrix)}, {kTileColumn, std::ssize(matrix)}});
  stage.reduce_axes = {{kTileStep, static_cast<int64_t>(steps)}};
  const Value column = by_axis(kTileRow, matrix.size(), [&](size_t row) {
    std::optional<Value> sum;
    for (size_t at = steps; at-- > 0;) {
      if (matrix[row][at] == 0) continue;
      const Value part = source(at, Formula::symbol(kTileStep)) * static_cast<float>(matrix[row][at]);
      sum = sum ? *sum + part : part;
    }
    return sum.value();
  });
  const Value factor = by_axis(kTileColumn, matrix.size(), [&](size_t row) {
    return by_axis(kTileStep, steps, [&](size_t at) { return static_cast<float>(matrix[row][at]); });
  });
  // Adding -0 is no operation at all.
  stage.term = select(factor, column * factor, -0.0F);
}

/// Dimension `dimension` of the input is read at `position + tap + offset`.
struct Window {
  size_t dimension;
  Axis position;
  Axis tap;
  Formula offset;
};

struct Match {
  Value input;  ///< It is `x`, perhaps rounded.
  Access x, w;
  std::vector<Window> windows{};
  Axis filter{};
  size_t channel_dimension = 0;
  bool is_exact = false;  ///< It sums integers.
};

std::optional<Window> window_in(const Stage& stage, const Match& match, size_t dimension) {
  const std::optional<LinearForm> form = linear_form(match.x.indices[dimension], stage.axis_names());
  if (!form || form->coefficients.size() != 2) return {};
  const auto slides = [&](const Axis& axis) {
    const auto uses = [&](const Formula& index) { return mentions(index, axis.name); };
    return form->coefficients.contains(axis.name) && form->coefficients.at(axis.name).is(1) &&
           std::ranges::count_if(match.x.indices, uses) == 1;
  };
  const auto position = std::ranges::find_if(stage.axes, slides);
  const auto tap = std::ranges::find_if(stage.reduce_axes, slides);
  if (position == stage.axes.end() || tap == stage.reduce_axes.end() || tap->extent != kTaps ||
      match.w.mentions(position->name)) {
    return {};
  }
  return Window{dimension, *position, *tap, form->offset};
}

std::optional<Match> match_of(const Computation& computation, const Stage& stage) {
  const std::optional<Contraction> product = matrices_of(computation, stage);
  if (!product || !product->x.element() || product->w.value.op() != ValueOp::Load) return {};
  Match match{.input = product->x.value, .x = product->x.element().value(), .w = product->w.value.access()};
  match.is_exact = is_integer(reduction_type(computation.tensors, stage));
  if (computation.tensor(match.w.tensor).role != Role::Constant || match.w.checked != 0 ||
      (match.x.fill != 0 && !match.is_exact))
    return {};
  int64_t channels = 0;
  for (size_t d = 0; d < match.x.indices.size(); ++d) {
    if (!linear_form(match.x.indices[d], stage.axis_names())) return {};
    if (const std::optional<Window> window = window_in(stage, match, d)) match.windows.push_back(*window);
    for (const Axis& axis : stage.reduce_axes) {
      if (axis.largest() <= channels || !mentions(match.x.indices[d], axis.name)) continue;
      channels = axis.largest();
      match.channel_dimension = d;
    }
  }
  match.filter = std::ranges::max(product->w.rows.axes, {}, &Axis::largest);
  if (match.windows.size() < 2 || std::min(channels, match.filter.largest()) < kMinChannels ||
      !packs_compactly(computation, stage, match.w))
    return {};
  match.windows.erase(match.windows.begin(), match.windows.end() - 2);
  return match;
}

/// The sums come out four times too large, and must still fit. The transformed weights take 32 bytes for
/// every 9, which is allowed only where they are few beside the images.
bool suits_integers(const Computation& computation, const Stage& stage, const Match& match, int64_t tile) {
  constexpr double kMaxTerms = INT32_MAX / (4 * 255 * 255);
  const Tensor &x = computation.tensor(match.x.tensor), &w = computation.tensor(match.w.tensor);
  return tile == 2 && size_of(x.type) == 1 && size_of(w.type) == 1 &&
         point_count(stage.reduce_axes) <= kMaxTerms &&
         element_count(w.shape) <=
             (element_count(x.shape) + element_count(computation.tensor(stage.target.tensor).shape))
                 .largest();
}

class Rewrite {
 public:
  Rewrite(Computation& computation, const Stage& original, Match match, int64_t tile)
      : computation_(computation),
        original_(original),
        match_(std::move(match)),
        tile_(tile),
        matrices_(toom_cook(tile)) {
    // Doubled, the weights' matrix has whole numbers only.
    for (std::vector<double>& row : matrices_.weights) {
      for (double& entry : row) entry *= match_.is_exact ? 2 : 1;
    }
    form_.output = original.target.tensor;
    form_.filter = match_.filter;
    form_.arithmetic_share =
        std::pow(static_cast<double>(tile + kTaps - 1) / static_cast<double>(kTaps * tile), 2);
    for (const Window& window : match_.windows) form_.tile_axes.push_back(window.position.name);
  }

  WinogradForm run() {
    const Value weights = transform_weights();
    const Value input = transform_input();
    std::vector<Axis> axes;
    for (const Axis& axis : original_.axes) {
      if (axis.name != match_.filter.name) axes.push_back(counting_tiles(axis));
    }
    axes.push_back(match_.filter);
    Stage products{{}, axes, without_taps(original_.reduce_axes), Reducer::Sum, input * weights};
    std::ranges::stable_sort(products.reduce_axes, {}, &Axis::largest);
    products.axes.insert(products.axes.end(),
                         {{kTileRow, tile_ + kTaps - 1}, {kTileColumn, tile_ + kTaps - 1}});
    const Access sums = add(products, "products", Role::Temporary);
    transform_back(axes, sums);
    form_.weights = weights.access().tensor;
    form_.padded = padded_at_.tensor;
    form_.input = input.access().tensor;
    form_.products = sums.tensor;
    if (!match_.is_exact) form_.to_guard = describe_mixing();
    return form_;
  }

 private:
  Axis counting_tiles(Axis axis) const {
    if (std::ranges::find(form_.tile_axes, axis.name) != form_.tile_axes.end()) {
      axis.extent = (axis.extent + tile_ - 1) / tile_;
    }
    return axis;
  }

  std::vector<Axis> without_taps(std::vector<Axis> axes) const {
    std::erase_if(axes, [&](const Axis& axis) {
      return axis.name == match_.windows[0].tap.name || axis.name == match_.windows[1].tap.name;
    });
    return axes;
  }

  /// The tensor has a dimension for each axis. Those within a tile come before the last of the others.
  Access add(Stage stage, const std::string& name, Role role, DataType exact_type = DataType::Int32) {
    if (stage.axes.back().name == kTileColumn) {
      std::rotate(stage.axes.end() - 3, stage.axes.end() - 2, stage.axes.end());
    }
    const DataType type = match_.is_exact ? exact_type : DataType::Float32;
    return add_stage_before(computation_, form_.output, name, std::move(stage), type, role).target;
  }

  Value transform_weights() {
    Stage stage{{}, without_taps(original_.all_axes())};
    std::erase_if(stage.axes, [&](const Axis& axis) {
      return !match_.w.mentions(axis.name) || axis.name == match_.filter.name;
    });
    stage.axes.push_back(match_.filter);
    transform(stage, matrices_.weights, [&](const Formula& row, const Formula& column) {
      return map_formulas(Value::load(match_.w), substitution({{match_.windows[0].tap.name, row},
                                                               {match_.windows[1].tap.name, column}}));
    });
    return Value::load(add(stage, "weight_tiles", Role::Derived, DataType::Int16));
  }

  Value transform_input() {
    std::vector<size_t> order;
    for (size_t d = 0; d < match_.x.indices.size(); ++d) {
      if (d != match_.channel_dimension) order.push_back(d);
    }
    order.push_back(match_.channel_dimension);
    Stage padded{{}, {}};
    Stage tiles{{}, {}};
    Access source = match_.x;
    Indices read;
    std::vector<size_t> windows;
    for (const size_t d : order) {
      const std::string name = copy_axis(d);
      const Limits range = limits_of(match_.x.indices[d], original_.extents());
      const auto window = std::ranges::find(match_.windows, d, &Window::dimension);
      const bool slides = window != match_.windows.end();
      const Size extent = slides ? counting_tiles(window->position).extent : Size(range.high - range.low + 1);
      if (slides) windows.push_back(read.size());
      padded.axes.push_back({name, slides ? extent * tile_ + kTaps - 1 : extent});
      tiles.axes.push_back({name, extent});
      source.indices[d] = Formula::symbol(name) + range.low;
      source.checked |= slides ? 1U << d : 0;
      read.push_back(slides ? window->position.symbol() : match_.x.indices[d] - range.low);
    }
    padded.result = map_loads(match_.input, [&](const Access&) { return Value::load(source); });
    const Access copy = add(padded, "padded", Role::Temporary);
    transform(tiles, matrices_.input, [&](const Formula& row, const Formula& column) {
      Indices at = copy.indices;
      at[windows[0]] = at[windows[0]] * tile_ + row;
      at[windows[1]] = at[windows[1]] * tile_ + column;
      return load(copy.tensor, at);
    });
    padded_at_ = {copy.tensor, read};
    window_dimensions_ = windows;
    read.insert(read.end() - 1, {Formula::symbol(kTileRow), Formula::symbol(kTileColumn)});
    return load(add(tiles, "input_tiles", Role::Temporary, DataType::Int16).tensor, read);
  }

  /// The last tile may overhang the output, where its stores are left out.
  void transform_back(const std::vector<Axis>& axes, const Access& products) {
    Stage stage{original_.target, axes};
    stage.result =
        match_.is_exact ? with_reduced(original_.result, shift_right(Value::reduced(), 2)) : original_.result;
    Bindings positions;
    for (size_t side = 0; side < 2; ++side) {
      const Axis& axis = match_.windows[side].position;
      positions[axis.name] = axis.symbol() * tile_ + Formula::symbol(side == 0 ? kTileRow : kTileColumn);
      if (axis.extent % tile_ != 0) stage.guards.push_back({positions[axis.name], axis.extent});
    }
    map_formulas(stage, substitution(positions));
    transform(stage, matrices_.output, [&](const Formula& row, const Formula& column) {
      return map_formulas(Value::load(products), substitution({{kTileRow, row}, {kTileColumn, column}}));
    });
    computation_.stage(form_.output) = stage;
  }

  /// The element of the padded input at that place in the image.
  Access padded_element(const Formula& row, const Formula& column) const {
    Access element = padded_at_;
    element.indices[window_dimensions_[0]] = row;
    element.indices[window_dimensions_[1]] = column;
    return element;
  }

  // The parts are squares of 2x2 pixels at even positions, since each window of 3x3 holds a whole one.
  FastForm describe_mixing() const {
    const Window &down = match_.windows[0], &across = match_.windows[1];
    const Formula y = down.position.symbol(), x = across.position.symbol();
    const Access input = padded_element(y * tile_ + Formula::symbol(kTileRow) + down.tap.symbol(),
                                        x * tile_ + Formula::symbol(kTileColumn) + across.tap.symbol());
    FastForm form{.stage = form_.output,
                  .plain = {original_.reduce_axes, input, match_.w, computation_.stage(form_.output).result},
                  .filter = match_.filter,
                  .mixed_axes = {down.tap, across.tap}};
    for (const int row : {0, 1}) {
      for (const int column : {0, 1}) form.part.push_back(padded_element(y * 2 + row, x * 2 + column));
    }
    const int64_t step = tile_ / 2;
    for (const Axis& axis : original_.axes) {
      if (axis.name == match_.filter.name) continue;
      Axis counting = form.group_axes.emplace_back(counting_tiles(axis));
      if (axis.name == down.position.name || axis.name == across.position.name)
        counting.extent = counting.extent * step + 1;
      form.part_axes.push_back(counting);
    }
    // Outputs 2p - 1 and 2p are the ones whose windows hold the square p.
    const auto is_needed = [](const Formula& square, const Window& window) {
      return less(square * 2 - 1, window.position.extent);
    };
    for (int64_t row = 0; row <= step; ++row) {
      for (int64_t column = 0; column <= step; ++column) {
        const Formula square_y = y * step + row, square_x = x * step + column;
        Indices indices = symbols(form.part_axes);
        std::ranges::replace(indices, y, square_y);
        std::ranges::replace(indices, x, square_x);
        form.group.push_back({indices, both(is_needed(square_y, down), is_needed(square_x, across))});
      }
    }
    return form;
  }

  Computation& computation_;
  const Stage& original_;
  Match match_;
  int64_t tile_;
  Transforms matrices_;
  WinogradForm form_;
  Access padded_at_;                       ///< What the sum reads of the padded input, but for the windows.
  std::vector<size_t> window_dimensions_;  ///< Of the padded input.
};

}  // namespace

bool suits_winograd(const Computation& computation, const Stage& stage) {
  return match_of(computation, stage).has_value();
}

std::optional<WinogradForm> restate_by_winograd(Computation& computation, const std::string& stage,
                                                int64_t tile) {
  const Stage original = computation.stage(stage);
  std::optional<Match> match = match_of(computation, original);
  if (!match || (match->is_exact && !suits_integers(computation, original, *match, tile))) return {};
  return Rewrite(computation, original, std::move(*match), tile).run();
}

}  // namespace runnel
