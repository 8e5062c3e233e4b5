#include "engine/loops/placement.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// A position seen from a loop: `origin` is fixed while the loop's body runs, and `local` ranges
/// over [0, span).
struct Box {
  Formula origin = 0;
  Formula local = 0;
  Formula span = 1;
  Formula shift = 0;      ///< The index's constant, which is no part of `origin`.
  bool descends = false;  ///< An axis counts downward, so the box may start before its tensor does.
};

/// An axis of `reader` as seen from where `producer` is computed. The levels outside that place make up the
/// origin, and those inside it the span. A box in shared memory serves a whole block, so there the thread
/// loops count as inside, though they stand outside.
Box axis_box(const PlacedStage& reader, const std::string& axis, const ScheduledStage& producer) {
  const ComputeAt& site = producer.site.value();
  const bool is_host = reader.scheduled->name() == site.consumer;
  const size_t inside_from = is_host ? reader.scheduled->position_of(site.loop) + 1 : 0;
  const AxisWindow& window = reader.windows.at(axis);
  Box box{window.origin};
  bool has_outer = false;
  bool overruns = reader.scheduled->tails == TailPolicy::Overrun;
  for (size_t position = 0; position < reader.loops.size(); ++position) {
    const Loop& loop = reader.loops[position];
    const bool inside = position >= inside_from || (producer.is_shared() && loop.kind == LoopKind::Thread);
    for (const Counter& counter : loop.counters) {
      if (counter.axis != reader.qualified(axis)) continue;
      (inside ? box.local : box.origin) += counter.symbol() * counter.stride;
      if (inside) box.span *= counter.extent;
      has_outer |= !inside;
      overruns &= !counter.reduces;
    }
  }
  // Tiles need not divide, so their product may pass the window. Only loops that overrun really go there.
  if (!overruns) {
    box.span = has_outer && !box.span.is(1) ? min(box.span, at_largest(window.span))
               : has_outer                  ? box.span
                                            : window.span;
  }
  return box;
}

/// The box of a linear index is the sum of its axes' boxes. An axis that counts downward starts at its far
/// end.
std::optional<Box> index_box(const PlacedStage& reader, const Formula& index,
                             const ScheduledStage& producer) {
  const std::optional<LinearForm> form = linear_form(index, reader.scheduled->stage.axis_names());
  if (!form || !std::ranges::all_of(form->coefficients | std::views::values, &Formula::is_constant))
    return {};
  Box box{.shift = form->offset};
  for (const auto& [axis, coefficient] : form->coefficients) {
    const Box part = axis_box(reader, axis, producer);
    const Formula reach = (part.span - 1) * std::abs(coefficient.value());
    const Formula backward = coefficient.value() < 0 ? reach : 0;
    box.origin += part.origin * coefficient - backward;
    box.local += part.local * coefficient + backward;
    box.span += reach;
    box.descends |= coefficient.value() < 0;
  }
  return box;
}

Formula local_position(const PlacedStage& stage, const std::string& axis) {
  Formula position = 0;
  for (const Loop& loop : stage.loops) {
    for (const Counter& counter : loop.counters) {
      if (counter.axis == stage.qualified(axis)) position += counter.symbol() * counter.stride;
    }
  }
  return position;
}

Bindings axis_positions(const PlacedStage& stage) {
  Bindings positions;
  for (const auto& [axis, window] : stage.windows) {
    positions[axis] = window.origin + local_position(stage, axis);
  }
  return positions;
}

/// The window moves as far as it must to lie inside the axis. So an index leaves the box only where it leaves
/// the tensor, and a reader's bounds check holds for both.
AxisWindow moved_inside(const AxisWindow& wanted, const Formula& length) {
  const Formula span = min(wanted.span, length);
  const Formula origin = max(min(wanted.origin, length - span), 0);
  return {.origin = origin, .span = span, .shift = wanted.shift, .slide = wanted.origin - origin};
}

/// A box has room for the largest sizes, and for whole matrix instructions.
void leave_spare_room(PlacedStage& stage, const Shape& shape) {
  for (size_t d = 0; d < shape.size(); ++d) {
    const std::string& axis = stage.scheduled->stage.target.indices[d].name();
    AxisWindow& window = stage.windows.at(axis);
    if (shape[d].varies()) window.spare_from = shape[d].formula();
    for (const ScheduledLoop& loop : stage.scheduled->loops) {
      const Level& level = loop.levels.front();
      if (loop.kind != LoopKind::Matrix || level.axis != axis) continue;
      window.span = ceil_div(window.span, level.factor.value()) * level.factor.value();
      window.end.reset();
      window.may_overrun = true;
      window.spare_from = shape[d].formula();
    }
  }
}

