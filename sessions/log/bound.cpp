#include "sessions/analysis/roofline.h"

#include <fmt/format.h>

#include "engine/backend/backend.h"
#include "engine/formula/rewrite.h"
#include "engine/support/statistics.h"

namespace runnel {
namespace {

/// At most the points of the axes that its indices mention, and at most the size of each dimension. A
/// looked-up position counts as a new one wherever the lookup's own axes move.
double elements_read(const Access& access, const Stage& stage, const Shape& shape) {
  const auto points_of = [&](std::set<std::string> symbols) {
    if (symbols.contains(kGathered)) {
      for (const Axis& axis : stage.all_axes()) {
        if (!access.mentions(axis.name)) symbols.insert(axis.name);
      }
    }
    double points = 1;
    for (const Axis& axis : stage.all_axes())
      points *= symbols.contains(axis.name) ? static_cast<double>(axis.extent) : 1;
    return points;
  };
  std::set<std::string> all;
  double box = 1;
  for (size_t d = 0; d < shape.size(); ++d) {
    box *= std::min(points_of(symbols_of(access.indices[d])), static_cast<double>(shape[d]));
    all.merge(symbols_of(access.indices[d]));
  }
  return std::min(box, points_of(all));
}

Work work_at(const Task& task, const Sketch& sketch, const SizeValues& sizes) {
  Computation computation = at_sizes(sketch.restated.value_or(task.computation), sizes);
  // What depends on constants alone is made once, and then read in their place.
  std::erase_if(computation.stages, [&](const Stage& stage) {
    return computation.tensor(stage.target.tensor).role == Role::Derived;
  });
  for (const Step& step : sketch.steps) {
    const auto* fall_back = std::get_if<FallBack>(&step);
    if (fall_back == nullptr) continue;
    std::erase_if(computation.stages, [&](const Stage& stage) {
      return std::ranges::count(fall_back->plain_stages, stage.target.tensor) > 0;
    });
  }
  std::map<std::string, double> elements{
      {computation.output().name, element_count(computation.output().shape)}};
  for (const Stage& stage : computation.stages) {
    for (const Access& access : stage.loads())
      elements[access.tensor] += elements_read(access, stage, computation.tensor(access.tensor).shape);
  }
  Work work{.flops = sketch.arithmetic_share * task.flops_at(sizes), .rate = sketch.arithmetic_rate};
  for (const auto& [name, count] : elements) {
    const Tensor& tensor = computation.tensor(name);
    if (tensor.role == Role::Temporary) continue;
    const double bytes = std::min(count, static_cast<double>(element_count(tensor.shape))) *
                         static_cast<double>(size_of(tensor.type));
    work.bytes += bytes;
    if (task.cold_constants && (tensor.role == Role::Constant || tensor.role == Role::Derived))
      work.cold_bytes += bytes;
  }
  return work;
}

template <class Item>
double mean_of(const std::vector<Item>& items, double Item::* figure) {
  std::vector<double> figures(items.size());
  std::ranges::transform(items, figures.begin(), figure);
  return geometric_mean(figures);
}

}  // namespace

Work work_in(const Task& task, const Sketch& sketch) {
  if (!task.has_range()) return work_at(task, sketch, {});
  Work work{.rate = sketch.arithmetic_rate};
  for (const SizeValues& sizes : task.timed_sizes) work.by_size.push_back(work_at(task, sketch, sizes));
  for (double Work::* figure : {&Work::flops, &Work::bytes, &Work::cold_bytes})
    work.*figure = mean_of(work.by_size, figure);
  return work;
}

TaskWork work_of(const Task& task, const Target& target) {
  TaskWork work;
  for (const Sketch& sketch : generate_sketches(task.computation, target))
    work[sketch.name] = work_in(task, sketch);
  return work;
}

std::vector<Roof> roofs_of(const Target& target, const DeviceLimits& limits) {
  const double clock_ghz = target.clock_ghz * limits.gflops / target.nominal_gflops();
  const std::vector<Cache> caches = target.caches();
  std::vector<Roof> roofs;
  double nearer_bytes = 0;
  for (size_t level = 0; level < caches.size(); ++level) {
    if (caches[level].bytes_in_cycle == 0) continue;
    const double measured = limits.cache_gb_s.at(level);
    roofs.push_back({caches[level].name, measured > 0 ? measured : caches[level].bytes_in_cycle * clock_ghz,
                     nearer_bytes});
    nearer_bytes += static_cast<double>(caches[level].bytes * caches[level].copies);
  }
  if (limits.memory_gb_s > 0) roofs.push_back({"memory", limits.memory_gb_s, nearer_bytes});
  return roofs;
}

// Each level must deliver what the nearer ones cannot hold, and the cold bytes pass through all of them.
Bound bound_of(const Work& work, const Target& target, const DeviceLimits& limits) {
  // Short inputs wait for the weights, and long ones for the arithmetic. The middle size names the limit.
  std::vector<Bound> by_size;
  by_size.reserve(work.by_size.size());
  for (const Work& each : work.by_size) by_size.push_back(bound_of(each, target, limits));
  if (!by_size.empty()) return {mean_of(by_size, &Bound::ms), by_size[by_size.size() / 2].limit};
  Bound bound{work.flops / work.rate / limits.gflops / 1e6, "arithmetic"};
  for (const Roof& roof : roofs_of(target, limits)) {
    const double ms = std::max(work.bytes - roof.nearer_bytes, work.cold_bytes) / roof.gb_s / 1e6;
    if (ms > bound.ms) bound = {ms, roof.name};
  }
  return bound;
}

std::optional<RooflinePoint> roofline_point(const SessionState& state, size_t task, const TaskWork& work) {
  const Trial* best = state.best_trial(task);
  if (best == nullptr || work.empty()) return {};
  const auto own = work.find(best->sketch);
  const auto least = std::ranges::min_element(
      work, {}, [](const auto& entry) { return entry.second.flops / entry.second.rate; });
  const Work& done = (own != work.end() ? own : least)->second;
  return RooflinePoint{done, bound_of(done, state.header().target, state.limits()),
                       state.progress(task).best_ms.value()};
}

std::string roofline_text(const std::optional<RooflinePoint>& point) {
  return point ? fmt::format("{:.0f}% of {}", 100 * point->share(), point->bound.limit) : "-";
}

}  // namespace runnel
