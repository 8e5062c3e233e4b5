#include "engine/graph/offers.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/graph/memory_plan.h"
#include "engine/schedule/structure.h"
#include "engine/search/prior_optimum.h"
#include "engine/support/statistics.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

/// The share of its members' time that an offer must save for each of its products. Their knobs are then
/// searched together, in a task that fewer layers share, and the prior is no more exact than this.
constexpr double kPriceOfProduct = 0.04;

bool is_one_region(const Computation& computation, const Sketch& sketch) {
  return lower(sketch.restated.value_or(computation), sketch.steps).compute.size() == 1;
}

/// Predicts each distinct kernel of a graph once.
class Forecast {
 public:
  Forecast(const Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        cold_constants_(!target.can_cache(graph.constant_bytes(), plan_memory(graph).bytes)),
        sizes_(probe_sizes(graph.sizes)) {}

  double alone_ms(const Node& node) { return kernel_ms(node, false); }
  /// A chain gains only by the sketches that keep its temporaries out of memory.
  double joined_ms(const Offer& offer) { return kernel_ms(offer.node, offer.node.computation.stages.size() > 1); }

  /// The prior sees one kernel, whose data is at hand and arrives during its arithmetic. Between kernels, each
  /// tensor also passes through the cache that the cores share. This is the time of the trips that `offer`
  /// spares.
  double spared_trips_ms(const Offer& offer) const {
    Size bytes = 0;
    for (const size_t member : offer.members) bytes += passed_bytes(graph_.nodes[member]);
    bytes = bytes - passed_bytes(offer.node);
    std::vector<double> at_each;
    at_each.reserve(sizes_.size());
    for (const SizeValues& sizes : sizes_)
      at_each.push_back(std::max(static_cast<double>(at_sizes(bytes, sizes)), 1.0));
    return in_ms(geometric_mean(at_each) / target_.caches().back().bytes_in_cycle);
  }

  double spared_launches_ms(const Offer& offer) const {
    return in_ms(static_cast<double>(offer.members.size() - 1) * backend_of(target_).model.launch_cycles);
  }

 private:
  double in_ms(double cycles) const { return cycles / (target_.clock_ghz * 1e6); }

  Size passed_bytes(const Node& node) const {
    Size bytes = node.computation.output().bytes();
    for (const ValueId input : std::set(node.inputs.begin(), node.inputs.end())) {
      if (!graph_.is_constant(input)) bytes += graph_.bytes_of(input);
    }
    return bytes;
  }

  double kernel_ms(const Node& node, bool as_one_region) {
    const Computation computation = canonicalize(node.computation);
    const auto [known, is_new] = known_ms_.try_emplace({computation_key(computation), as_one_region});
    if (is_new) known->second = predict(computation, as_one_region);
    return known->second;
  }

  /// By the first sketch that is legal and, if that is asked, one region. Infinite if there is none.
  double predict(const Computation& computation, bool as_one_region) const {
    for (Sketch& sketch : generate_sketches(computation, target_)) {
      if (as_one_region && !is_one_region(computation, sketch)) continue;
      const SketchSpace space(computation, std::move(sketch), target_, cold_constants_);
      const double ms = prior_optimum(space).ms;
      if (std::isfinite(ms)) return ms;
    }
    return HUGE_VAL;
  }

  const Graph& graph_;
  const Target& target_;
  bool cold_constants_;
  std::vector<SizeValues> sizes_;
  std::map<std::pair<std::string, bool>, double> known_ms_;
};

}  // namespace

bool can_run_as_one(const Computation& computation, const Target& target) {
  const Computation canonical = canonicalize(computation);
  return std::ranges::any_of(generate_sketches(canonical, target),
                             [&](const Sketch& sketch) { return is_one_region(canonical, sketch); });
}

std::vector<double> predicted_gains(const Graph& graph, const Target& target, std::span<const Offer> offers) {
  if (offers.empty()) return {};
  Forecast forecast(graph, target);
  std::map<size_t, double> member_ms;
  std::vector<double> gains;
  for (const Offer& offer : offers) {
    double apart = 0;
    for (const size_t member : offer.members) {
      if (!member_ms.contains(member)) member_ms[member] = forecast.alone_ms(graph.nodes[member]);
      apart += member_ms.at(member);
    }
    const auto products = std::ranges::count_if(offer.node.computation.stages, has_reuse);
    const double price = kPriceOfProduct * static_cast<double>(products) * apart;
    const double trips = forecast.spared_trips_ms(offer);
    // At best, the kernels themselves wait as long again for those bytes. Most offers end here, which spares
    // their analysis.
    const bool may_pay = std::isfinite(apart) && 2 * trips + forecast.spared_launches_ms(offer) >= price;
    gains.push_back(may_pay ? std::max(apart + trips - price - forecast.joined_ms(offer), 0.0) : 0);
  }
  return gains;
}

// Each chain is a subtree of the graph's post-dominator tree, and they come by their roots. So Frank's
// algorithm for chordal graphs is exact: one pass notes what each offer adds to the earlier ones that it would
// displace, and a pass backwards takes those that add something.
std::vector<size_t> best_cover(std::span<const Offer> offers, const std::vector<double>& gains) {
  std::vector<double> added = gains;
  std::vector<size_t> promising;
  std::map<size_t, std::vector<size_t>> promising_with;
  for (size_t o = 0; o < offers.size(); ++o) {
    std::set<size_t> rivals;
    for (const size_t member : offers[o].members)
      rivals.insert(promising_with[member].begin(), promising_with[member].end());
    for (const size_t rival : rivals) added[o] -= added[rival];
    if (added[o] <= 0) continue;
    promising.push_back(o);
    for (const size_t member : offers[o].members) promising_with[member].push_back(o);
  }

  std::vector<size_t> cover;
  std::set<size_t> covered;
  for (const size_t o : std::views::reverse(promising)) {
    const std::vector<size_t>& members = offers[o].members;
    if (std::ranges::any_of(members, [&](size_t member) { return covered.contains(member); })) continue;
    covered.insert(members.begin(), members.end());
    cover.push_back(o);
  }
  return cover;
}

}  // namespace runnel
