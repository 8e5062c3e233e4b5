#include "sessions/log/bound.h"

#include "engine/formula/rewrite.h"
#include "engine/schedule/sketch.h"
#include "engine/support/statistics.h"

namespace runnel {
namespace {

/// A kernel that beats a probe by less than this ratio only confirms it.
constexpr double kProbeNoise = 1.02;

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
  Work work{.flops = sketch.arithmetic_share * task.flops_at(sizes),
            .rate = sketch.arithmetic_rate,
            .share = sketch.arithmetic_share};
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

/// Each level must deliver what the nearer ones cannot hold, and the cold bytes pass through all of them.
double bytes_through(const Roof& roof, const Work& work) {
  return std::max(work.bytes - roof.nearer_bytes, work.cold_bytes);
}

}  // namespace

Work work_in(const Task& task, const Sketch& sketch) {
  if (!task.has_range()) return work_at(task, sketch, {});
  Work work{.rate = sketch.arithmetic_rate, .share = sketch.arithmetic_share};
  for (const SizeValues& sizes : task.timed_sizes) work.by_size.push_back(work_at(task, sketch, sizes));
  for (double Work::* figure : {&Work::flops, &Work::bytes, &Work::cold_bytes})
    work.*figure = mean_of(work.by_size, figure);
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
                     nearer_bytes, level});
    nearer_bytes += static_cast<double>(caches[level].bytes * caches[level].copies);
  }
  if (limits.memory_gb_s > 0) roofs.push_back({"memory", limits.memory_gb_s, nearer_bytes});
  return roofs;
}

Bound bound_of(const Work& work, const Target& target, const DeviceLimits& limits) {
  // Short inputs wait for the weights, and long ones for the arithmetic. The middle size names the limit.
  std::vector<Bound> by_size;
  by_size.reserve(work.by_size.size());
  for (const Work& each : work.by_size) by_size.push_back(bound_of(each, target, limits));
  if (!by_size.empty()) return {mean_of(by_size, &Bound::ms), by_size[by_size.size() / 2].limit};
  Bound bound{work.flops / work.rate / limits.gflops / 1e6, "arithmetic"};
  for (const Roof& roof : roofs_of(target, limits)) {
    const double ms = bytes_through(roof, work) / roof.gb_s / 1e6;
    if (ms > bound.ms) bound = {ms, roof.name};
  }
  return bound;
}

DeviceLimits raised_for(const Work& work, double ms, const Target& target, DeviceLimits limits) {
  const double excess = bound_of(work, target, limits).ms / ms;
  if (!(excess > 1)) return limits;
  // Over a range, each size is taken to beat its own bound by as much.
  const DeviceLimits before = limits;
  for (const Work& each : work.by_size)
    limits = raised_for(each, bound_of(each, target, before).ms / excess, target, limits);
  if (!work.by_size.empty()) return limits;

  limits.gflops = std::max(limits.gflops, work.flops / work.rate / ms / 1e6);
  for (const Roof& roof : roofs_of(target, limits)) {
    const double gb_s = bytes_through(roof, work) / ms / 1e6;
    double& rate = roof.cache ? limits.cache_gb_s.at(*roof.cache) : limits.memory_gb_s;
    if (gb_s > roof.gb_s) rate = gb_s;
  }
  return limits;
}

Bound bound_at(const Work& work, double ms, const Target& target, const KnownLimits& limits) {
  Bound bound = bound_of(work, target, limits.seen);
  bound.ms = std::min(bound.ms, ms);
  bound.is_corrected = bound_of(work, target, limits.probed).ms > kProbeNoise * bound.ms;
  return bound;
}

}  // namespace runnel
