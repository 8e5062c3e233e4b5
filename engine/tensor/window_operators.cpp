#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/support/error.h"
#include "engine/tensor/operators.h"

namespace runnel::operators {
namespace {

/// Position axes end in ..., d, h, w and tap axes in ..., t, r, s.
std::string spatial_name(std::string_view letters, size_t dimension, size_t count) {
  return {letters[letters.size() - count + dimension]};
}
constexpr std::string_view kPositions = "abedhw";
constexpr std::string_view kTaps = "opqtrs";

void check_windows(const Shape& x, const std::vector<Window>& windows) {
  check_shape(x, "the input");
  if (windows.empty() || windows.size() > kPositions.size() || x.size() != windows.size() + 2) {
    throw InputError(fmt::format("an input of shape {} does not fit a {}-dimensional window", shape_text(x),
                                 windows.size()));
  }
  for (const Window& window : windows) {
    if (std::min({window.size, window.stride, window.dilation}) < 1) {
      throw InputError("a window's size, stride and dilation must be at least 1");
    }
    if (window.pad_before < 0) throw InputError("padding must not be negative");
    if (std::max({window.size, window.stride, window.dilation, window.pad_before,
                  std::abs(window.pad_after)}) > kMaxElements) {
      throw InputError("a window's size, stride, dilation or padding is too large");
    }
  }
}

void check_groups(int64_t c, int64_t k, int64_t groups) {
  check_shape({k}, "the list of filters");
  if (groups < 1 || c % groups != 0 || k % groups != 0) {
    throw InputError(fmt::format("groups = {} must divide both channel counts, {} and {}", groups, c, k));
  }
}

Size window_count(const Size& size, const Window& window, bool round_up) {
  const Size slack = size + window.pad_before + window.pad_after - window.reach();
  if (window.pad_after < 0) throw InputError("padding must not be negative");
  // Rounding up also keeps a first window that overhangs by less than a stride.
  if (!slack.varies() && slack < 0 && round_up && slack + window.stride > 0) return 1;
  if (slack.smallest() < 0) {
    throw InputError(fmt::format("a window that spans {} does not fit a padded size of {}", window.reach(),
                                 slack.smallest() + window.reach()));
  }
  const Size count = slack / window.stride + 1;
  // A window that overhangs is kept if it starts inside the input.
  const Size starts_inside = tiles_needed(size + window.pad_before, window.stride);
  return round_up ? larger(count, smaller(tiles_needed(slack, window.stride) + 1, starts_inside)) : count;
}

/// What convolution and pooling share: for each spatial dimension, where a tap reads the input.
struct Sliding {
  std::vector<Axis> positions;
  std::vector<Axis> taps;
  std::vector<Formula> inputs;
};

Sliding slide(const Shape& x, const std::vector<Window>& windows, bool round_up) {
  check_windows(x, windows);
  Sliding sliding;
  for (size_t d = 0; d < windows.size(); ++d) {
    const Window& window = windows[d];
    const Axis position{spatial_name(kPositions, d, windows.size()),
                        window_count(x[d + 2], window, round_up)};
    // Of a window that is larger than the padded input, the taps beyond that read nothing.
    const int64_t padded = x[d + 2].largest() + window.pad_before + window.pad_after;
    const Axis tap{spatial_name(kTaps, d, windows.size()),
                   std::min(window.size, (padded - 1) / window.dilation + 1)};
    sliding.positions.push_back(position);
    sliding.taps.push_back(tap);
    sliding.inputs.push_back(position.symbol() * window.stride + tap.symbol() * window.dilation -
                             window.pad_before);
  }
  return sliding;
}

template <class T>
std::vector<T> joined(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

/// The number of taps at `position` that land in [low, high).
Formula taps_inside(const Formula& position, const Window& window, int64_t low, const Size& high) {
  const Formula start = position * window.stride - window.pad_before;
  const Formula first = max(ceil_div(low - start, window.dilation), 0);
  return min(ceil_div(high - start, window.dilation), window.size) - first;
}

/// The channel axes of a grouped convolution: group g maps its c channels to its k channels.
struct Channels {
  Channels(const Shape& x, int64_t filters, int64_t groups)
      : n{"n", x[0]}, g{"g", groups}, c{"c", x[1] / groups}, k{"k", filters / groups} {}
  Formula input() const { return g.symbol() * c.extent + c.symbol(); }
  Formula output() const { return g.symbol() * k.extent + k.symbol(); }
  Axis n, g, c, k;
};

}  // namespace

Computation convolution(const Shape& x, int64_t k, const std::vector<Window>& windows, int64_t groups) {
  const Sliding sliding = slide(x, windows, false);
  check_groups(x[1], k, groups);
  const Channels ch(x, k, groups);
  const Value term = load_or(0, "x", joined({ch.n.symbol(), ch.input()}, sliding.inputs)) *
                     load("w", joined({ch.output(), ch.c.symbol()}, symbols(sliding.taps)));
  Computation computation{{{"x", x, Role::Input},
                           {"w", joined({k, ch.c.extent}, shape_of(sliding.taps)), Role::Input},
                           {"y", joined({x[0], k}, shape_of(sliding.positions)), Role::Output}},
                          {{{"y", joined({ch.n.symbol(), ch.output()}, symbols(sliding.positions))},
                            joined({ch.n, ch.g, ch.k}, sliding.positions),
                            joined({ch.c}, sliding.taps),
                            Reducer::Sum,
                            term}}};
  validate(computation);
  return computation;
}

// Output position o = stride * q + phase meets only every stride-th tap, so each phase is a convolution with
// its own few taps, and no zero is multiplied. Where the phases do not tile the output evenly, or their
// inputs are not linear in the phase, they start at the padding instead, and a second stage interleaves and
// cuts them.
Computation transposed_convolution(const Shape& x, int64_t k, const std::vector<Window>& given,
                                   int64_t groups) {
  check_windows(x, given);
  check_groups(x[1], k, groups);
  const Channels ch(x, k, groups);
  std::vector<Window> windows = given;
  Shape sizes;
  bool direct = true;
  for (size_t d = 0; d < windows.size(); ++d) {
    Window& window = windows[d];
    sizes.push_back((x[d + 2] - 1) * window.stride + window.reach() - window.pad_before - window.pad_after);
    check_shape({sizes[d]}, "the output");
    if (x[d + 2] == 1)
      window.stride = window.reach();  // Any stride serves a single position, and this one best.
    direct &= sizes[d] % window.stride == 0 && (window.pad_before % window.stride == 0 || window.stride == 2);
  }
  std::vector<Axis> cells;
  std::vector<Axis> taps;
  std::vector<Axis> positions;
  std::vector<Formula> inputs{ch.n.symbol(), ch.input()};
  std::vector<Formula> weights{ch.input(), ch.k.symbol()};
  std::vector<Formula> outputs{ch.n.symbol(), ch.output()};
  std::vector<Formula> interleaved{ch.n.symbol()};
  Shape w{x[1], ch.k.extent};
  for (size_t d = 0; d < windows.size(); ++d) {
    const Window& window = windows[d];
    const int64_t skipped = direct ? window.pad_before : 0;
    const Axis position{spatial_name(kPositions, d, windows.size()), sizes[d]};
    const Axis cell{position.name, (sizes[d] - 1 + window.pad_before - skipped) / window.stride + 1};
    const Axis phase{"p" + position.name, window.stride};
    const Axis tap{spatial_name(kTaps, d, windows.size()), (window.reach() - 1) / window.stride + 1};
    const bool odd = skipped % window.stride != 0;  // Then the stride is 2, and the phases trade places.
    const Formula distance = tap.symbol() * window.stride + (odd ? 1 - phase.symbol() : phase.symbol());
    inputs.push_back(cell.symbol() - tap.symbol() + skipped / window.stride + (odd ? phase.symbol() : 0));
    weights.push_back(
        select(equal(mod(distance, window.dilation), 0), floor_div(distance, window.dilation), -1));
    outputs.push_back(cell.symbol() * window.stride + phase.symbol());
    interleaved.push_back(mod(position.symbol() + window.pad_before, window.stride));
    interleaved.push_back(floor_div(position.symbol() + window.pad_before, window.stride));
    cells.insert(cells.end(), {phase, cell});
    taps.push_back(tap);
    positions.push_back(position);
    w.push_back(window.size);
  }
  const Axis channel{"k", k};
  const std::vector<Axis> axes = joined({ch.n, channel}, positions);
  Computation computation{{{"x", x, Role::Input}, {"w", w, Role::Input}, {"y", shape_of(axes), Role::Output}},
                          {{{"y", outputs},
                            joined(joined({ch.n}, cells), {ch.g, ch.k}),
                            joined({ch.c}, taps),
                            Reducer::Sum,
                            load_or(0, "x", inputs) * load_or(0, "w", weights)}}};
  if (!direct) {
    computation.tensors.push_back({"phases", joined(joined({x[0]}, shape_of(cells)), {k}), Role::Temporary});
    computation.stages.front().target = {"phases",
                                         joined(joined({ch.n.symbol()}, symbols(cells)), {ch.output()})};
    computation.stages.push_back({.target = {"y", symbols(axes)},
                                  .axes = axes,
                                  .result = load("phases", joined(interleaved, {channel.symbol()}))});
  }
  validate(computation);
  return computation;
}

Computation pool(const Shape& x, const std::vector<Window>& windows, Pooling pooling, bool round_up) {
  const Sliding sliding = slide(x, windows, round_up);
  const std::vector<Axis> planes{{"n", x[0]}, {"c", x[1]}};
  const std::vector<Axis> axes = joined(planes, sliding.positions);
  const Reducer reducer = pooling == Pooling::Max ? Reducer::Max : Reducer::Sum;
  Stage stage{{"y", symbols(axes)},
              axes,
              sliding.taps,
              reducer,
              load_or(identity_of(reducer), "x", joined(symbols(planes), sliding.inputs))};
  Formula count = 1;
  for (size_t d = 0; d < windows.size(); ++d) {
    const Window& window = windows[d];
    if (std::max(window.pad_before, window.pad_after) >= window.reach()) {
      throw InputError("a pool's padding must be smaller than its window");
    }
    const bool pads_count = pooling == Pooling::AverageCountingPads;
    const Formula taps =
        taps_inside(sliding.positions[d].symbol(), window, pads_count ? -window.pad_before : 0,
                    x[d + 2] + (pads_count ? window.pad_after : 0));
    count *= pooling == Pooling::AverageOfWholeWindow ? window.size : taps;
  }
  if (pooling != Pooling::Max) stage.result = Value::reduced() / Value::index(prune(count, stage.ranges()));
  Computation computation{{{"x", x, Role::Input}, {"y", shape_of(axes), Role::Output}}, {stage}};
  validate(computation);
  return computation;
}

// The first position is the one whose negative is largest. The padding must neither equal the peak nor count
// as a NaN of the input, which is the peak wherever it occurs, so the two tests pad differently.
Computation pool_positions(const Shape& x, const std::vector<Window>& windows, bool round_up) {
  Computation computation = pool(x, windows, Pooling::Max, round_up);
  Stage& stage = computation.stages.front();
  const std::vector<Formula> at = stage.term.access().indices;
  const Shape strides = strides_of(x);
  Formula position = 0;
  for (size_t d = 0; d < x.size(); ++d) position += at[d] * strides[d];
  computation.tensors.push_back({"peak", computation.output().shape, Role::Input});
  const Value is_nan = Value(1) - equal(load_or(0, "x", at), load_or(0, "x", at));
  stage.term = select(equal(load_or(NAN, "x", at), load("peak", stage.target.indices)) + is_nan,
                      Value::index(position * -1), -INFINITY);
  stage.result = Value::reduced() * -1;
  return computation;
}

}  // namespace runnel::operators
