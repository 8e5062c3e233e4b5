#include "sessions/analysis/outline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "engine/features/footprint.h"
#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/loops/print.h"

namespace runnel {
namespace {

class Outliner {
 public:
  Outliner(const Subject& subject, const LoopNest& nest)
      : nest_(nest), sites_(sites_of(nest)), value_of_(subject.evaluation()) {
    for (const Region& region : subject.sketch_space().nest().compute) {
      for_each<Loop>(region.body, [&](const Loop& loop) {
        for (const Counter& counter : loop.counters)
          knobs_[region.name + counter.var].merge(symbols_of(counter.extent));
      });
    }
    double share = 0;
    for (const StatementProfile& statement : subject.sketch_space().profile().statements) {
      const double own = shares_[statement.label] = value_of_(statement.time_share).value();
      if (own > share) hottest_ = statement.label;
      share = std::max(share, own);
    }
  }

  OutlineRow row_of(const char* word, const Region& region) {
    region_ = region.name;
    return {.text = word + region.name, .children = rows_of(region.body, {}), .region = region.name};
  }

  /// A row's estimate is that of the stores in it.
  double add_estimates(OutlineRow& row) {
    double share = row.children.empty() && !row.labels.empty() ? shares_[*row.labels.begin()] : 0;
    for (OutlineRow& child : row.children) share += add_estimates(child);
    row.estimated_share = share;
    return share;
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
      if (const auto* store = std::get_if<Store>(&statement.node)) rows.back().labels = {store->label};
      const std::vector<const Block*> inner = blocks_in(statement);
      if (!inner.empty()) rows.back().children = rows_of(*inner[0], outer);
      if (inner.size() > 1 && !inner[1]->empty())
        rows.push_back({.text = "else", .children = rows_of(*inner[1], outer)});
    }
    return rows;
  }

  OutlineRow row_of(const Loop& loop, const Variables& outer) {
    OutlineRow row{.text = {}, .kind = loop.kind, .extent = value_of_(loop.extent()).value()};
    Variables inner = outer;
    std::vector<std::string> ranges;
    for (const Counter& counter : loop.counters) {
      inner.insert(counter.var);
      row.variables.insert(counter.var);
      ranges.push_back(counter.var + " < " + to_string(counter.extent));
      const std::set<std::string>& knobs = knobs_[region_ + counter.var];
      row.knobs.insert(knobs.begin(), knobs.end());
    }
    row.text = fmt::format("for {}", fmt::join(ranges, ", "));
    for_each<Store>(loop.body, [&](const Store& store) {
      if (row.key.empty() && !loop.counters.empty()) row.key = store.label + " " + loop.counters.back().var;
      row.labels.insert(store.label);
      const auto site = std::ranges::find(sites_, &store, &Site::store);
      if (site != sites_.end()) add_touches(*site, outer, inner, row.touches);
    });
    row.region = region_;
    row.children = rows_of(loop.body, inner);
    // The loops inside have had their turn.
    row.is_hot = !loop.in_registers() && row.labels.contains(hottest_);
    if (row.is_hot) hottest_.clear();
    return row;
  }

  /// Of several accesses to one buffer, the widest counts.
  void add_touches(const Site& site, const Variables& outer, const Variables& inner,
                   std::vector<Touch>& touches) {
    const auto depth_inside = [&](const Variables& variables) {
      return site.depth_after([&](const SiteLoop& loop) { return variables.contains(loop.counter.var); });
    };
    for (const Footprint& footprint : footprints_of(site)) {
      const Buffer& buffer = footprint.buffer();
      const Formula elements = min(footprint.elements(depth_inside(outer)), buffer.size());
      const double bytes = value_of_(elements).value() * static_cast<double>(footprint.element_bytes());
      const auto known = std::ranges::find(touches, buffer.name, &Touch::buffer);
      if (known != touches.end() && known->bytes >= bytes) continue;
      (known == touches.end() ? touches.emplace_back() : *known) =
          Touch{buffer.name,
                buffer.scope,
                bytes,
                values_of(buffer.shape),
                values_of(footprint.sides(depth_inside(outer))),
                values_of(footprint.sides(depth_inside(inner)))};
    }
  }

  /// Each loop around a site asks for them.
  const std::vector<Footprint>& footprints_of(const Site& site) {
    std::vector<Footprint>& footprints = footprints_[&site];
    if (!footprints.empty()) return footprints;
    for (const Access& access : site.accesses())
      footprints.emplace_back(site, access, nest_.buffer(access.tensor));
    return footprints;
  }