void make_loops(PlacedStage& placed) {
  placed.loops.clear();
  const std::vector<Axis>& reduce_axes = placed.scheduled->stage.reduce_axes;
  for (const ScheduledLoop& planned : placed.scheduled->loops) {
    Loop loop{planned.kind, {}, {}};
    for (const Level& level : planned.levels) {
      const AxisWindow& window = placed.windows.at(level.axis);
      const Formula length = window.end ? min(window.span, *window.end) : window.span;
      const Formula extent = level.factor.value_or(ceil_div(length, level.stride));
      const bool reduces = std::ranges::find(reduce_axes, level.axis, &Axis::name) != reduce_axes.end();
      Counter& counter =
          loop.counters.emplace_back(Counter{placed.qualified(level.name), placed.qualified(level.axis),
                                             level.stride, length, extent, extent, extent, reduces});
      for (const std::optional<Formula>& end : {window.end, window.needed}) {
        if (end)
          counter.stop = min(counter.stop == length ? window.span : counter.stop, *end - window.origin);
      }
      if (window.mean_needed) counter.mean_length = min(length, *window.mean_needed);
      // The last panel writes the results, so even an empty sum has one.
      if (reduces && !level.factor && !level.stride.is(1) && counter.can_vanish())
        counter.extent = max(extent, 1);
    }
    placed.loops.push_back(std::move(loop));
  }
  set_trips(placed.loops, [](const Counter&) { return true; });
  const auto reduces = [](const Loop& loop) {
    return loop.counters.front().reduces && loop.kind != LoopKind::Thread;
  };
  placed.first_reduction =
      static_cast<size_t>(std::ranges::find_if(placed.loops, reduces) - placed.loops.begin());
  const std::string& chosen = placed.scheduled->accumulate_at;
  placed.accumulate_from = chosen.empty() ? placed.first_reduction : placed.scheduled->position_of(chosen);
}

Buffer buffer_for(const Tensor& tensor, const PlacedStage* producer) {
  if (producer != nullptr && producer->scheduled->site) {
    // A GPU thread has no memory of its own but its registers.
    const bool in_thread = producer->scheduled->site->loop == kTeamLoop;
    Buffer buffer{tensor.name,
                  {},
                  producer->scheduled->is_shared() ? Scope::Shared
                  : in_thread                      ? Scope::Register
                                                   : Scope::Local};
    buffer.swizzled = producer->scheduled->site->swizzled;
    for (const Formula& index : producer->scheduled->stage.target.indices) {
      buffer.shape.push_back(producer->windows.at(index.name()).span);
    }
    buffer.type = tensor.type;
    buffer.takes_vectors = !producer->loops.empty() && producer->loops.back().kind == LoopKind::Vector;
    if (!buffer.shape.empty()) buffer.shape.back() += producer->scheduled->site->row_padding;
    return buffer;
  }
  static const std::map<Role, Scope> scopes{{Role::Input, Scope::Input},
                                            {Role::Constant, Scope::Constant},
                                            {Role::Temporary, Scope::Workspace},
                                            {Role::Derived, Scope::Workspace},
                                            {Role::Output, Scope::Output}};
  return {.name = tensor.name,
          .shape = {tensor.shape.begin(), tensor.shape.end()},
          .scope = scopes.at(tensor.role),
          .type = tensor.type};
}

}  // namespace

