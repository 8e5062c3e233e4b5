#include "engine/features/footprint.h"

#include <algorithm>

#include "engine/features/naming.h"
#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

/// Knobs are positive, so a coefficient's sign is that of its constant factor.
Formula magnitude(const Formula& coefficient) {
  const Formula& factor = coefficient.op() == Op::Mul ? coefficient[1] : coefficient;
  return factor.is_constant() && factor.value() < 0 ? coefficient * -1 : coefficient;
}

/// Names the positions that the loops from `depth` inward reach in one dimension, after a loop that moves it.
Formula named_span(const Site& site, size_t depth, const Buffer& buffer,
                   const std::map<std::string, std::vector<size_t>>& axes, const Formula& positions) {
  if (axes.empty() || positions.operands().empty()) return positions;
  const std::string& loop = site.loops[axes.begin()->second.front()].counter.var;
  return Namer(site).per_step(site, depth).count({"span of {} along {}", buffer.name, loop}, positions);
}

}  // namespace

Footprint::Footprint(const Site& site, const Access& access, const Buffer& buffer)
    : site_(&site), buffer_(&buffer) {
  std::set<std::string> variables;
  for (const SiteLoop& loop : site.loops) variables.insert(loop.counter.var);
  for (size_t d = 0; d < access.indices.size(); ++d) {
    const std::optional<LinearForm> form = linear_form(access.indices[d], variables);
    const std::set<std::string> symbols = symbols_of(access.indices[d]);
    Dimension dimension{access.indices[d], buffer.shape[d], form.has_value(), {}};
    for (size_t loop = 0; loop < site.loops.size(); ++loop) {
      const std::string& var = site.loops[loop].counter.var;
      if (form ? form->coefficients.contains(var) : symbols.contains(var)) {
        dimension.steps[loop] = form ? magnitude(form->coefficients.at(var)) : 1;
      }
    }
    dimensions_.push_back(std::move(dimension));
  }
}

Formula Footprint::positions(const std::vector<size_t>& loops) const {
  const Counter& first = site_->loops[loops.front()].counter;
  Formula whole_tile = 1;
  bool clipped = false;
  for (const size_t loop : loops) {
    const Counter& counter = site_->loops[loop].counter;
    whole_tile *= counter.extent;
    clipped |= counter.trips != counter.extent;
  }
  if (!clipped || whole_tile.is(1)) return whole_tile;
  const auto levels =
      std::ranges::count(site_->loops, first.axis, [](const SiteLoop& loop) { return loop.counter.axis; });
  const bool whole_axis =
      static_cast<size_t>(levels) == loops.size() && site_->loops[loops.back()].counter.stride.is(1);
  return whole_axis ? first.length : min(whole_tile, first.length);
}

std::map<std::string, std::vector<size_t>> Footprint::moving_axes(const Dimension& dimension,
                                                                  size_t depth) const {
  std::map<std::string, std::vector<size_t>> axes;
  for (const auto& [loop, step] : dimension.steps) {
    if (loop >= depth) axes[site_->loops[loop].counter.axis].push_back(loop);
  }
  return axes;
}

Formula Footprint::distinct(const Dimension& dimension, size_t depth) const {
  const auto axes = moving_axes(dimension, depth);
  Formula combinations = 1;
  Formula span = 1;
  for (const auto& [axis, loops] : axes) {
    combinations *= positions(loops);
    span += dimension.steps.at(loops.back()) * (positions(loops) - 1);
  }
  if (axes.empty() || (dimension.linear && axes.size() == 1)) return combinations;
  return min(dimension.linear ? min(combinations, span) : combinations, dimension.size);
}

// The levels of one axis may index separate dimensions, as in a packed buffer. They count together.
Formula Footprint::elements(size_t depth) const {
  const Namer name = Namer(*site_).per_step(*site_, depth);
  const auto span_along = [&](const std::string& axis, const std::vector<size_t>& loops) {
    const Formula span = positions(loops);
    return span.operands().empty() ? span : name.count({"positions along {}", axis}, span);
  };
  Formula total = 1;
  std::map<std::string, std::set<size_t>> lone_axes;
  for (const Dimension& dimension : dimensions_) {
    const auto axes = moving_axes(dimension, depth);
    if (dimension.linear && axes.size() == 1) {
      lone_axes[axes.begin()->first].insert(axes.begin()->second.begin(), axes.begin()->second.end());
    } else {
      total *= named_span(*site_, depth, *buffer_, axes, distinct(dimension, depth));
    }
  }
  for (const auto& [axis, loops] : lone_axes) total *= span_along(axis, {loops.begin(), loops.end()});
  const Phrase elements_name{"elements of {}", buffer_->name};
  if (std::ranges::all_of(dimensions_, &Dimension::linear)) return name.count(elements_name, total);

  // The digits of a fused axis index several dimensions, and would be counted in each.
  std::map<std::string, std::vector<size_t>> moving;
  for (size_t loop = depth; loop < site_->loops.size(); ++loop) {
    if (depends_on(loop)) moving[site_->loops[loop].counter.axis].push_back(loop);
  }
  Formula reads = 1;
  for (const auto& [axis, loops] : moving) reads *= span_along(axis, loops);
  return name.count(elements_name, min(total, reads));
}

