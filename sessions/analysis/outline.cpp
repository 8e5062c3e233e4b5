#include "sessions/analysis/outline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/features/footprint.h"
#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/loops/print.h"

namespace runnel {
namespace {

class Outliner {
 public:
  Outliner(const Subject& subject, const LoopNest& nest)
      : nest_(nest),
        sites_(sites_of(nest)),
        value_of_(substitution(subject.sketch().bind(subject.schedule.knobs))) {
    for (const Region& region : subject.sketch_space().nest().run) {
      for_each_statement(region.body, [&](const Statement& statement) {
        const auto* loop = std::get_if<Loop>(&statement.node);
        if (loop == nullptr) return;
        for (const Counter& counter : loop->counters)
          knobs_[region.name + counter.var].merge(symbols_of(counter.extent));
      });
    }
  }

  OutlineRow row_of(const char* word, const Region& region) {
    region_ = region.name;
    return {.text = word + region.name, .children = rows_of(region.body, {})};
  }

 private:
  using Variables = std::set<std::string>;

  std::vector<OutlineRow> rows_of(const Block& block, const Variables& outer) {
    std::vector<OutlineRow> rows;
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<Loop>(&statement.node)) {
        rows.push_back(row_of(*loop, outer));
        continue;
      }
      rows.push_back({headline(statement)});
      if (const Block* body = body_of(statement)) rows.back().children = rows_of(*body, outer);
      const auto* branch = std::get_if<Branch>(&statement.node);
      if (branch != nullptr && !branch->otherwise.empty()) {
        rows.push_back({.text = "else", .children = rows_of(branch->otherwise, outer)});
      }
    }
    return rows;
  }

  OutlineRow row_of(const Loop& loop, const Variables& outer) {
    OutlineRow row{.text = {}, .kind = loop.kind, .extent = value_of_(loop.extent()).value()};
    Variables inner = outer;
    std::vector<std::string> ranges;
    for (const Counter& counter : loop.counters) {
      inner.insert(counter.var);
      ranges.push_back(counter.var + " < " + to_string(counter.extent));
      const std::set<std::string>& knobs = knobs_[region_ + counter.var];
      row.knobs.insert(knobs.begin(), knobs.end());
    }
    row.text = fmt::format("for {}", fmt::join(ranges, ", "));
    for_each_statement(loop.body, [&](const Statement& statement) {
      const auto* store = std::get_if<Store>(&statement.node);
      if (store == nullptr) return;
      if (row.key.empty() && !loop.counters.empty()) row.key = store->label + " " + loop.counters.back().var;
      const auto site = std::ranges::find(sites_, store, &Site::store);
      if (site != sites_.end()) add_touches(*site, outer, inner, row.touches);
    });
    row.children = rows_of(loop.body, inner);
    return row;
  }

  /// Of several accesses to one buffer, the widest counts.
  void add_touches(const Site& site, const Variables& outer, const Variables& inner,
                   std::vector<Touch>& touches) {
    const auto depth_inside = [&](const Variables& variables) {
      return site.depth_after([&](const SiteLoop& loop) { return variables.contains(loop.counter.var); });
    };
    for (const Access& access : site.accesses()) {
      const Buffer& buffer = nest_.buffer(access.tensor);
      const Footprint footprint(site, access, buffer);
      const double elements = value_of_(min(footprint.elements(depth_inside(outer)), buffer.size())).value();
      const auto known = std::ranges::find(touches, buffer.name, &Touch::buffer);
      if (known != touches.end() && known->bytes >= elements * kFloatBytes) continue;
      (known == touches.end() ? touches.emplace_back() : *known) =
          Touch{buffer.name,
                buffer.scope,
                elements * kFloatBytes,
                values_of(buffer.shape),
                values_of(footprint.sides(depth_inside(outer))),
                values_of(footprint.sides(depth_inside(inner)))};
    }
  }

  std::vector<double> values_of(const std::vector<Formula>& formulas) {
    std::vector<double> values(formulas.size());
    std::ranges::transform(formulas, values.begin(),
                           [&](const Formula& formula) { return value_of_(formula).value(); });
    return values;
  }

  const LoopNest& nest_;
  std::vector<Site> sites_;
  Rewriter value_of_;
  std::map<std::string, std::set<std::string>> knobs_;  ///< By region and loop variable.
  std::string region_;
};

}  // namespace

double OutlineRow::bytes() const {
  double total = 0;
  for (const Touch& touch : touches) total += touch.scope == Scope::Register ? 0 : touch.bytes;
  return total;
}

std::vector<OutlineRow> outline_of(const Subject& subject, bool symbolic) {
  const LoopNest nest = symbolic ? subject.sketch_space().nest() : subject.nest();
  Outliner outliner(subject, nest);
  std::vector<OutlineRow> rows;
  rows.reserve(nest.run.size() + nest.prepare.size());
  for (const Region& region : nest.run) rows.push_back(outliner.row_of("compute ", region));
  for (const Region& region : nest.prepare) rows.push_back(outliner.row_of("prepare ", region));
  return rows;
}

std::vector<Capacity> capacities_of(const Target& target) {
  std::vector<Capacity> capacities;
  const auto add = [&](const char* name, int64_t bytes) {
    if (bytes > 0) capacities.push_back({name, static_cast<double>(bytes)});
  };
  if (target.is_gpu()) {
    add("shared", target.gpu.shared_bytes_per_block);
    add("L2", target.gpu.l2_bytes);
  } else {
    add("L1", target.cpu.l1_bytes);
    add("L2", target.cpu.l2_bytes);
    add("L3", target.cpu.l3_bytes);
  }
  return capacities;
}

}  // namespace runnel
