#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sessions/analysis/prediction_tree.h"
#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

/// The shares that a cache loses fall to 1e-40, where only "next to nothing" is of use.
constexpr double kLeastShown = 0.01;

std::string amount_text(double value) {
  constexpr double kMostInFull = 99999.5, kRoundsToNextPrefix = 999.5;
  if (value < 0) return "-" + amount_text(-value);
  if (value > 0 && value < kLeastShown) return fmt::format("< {}", kLeastShown);
  if (value < kMostInFull) return value < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
  for (const char* prefix : {"k", "M", "G"}) {
    value /= 1000;
    if (value < kRoundsToNextPrefix) return figure_text(value) + " " + prefix;
  }
  return figure_text(value / 1000) + " T";
}

/// A row and, if it lies on `way`, its formula and its children.
void add_tree_lines(const PredictionTree& tree, const TermFigures& figures, size_t row,
                    const std::string& owner, std::span<const size_t> way, size_t depth, std::string& text) {
  const TermRow& own = tree[row];
  const bool is_open = !way.empty() && way.front() == row;
  text += fmt::format("{:>14} {:>6}  {:{}}{}", value_text(figures.values[row], own.term.unit),
                      weight_text(own, figures.weights[row]), "", 2 * depth, tree.name_of(row, owner));
  text += is_open ? " = " + formula_text(tree, row) + "\n" : "\n";
  if (!is_open) return;
  for (const size_t child : own.children)
    add_tree_lines(tree, figures, child, own.term.owner, way.subspan(1), depth + 1, text);
}

}  // namespace

std::string value_text(double value, Unit unit) {
  if (!std::isfinite(value)) return "-";
  switch (unit) {
    case Unit::Bytes: return value < 1 ? amount_text(value) + " B" : bytes_text(value);
    case Unit::Cycles: return amount_text(value) + (value == 1 ? " cycle" : " cycles");
    case Unit::Milliseconds: return time_text(value);
    case Unit::Share: return amount_text(100 * value) + "%";
    case Unit::Ratio: return amount_text(value) + "x";
    case Unit::Count: break;
  }
  return amount_text(value);
}

std::string weight_text(const TermRow& row, std::optional<double> weight) {
  constexpr double kRoundsToZero = 0.005;
  if (!weight || std::abs(*weight) < kRoundsToZero) return {};
  return row.is_time() ? fmt::format("{:.0f}%", 100 * *weight) : fmt::format("{:+.2f}", *weight);
}

std::string formula_text(const PredictionTree& tree, size_t row) {
  if (tree[row].kind != TermRow::Kind::Formula) return {};
  return to_string(tree[row].term.formula, tree.names_in(row));
}

std::string tree_text(const PredictionTree& tree, const TermFigures& figures) {
  std::string text = fmt::format("{:>14} {:>6}  term\n", "value", "weight");
  const size_t root = tree.roots().front();
  add_tree_lines(tree, figures, root, {}, tree.weightiest_way(root, figures), 0, text);
  return text;
}

std::string definitions_text(const PredictionTree& tree) {
  std::vector<size_t> queue = tree.quantities();
  std::set<size_t> seen(queue.begin(), queue.end());
  std::string text;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const size_t child : tree[queue[next]].children) {
      if (tree[child].kind != TermRow::Kind::Formula || !seen.insert(child).second) continue;
      queue.push_back(child);
      text += fmt::format("{} = {}\n", tree.name_of(child), formula_text(tree, child));
    }
  }
  return text;
}

}  // namespace runnel