  std::vector<double> values_of(const std::vector<Formula>& formulas) {
    std::vector<double> values(formulas.size());
    std::ranges::transform(formulas, values.begin(),
                           [&](const Formula& formula) { return value_of_(formula).value(); });
    return values;
  }

  const LoopNest& nest_;
  std::vector<Site> sites_;
  std::map<const Site*, std::vector<Footprint>> footprints_;
  Rewriter value_of_;
  std::map<std::string, std::set<std::string>> knobs_;  ///< By region and loop variable.
  std::map<std::string, double> shares_;                ///< Of the time, by label.
  std::string region_;
  std::string hottest_;  ///< The label of a statement, until its loop is found.
};

/// Outer ones first.
void list_loops(const std::vector<OutlineRow>& rows, std::vector<const OutlineRow*>& loops) {
  for (const OutlineRow& row : rows) {
    if (row.kind) loops.push_back(&row);
    list_loops(row.children, loops);
  }
}

}  // namespace

std::string OutlineRow::headline() const {
  return kind ? loop_word(*kind) + text.substr(text.find(' ')) : text;
}

bool OutlineRow::encloses(const Place& place) const {
  return place.region == region && labels.contains(place.label) &&
         std::ranges::any_of(variables,
                             [&](const std::string& variable) { return place.loops.contains(variable); });
}

std::set<int> lines_of(const OutlineRow& loop, const Code& code, const std::string& buffer) {
  // A loop that a pass has dissolved, or that has one iteration, leaves only its statements.
  const bool is_there =
      std::ranges::any_of(code.places, [&](const Place& place) { return loop.encloses(place); });
  std::set<int> lines;
  for (size_t line = 0; line < code.numbers.size(); ++line) {
    const Place* place = code.place_of(line);
    if (place == nullptr || !(buffer.empty() || place->buffers.contains(buffer))) continue;
    if (is_there
            ? loop.encloses(*place)
            : place->region == loop.region && !place->buffers.empty() && loop.labels.contains(place->label))
      lines.insert(static_cast<int>(line));
  }
  return lines;
}

const OutlineRow* loop_at(const std::vector<OutlineRow>& outline, const Place& place) {
  for (const OutlineRow& row : outline) {
    if (const OutlineRow* inner = loop_at(row.children, place)) return inner;
    if (row.encloses(place)) return &row;
  }
  return nullptr;
}

const OutlineRow* chosen_loop(const std::vector<OutlineRow>& outline, const std::string& key,
                              const std::string& knob, bool knob_leads) {
  std::vector<const OutlineRow*> loops;
  list_loops(outline, loops);
  if (loops.empty()) return nullptr;
  const auto hot = std::ranges::find_if(loops, &OutlineRow::is_hot);
  const auto rank = [&](const OutlineRow* row) {
    const bool is_named = !key.empty() && row->key == key;
    const bool is_of_knob =
        (knob_leads || !key.empty()) && row->knobs.contains(knob) && !row->touches.empty();
    // Of a knob's loops, the one around the hot loop or inside it says most.
    const auto has_label = [&](const std::string& label) { return row->labels.contains(label); };
    const bool is_in_hot_path = hot != loops.end() && std::ranges::any_of((*hot)->labels, has_label);
    return std::tuple(knob_leads && is_of_knob, is_named, is_of_knob, row->is_hot, is_in_hot_path);
  };
  return std::ranges::max(loops, {}, rank);
}

double OutlineRow::bytes() const {
  double total = 0;
  for (const Touch& touch : touches) total += touch.scope == Scope::Register ? 0 : touch.bytes;
  return total;
}

std::vector<OutlineRow> outline_of(const Subject& subject, bool symbolic) {
  const LoopNest nest = symbolic ? subject.sketch_space().nest() : subject.nest();
  Outliner outliner(subject, nest);
  std::vector<OutlineRow> rows;
  rows.reserve(nest.compute.size() + nest.prepare.size());
  for (const Region& region : nest.compute)
    outliner.add_estimates(rows.emplace_back(outliner.row_of("compute ", region)));
  for (const Region& region : nest.prepare) rows.push_back(outliner.row_of("prepare ", region));
  return rows;
}

}  // namespace runnel