bool Footprint::shuffles(size_t loop) const {
  constexpr int kLanes = 64;
  const auto moves = [&](const Dimension& dimension) { return dimension.steps.contains(loop); };
  if (std::ranges::count_if(dimensions_, moves) != 1 || !moves(dimensions_.back()) ||
      dimensions_.back().linear)
    return false;
  Bindings at;
  for (const std::string& symbol : symbols_of(dimensions_.back().index)) at[symbol] = 0;
  std::vector<double> positions;
  for (int lane = 0; lane < kLanes; ++lane) {
    at[site_->loops[loop].counter.var] = lane;
    const Formula position = substitute(dimensions_.back().index, at);
    if (!position.is_constant()) return false;
    positions.push_back(position.value());
  }
  const std::set distinct(positions.begin(), positions.end());
  return !std::ranges::is_sorted(positions) && distinct.size() == kLanes &&
         *distinct.rbegin() - *distinct.begin() < kLanes;
}

Formula Footprint::first_stride(size_t loop) const {
  if (std::ranges::all_of(dimensions_, &Dimension::linear)) return stride(loop);
  Formula offset = 0;
  for (const Dimension& dimension : dimensions_) offset = offset * dimension.size + dimension.index;
  // Knobs count as 0 too, which suits the inner loops: no knob multiplies their counters.
  Bindings start;
  for (const std::string& symbol : symbols_of(offset)) start[symbol] = 0;
  const Formula first = substitute(offset, start);
  start[site_->loops[loop].counter.var] = 1;
  const Formula step = substitute(offset, start) - first;
  return std::abs(at_largest(varies(step) ? expanded(step) : step).value());
}

Formula Footprint::line_bytes(size_t depth, int line_bytes) const {
  Formula bytes = elements(depth) * element_bytes();
  if (dimensions_.empty()) return bytes;
  const Dimension& last = dimensions_.back();
  const auto axes = moving_axes(last, depth);
  const Formula in_line = min(last.size, line_bytes / element_bytes());
  const Formula gaps = axes.size() == 1 ? min(last.steps.at(axes.begin()->second.back()), in_line) : 1;
  const Formula row = named_span(*site_, depth, *buffer_, axes, distinct(last, depth));
  const Namer name = Namer(*site_).per_step(*site_, depth);
  return bytes * name.ratio({"line padding of {}", buffer_->name}, max(gaps, in_line / row));
}

Formula Footprint::run_elements(size_t depth) const {
  Formula run = 1;
  for (const Dimension& dimension : dimensions_) {
    const Formula covered = distinct(dimension, depth);
    const Formula span = named_span(*site_, depth, *buffer_, moving_axes(dimension, depth), covered);
    run = covered == dimension.size ? run * span : span * select(less(span, dimension.size * 0.9), 1, run);
  }
  return run;
}

std::vector<Formula> Footprint::sides(size_t depth) const {
  std::vector<Formula> result(dimensions_.size());
  std::ranges::transform(dimensions_, result.begin(), [&](const Dimension& dimension) {
    return min(distinct(dimension, depth), dimension.size);
  });
  return result;
}

bool Footprint::depends_on(size_t loop) const {
  return std::ranges::any_of(dimensions_,
                             [&](const Dimension& dimension) { return dimension.steps.contains(loop); });
}

Formula Footprint::stride(size_t loop) const {
  Formula total = 0;
  for (size_t d = 0; d < dimensions_.size(); ++d) {
    const auto step = dimensions_[d].steps.find(loop);
    if (step == dimensions_[d].steps.end()) continue;
    if (!dimensions_[d].linear) return buffer_->size();
    total += step->second * product(std::span(buffer_->shape).subspan(d + 1));
  }
  return total;
}

}  // namespace runnel