Placement::Placement(const ScheduleState& state) {
  for (const ScheduledStage& stage : state.stages) stages_.push_back({&stage});
  // A stage's box follows from the loops of its readers, which come after it.
  for (PlacedStage& stage : std::views::reverse(stages_)) {
    for (const Axis& axis : stage.scheduled->stage.all_axes()) stage.windows[axis.name] = {0, axis.extent};
    if (stage.scheduled->team) stage.windows[kTeamLoop] = {0, *stage.scheduled->team};
    if (stage.scheduled->site) {
      infer_box(stage);
      leave_spare_room(stage,
                       std::ranges::find(state.tensors, stage.scheduled->name(), &Tensor::name)->shape);
    }
    make_loops(stage);
  }
  for (PlacedStage& stage : stages_) {
    if (stage.scheduled->early_stop) stop_early(stage);
  }
  for (const Tensor& tensor : state.tensors) {
    const PlacedStage* producer = producer_of(tensor.name);
    buffers_.push_back(buffer_for(tensor, producer));
    if (tensor.role == Role::Derived) derived_.insert(tensor.name);
    if (producer == nullptr || !producer->scheduled->site) continue;
    const ScheduledStage& host = host_of(*producer->scheduled);
    if (host.loops[host.position_of(producer->scheduled->site->loop)].kind == LoopKind::Pipelined) {
      buffers_.back().copies = host.panel_copies;
    }
  }
  std::ranges::stable_sort(buffers_, {}, [](const Buffer& buffer) {
    return std::tuple(!is_argument(buffer.scope), buffer.scope != Scope::Output, !is_global(buffer.scope));
  });
}

// Reads that differ by a constant, such as x[i - 1] and x[i + 1], share one box from the lowest shift to the
// highest. Where they differ by more, or an index is not linear, the whole dimension is computed.
void Placement::infer_box(PlacedStage& producer) const {
  const ScheduledStage& scheduled = *producer.scheduled;
  const ComputeAt& site = scheduled.site.value();
  const bool host_overruns = host_of(scheduled).tails == TailPolicy::Overrun;
  for (size_t d = 0; d < scheduled.stage.target.indices.size(); ++d) {
    const Formula& axis = scheduled.stage.target.indices[d];
    ensure(axis.op() == Op::Symbol, "a stage computed at a loop must store plainly");
    std::optional<Box> needed;
    Formula last_shift;
    bool whole = false;
    bool is_padded = false;
    for (const PlacedStage& reader : stages_) {
      for (const Access& access : reader.scheduled->stage.loads()) {
        if (access.tensor != scheduled.name()) continue;
        const std::optional<ComputeAt>& other = reader.scheduled->site;
        const bool same_site = other && other->consumer == site.consumer && other->loop == site.loop;
        ensure(same_site || reader.scheduled->name() == site.consumer, "a box is read outside its loop");
        if (same_site && other->borrowed_box == scheduled.name()) continue;
        const std::optional<Box> box = index_box(reader, access.indices[d], scheduled);
        whole |= !box || !box->shift.is_constant() ||
                 (needed && (needed->origin != box->origin || needed->span != box->span));
        is_padded |= access.is_checked(d);
        if (whole) continue;
        last_shift = needed ? max(last_shift, box->shift) : box->shift;
        if (!needed || box->shift.value() < needed->shift.value()) needed = box;
      }
    }
    producer.whole.push_back(whole || !needed);
    if (!whole && needed) {
      const Formula span = needed->span + (last_shift - needed->shift);
      const Formula origin = needed->origin + needed->shift;
      const bool fits = span.is(1) || less(producer.windows.at(axis.name()).span, origin + span).is(0);
      const Formula length = producer.windows.at(axis.name()).span;
      const bool starts_inside = !needed->descends && needed->shift.value() >= 0;
      const bool stops = (varies(length) || site.stays_inside) && !host_overruns && starts_inside;
      AxisWindow& window = producer.windows[axis.name()];
      window = {origin, span, host_overruns || !(fits || stops), needed->shift,
                stops && !fits ? std::optional(length) : std::nullopt};
      if (site.stays_inside && (is_padded || !starts_inside)) window = moved_inside(window, length);
    }
  }
}

void Placement::stop_early(PlacedStage& stage) const {
  const StopAfter& stop = stage.scheduled->early_stop.value();
  const PlacedStage& leader = *producer_of(stop.leader);
  const AxisWindow& rows = leader.windows.at(stop.row);
  const Size all_rows = std::ranges::find(leader.scheduled->stage.axes, stop.row, &Axis::name)->extent;
  AxisWindow& columns = stage.windows.at(stop.axis);
  const Formula end = rows.origin + rows.span + stop.reach;
  columns.needed = stop.multiple == 1 ? end : ceil_div(end, stop.multiple) * (stop.multiple / stop.unit);
  columns.mean_needed = ((all_rows.formula() + min(rows.span, all_rows)) * 0.5 + stop.reach) / stop.unit;
  make_loops(stage);
}

