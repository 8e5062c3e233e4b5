#include "engine/import/window_layers.h"

#include <fmt/format.h>

#include <numeric>

#include "engine/graph/edge_operators.h"

namespace runnel {
namespace {

/// A transposed convolution as ordinary ones. The output positions that leave one remainder by the stride are
/// a phase, and meet the same taps.
struct Phases {
  using Window = operators::Window;

  Edge x;
  std::vector<Window> windows;
  int64_t groups;
  Shape output;

  /// Whether some phase has fewer taps than another. One kernel for all would multiply the input by 0 in
  /// their place, and so spread an infinity or a NaN.
  bool are_uneven() const {
    for (size_t d = 0; d < windows.size(); ++d) {
      const bool has_gaps = windows[d].dilation > 1 && windows[d].size > 1;
      if (has_gaps || (windows[d].size % windows[d].stride != 0 && x.size(d + 2) != 1)) return true;
    }
    return false;
  }

  Edge convolve(Edge w) const {
    Shape shape = w.shape();
    const Shape by_group{groups, shape[0] / groups, shape[1],
                         element_count({shape.begin() + 2, shape.end()})};
    shape[0] = output[1];
    shape[1] = by_group[1];
    return interleave(reshape(transpose(reshape(w, by_group), {0, 2, 1, 3}), shape), {});
  }

  /// `chosen` has the window of one phase for each of the first dimensions, and `w` just its taps there.
  Edge interleave(Edge w, const std::vector<Window>& chosen) const {
    const size_t d = chosen.size() + 2;
    if (d == output.size()) {
      return add_window_node(fmt::format("conv{}d", chosen.size()),
                             operators::convolution(x.shape(), output[1], chosen, groups), {x, w},
                             chosen.back());
    }
    const Window& whole = windows[d - 2];
    const int64_t tap_step = whole.stride / std::gcd(whole.stride, whole.dilation);
    const Size cells = tiles_needed(output[d], whole.stride);
    Edges parts;
    std::vector<std::pair<int64_t, int64_t>>
        places;  // Each part's phase, and the cells before its first one.
    for (int64_t last = whole.size - 1; last >= 0 && last >= whole.size - tap_step; --last) {
      const int64_t start = last * whole.dilation - whole.pad_before;
      const int64_t phase = (start % whole.stride + whole.stride) % whole.stride;
      const int64_t lead = (start - phase) / whole.stride;
      Window own{last / tap_step + 1, 1, tap_step * whole.dilation / whole.stride,
                 std::max<int64_t>(lead, 0)};
      // Enough padding for every cell, and for one at least.
      const int64_t added = cells - x.size(d) + std::max<int64_t>(1 - cells.smallest(), 0);
      own.pad_after = std::max<int64_t>(added + own.reach() - 1 - lead, 0);
      std::vector<Window> next = chosen;
      next.push_back(own);
      parts.push_back(interleave(slice(w, d, last, own.size, -tap_step), next));
      places.emplace_back(phase, own.pad_before - lead);
    }
    Shape shape = parts.front().shape();
    shape[d] = output[d];
    return tabulate("interleave", shape, parts, [&](Indices at) {
      const Formula position = at[d];
      Value element = 0;
      for (size_t part = 0; const auto& [phase, skipped] : places) {
        at[d] = floor_div(position, whole.stride) + skipped;
        element = select(Value::index(equal(mod(position, whole.stride), phase)),
                         load_or(0, operand_name(part++), at), element);
      }
      return element;
    });
  }
};

}  // namespace

Edge add_window_node(const std::string& label, const Computation& computation, const Edges& operands,
                     const operators::Window& window, std::optional<DataType> type) {
  const Edge y = add_node(label, computation, operands, type);
  if (y.is_constant()) return y;
  y.graph->nodes.back().prefers_channels_last = true;
  y.graph->nodes.back().detail += fmt::format("_r{}", window.size);
  return y;
}

std::optional<Edge> convolve_uneven_phases(const Computation& transposed, Edge x, Edge w,
                                           const std::vector<operators::Window>& windows, int64_t groups) {
  const Phases phases{x, windows, groups, transposed.output().shape};
  if (!is_floating(x.type()) || w.shape() != transposed.tensor("w").shape || !phases.are_uneven()) return {};
  return phases.convolve(w);
}

}  // namespace runnel
