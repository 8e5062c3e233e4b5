#include "engine/features/site.h"

#include "engine/features/naming.h"
#include "engine/support/overloaded.h"

namespace runnel {
namespace {

/// Without a team of its own, the whole block is one.
void leave_out_team(std::vector<SiteLoop>& loops) {
  if (std::erase_if(loops, [](const SiteLoop& loop) { return loop.counter.var == kTeamLoop; }) == 0)
    std::erase_if(loops, of_kind(LoopKind::Thread));
}

void collect(const Block& block, const Site& around, std::vector<Site>& sites) {
  for (const Statement& statement : block) {
    Site site = around;
    std::visit(
        Overloaded{[&](const Loop& loop) {
                     site.cooperative |= loop.kind == LoopKind::Cooperative;
                     if (loop.kind == LoopKind::Cooperative) leave_out_team(site.loops);
                     for (const Counter& counter : loop.counters) {
                       if (!counter.extent.is(1) || !counter.mean_trips.is(1)) {
                         site.loops.push_back({counter, loop.kind});
                       }
                     }
                     collect(loop.body, site, sites);
                   },
                   [&](const Store& store) {
                     site.store = &store;
                     site.share = Namer(site).share("share of steps that reach it", site.share);
                     sites.push_back(site);
                   },
                   [&](const Peel& peel) { collect(peel.body, site, sites); },
                   [&](const Branch& branch) {
                     const bool in_tile = !site.loops.empty() && site.loops.back().in_registers();
                     for (const auto& [side, share] : {std::pair{&branch.then, branch.share},
                                                       std::pair{&branch.otherwise, 1 - branch.share}}) {
                       if (branch.alarm && side == &branch.then) continue;
                       site.share = around.share * share;
                       site.share_in_tile = around.share_in_tile * (in_tile ? share : 1);
                       collect(*side, site, sites);
                     }
                   },
                   [](const auto&) {}},
        statement.node);
  }
}

}  // namespace

Formula Site::extent(const Filter& counts) const {
  Formula total = 1;
  for (const SiteLoop& loop : loops) total *= counts(loop) ? Namer(*this).extent(loop) : 1;
  return total;
}

// Taken axis by axis, the mean trips telescope into one rounded division for each axis.
Formula Site::trips(const Filter& counts) const {
  struct Levels {
    const SiteLoop *first, *last;
    Formula visits;
  };
  std::map<std::string, Levels> by_axis;
  for (const SiteLoop& loop : loops) {
    if (!counts(loop)) continue;
    Levels& levels = by_axis.try_emplace(loop.counter.axis, Levels{&loop, &loop, 1}).first->second;
    levels.last = &loop;
    levels.visits *= loop.counter.mean_trips;
  }
  Formula total = 1;
  for (const auto& [axis, levels] : by_axis) {
    const auto& [first, last, visits] = levels;
    const char* words = first == last ? "trips of {}" : "trips of {} to {}";
    total *= Namer(*this).at(*last).count({words, first->counter.var, last->counter.var}, visits);
  }
  return total;
}

Formula Site::arrivals(size_t depth) const {
  return share *
         trips([&](const SiteLoop& loop) { return static_cast<size_t>(&loop - loops.data()) < depth; });
}

size_t Site::depth_after(const Filter& counts) const {
  size_t depth = loops.size();
  while (depth > 0 && !counts(loops[depth - 1])) --depth;
  return depth;
}

std::vector<Access> Site::accesses() const {
  std::vector<Access> all = loads_of(store->value);
  all.insert(all.begin(), store->target);
  return all;
}

Site::Filter of_kind(LoopKind kind) {
  return [kind](const SiteLoop& loop) { return loop.kind == kind; };
}

std::vector<Site> sites_of(const LoopNest& nest) {
  std::vector<Site> sites;
  for (const Region& region : nest.compute) collect(region.body, {nullptr, &region, {}, 1}, sites);
  return sites;
}

}  // namespace runnel