const ScheduledStage& Placement::host_of(const ScheduledStage& stage) const {
  return *producer_of(stage.site ? stage.site->consumer : stage.name())->scheduled;
}

std::vector<Loop> Placement::loops_outside(const ScheduledStage& stage) const {
  if (!stage.site) return {};
  const PlacedStage& host = *producer_of(stage.site->consumer);
  return {host.loops.begin(),
          host.loops.begin() + static_cast<ptrdiff_t>(host.scheduled->position_of(stage.site->loop)) + 1};
}

Formula Placement::threads_around(const ScheduledStage& stage) const {
  return std::ranges::find(producer_of(host_of(stage).name())->loops, LoopKind::Thread, &Loop::kind)
      ->extent();
}

const PlacedStage* Placement::producer_of(const std::string& tensor) const {
  const auto found = std::ranges::find_if(
      stages_, [&](const PlacedStage& stage) { return stage.scheduled->name() == tensor; });
  return found == stages_.end() ? nullptr : &*found;
}

Access Placement::resolve(const PlacedStage& stage, const Access& access) const {
  const PlacedStage* producer = producer_of(access.tensor);
  const bool boxed = producer != nullptr && producer->scheduled->site;
  Rewriter absolute = substitution(axis_positions(stage));
  Access resolved = access;
  for (size_t d = 0; d < access.indices.size(); ++d) {
    const Formula& index = access.indices[d];
    if (boxed && producer == &stage) {
      resolved.indices[d] = local_position(stage, index.name());
    } else if (boxed && !producer->whole[d]) {
      const Box box = index_box(stage, index, *producer->scheduled).value();
      const AxisWindow& window = producer->windows.at(producer->scheduled->stage.target.indices[d].name());
      resolved.indices[d] = box.local + (box.shift - window.shift) + window.slide;
    } else {
      resolved.indices[d] = absolute(index);
      for (const std::string& axis : symbols_of(index)) {
        resolved.checked |= axis != kGathered && stage.windows.at(axis).may_overrun ? 1U << d : 0;
      }
    }
  }
  return resolved;
}

Value Placement::resolve(const PlacedStage& stage, const Value& value) const {
  return map_leaves(value, [&](const Value& leaf) {
    if (leaf.op() == ValueOp::Index) return Value::index(substitute(leaf.formula(), axis_positions(stage)));
    return leaf.op() == ValueOp::Load ? Value::load(resolve(stage, leaf.access())) : leaf;
  });
}

// An axis of 10 in tiles of 4 has an outer level of 3 trips, and an inner one of min(4, 10 - 4 i0). That is
// entered 3 times and visits 10 positions, so its mean is 10 / 3. Multiplied up, the means count exactly.
void set_trips(std::vector<Loop>& loops, const std::function<bool(const Counter&)>& clipped) {
  struct Progress {
    Formula position = 0;
    Formula visits = 1;  ///< Iterations of the axis's counters so far, in one pass over the axis.
    bool started = false;
    bool overran = false;
  };
  std::map<std::string, Progress> axes;
  for (Loop& loop : loops) {
    for (Counter& counter : loop.counters) {
      Progress& axis = axes[counter.axis];
      // The slices of a reduction are bound to threads, and so come before its outermost level.
      const bool slices = loop.kind == LoopKind::Thread && counter.reduces;
      const bool outermost = !axis.started && !slices;
      const bool clips = axis.started && clipped(counter);
      counter.trips = counter.mean_trips = counter.extent;
      counter.may_be_empty = false;
      Formula visits = axis.visits * counter.extent;
      if (outermost && counter.mean_length != counter.length)
        visits = counter.mean_trips = ceil_div(counter.mean_length, counter.stride);
      if (outermost && counter.stop != counter.length) counter.trips = ceil_div(counter.stop, counter.stride);
      if (clips) {
        counter.trips = min(counter.extent, ceil_div(counter.stop - axis.position, counter.stride));
        counter.may_be_empty = axis.overran || (counter.reduces && counter.can_vanish());
        visits = ceil_div(counter.mean_length, counter.stride);
        counter.mean_trips = visits / axis.visits;
      }
      axis = {axis.position + counter.symbol() * counter.stride, visits, !slices,
              outermost ? axis.overran : !clips};
    }
  }
}

}  // namespace runnel
