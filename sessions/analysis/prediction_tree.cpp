#include "sessions/analysis/prediction_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/features/features.h"

namespace runnel {
namespace {

// These are symbols too. A space keeps them apart from any knob.
constexpr const char* kCorrectionName = "learned correction";
constexpr const char* kRangeName = "range factor";

void collect_leaves(const Formula& formula, std::vector<Formula>& leaves) {
  const bool is_leaf = formula.op() == Op::Symbol || formula.op() == Op::Size;
  if (is_leaf && std::ranges::count(leaves, formula) == 0) leaves.push_back(formula);
  for (const Formula& operand : formula.operands()) collect_leaves(operand, leaves);
}

const OutlineRow* loop_of_term(const Term& term, const std::vector<OutlineRow>& rows) {
  for (const OutlineRow& row : rows) {
    const bool is_around = row.kind && row.labels.contains(term.owner);
    if (is_around && row.variables.contains(term.loop)) return &row;
    if (const OutlineRow* inner = loop_of_term(term, row.children)) return inner;
    if (is_around && term.loop.empty() && !is_in_registers(*row.kind)) return &row;
  }
  return nullptr;
}

/// The knobs, the sizes and then `further`, in each of `copies` rows.
Matrix tape_inputs(const Subject& subject, const std::vector<double>& further, size_t copies) {
  const Matrix own = subject.sketch_space().with_sizes(subject.point(), subject.sizes);
  Matrix inputs(copies, own.columns() + further.size());
  for (size_t row = 0; row < copies; ++row)
    std::ranges::copy(further, std::ranges::copy(own.row(0), inputs.row(row).begin()).out);
  return inputs;
}

}  // namespace

/// Analyses the sketch once more with a recorder, and makes a row of each term that is used.
class PredictionTree::Builder {
 public:
  Builder(const Subject& subject, PredictionTree& tree)
      : subject_(subject), space_(subject.sketch_space()), tree_(tree), rows_(tree.rows_) {}

  void build() {
    const DeviceModel& model = backend_of(subject_.target).model;
    NestProfile profile = analyze(space_.nest(), subject_.target, model, space_.cold_constants());
    const Formula prior = apply_prior(profile, subject_.target, model);
    const Formula prediction = name_prediction(prior);
    for (const Term& term : recorder_.terms()) terms_.emplace(term.symbol, &term);

    add_knobs_and_sizes();
    tree_.quantities_ = {row_of(prior)};
    rows_.back().note = "The time from first principles, before any learning.";
    const std::vector<size_t> limits = add_limits(profile, model);
    add_input(TermRow::Kind::Learned, kCorrectionName, Unit::Ratio, Formula::symbol(kCorrectionName),
              "The factor by which the networks scale the prior, given each statement's features.",
              add_features(profile));
    if (has_sizes()) {
      add_input(TermRow::Kind::Learned, kRangeName, Unit::Ratio, Formula::symbol(kRangeName),
                "The geometric mean over the sizes that trials are timed at, against the chosen sizes.");
    }
    tree_.roots_ = {row_of(prediction)};
    if (!limits.empty())
      tree_.roots_.push_back(add_group("limits", "A schedule that breaks one is illegal.", limits));
    make_value_tape();
    make_weight_tape();
  }

 private:
  bool has_sizes() const { return !space_.nest().sizes.empty(); }

  Formula name_prediction(const Formula& prior) const {
    const Namer name;
    Formula time = prior * Formula::symbol(kCorrectionName);
    if (has_sizes())
      time = name(Unit::Milliseconds, "time at the chosen sizes", time) * Formula::symbol(kRangeName);
    return name(Unit::Milliseconds, "predicted time", time);
  }

  size_t append(TermRow row) {
    rows_.push_back(std::move(row));
    return rows_.size() - 1;
  }

  /// A row whose value is an input of the tapes.
  void add_input(TermRow::Kind kind, const std::string& name, Unit unit, const Formula& symbol,
                 std::string note, std::vector<size_t> children = {}) {
    known_[symbol] =
        append({{name, unit, {}, {}, symbol, symbol}, kind, std::move(note), std::move(children)});
  }

  size_t add_group(std::string name, std::string note, std::vector<size_t> children) {
    return append({{std::move(name), Unit::Count, {}, {}, 0},
                   TermRow::Kind::Group,
                   std::move(note),
                   std::move(children)});
  }

  size_t add_formula(Term term, std::string note = {}) {
    std::vector<Formula> leaves;
    collect_leaves(term.formula, leaves);
    std::vector<size_t> children(leaves.size());
    std::ranges::transform(leaves, children.begin(), [&](const Formula& leaf) { return row_of(leaf); });
    return append({std::move(term), TermRow::Kind::Formula, std::move(note), std::move(children)});
  }

  size_t row_of(const Formula& symbol) {
    if (const auto found = known_.find(symbol); found != known_.end()) return found->second;
    return known_[symbol] = add_formula(*terms_.at(symbol));
  }

  void add_knobs_and_sizes() {
    for (const Knob& knob : subject_.knobs()) {
      add_input(TermRow::Kind::Knob, knob.name, Unit::Count, Formula::symbol(knob.name),
                "A knob: " + knob.meaning + ".");
    }
    for (const auto& [name, range] : space_.nest().sizes) {
      add_input(TermRow::Kind::Size, name, Unit::Count, Formula::size(name, range),
                fmt::format("A size, from {} to {}.", range.low, range.high));
    }
  }

  /// A statement's limit is written in its terms. One that varies holds for the largest sizes, and stays in
  /// the knobs, like those of the sketch.
  Term term_of(const Constraint& limit, const NestProfile& profile, const DeviceModel& model) {
    Term term{limit.name, limit.name.ends_with("bytes") ? Unit::Bytes : Unit::Count, {}, {}, limit.used};
    for (const StatementProfile& statement : profile.statements) {
      for (const Constraint& own : model.limits(statement, subject_.target)) {
        const Formula used = recorder_.spelled_out(own.used);
        if (own.name != limit.name || at_largest(used) != limit.used) continue;
        term.owner = statement.label;
        if (!varies(used)) term.formula = own.used;
        return term;
      }
    }
    return term;
  }

  std::vector<size_t> add_limits(const NestProfile& profile, const DeviceModel& model) {
    std::vector<size_t> limits;
    for (const Constraint& limit : space_.constraints()) {
      Term term = term_of(limit, profile, model);
      const std::string most = limit.allowed.is_constant() ? value_text(limit.allowed.value(), term.unit)
                                                           : to_string(limit.allowed);
      limits.push_back(add_formula(std::move(term), "At most " + most + "."));
      rows_.back().allowed = limit.allowed;
      tree_.quantities_.push_back(limits.back());
    }
    return limits;
  }

  /// Gives a group for each statement. It leaves out the features that are always 0, as another device's are.
  std::vector<size_t> add_features(const NestProfile& profile) {
    const std::vector<Formula> formulas = feature_formulas(profile);
    auto formula = formulas.begin();
    std::vector<size_t> groups;
    for (const StatementProfile& statement : profile.statements) {
      std::vector<size_t> listed;
      for (const FeatureInfo& feature : feature_list()) {
        Term term{feature.name, Unit::Count, statement.label, {}, *formula++};
        if (const auto same = terms_.find(term.formula); same != terms_.end()) {
          term.unit = same->second->unit;
          term.loop = same->second->loop;
        }
        const size_t row = add_formula(std::move(term), "A feature: " + feature.meaning + ".");
        tree_.quantities_.push_back(row);
        if (!rows_[row].term.formula.is(0)) listed.push_back(row);
      }
      groups.push_back(add_group("features", "What the networks read of this statement.", std::move(listed)));
      rows_.back().term.owner = statement.label;
    }
    return groups;
  }

  std::vector<std::string> knobs_and_sizes() const {
    std::vector<std::string> inputs = space_.sketch().knob_names();
    for (const auto& [name, range] : space_.nest().sizes) inputs.push_back(size_key(name));
    return inputs;
  }

  void make_value_tape() {
    std::vector<std::string> inputs = knobs_and_sizes();
    inputs.insert(inputs.end(), {kCorrectionName, kRangeName});
    std::vector<Formula> outputs(rows_.size());
    std::ranges::transform(rows_, outputs.begin(),
                           [&](const TermRow& row) { return recorder_.spelled_out(row.term.formula); });
    tree_.value_tape_.emplace(inputs, outputs);
  }

  /// Each row is multiplied by a factor of 1. The derivative by that factor is the one by the row's
  /// logarithm.
  void make_weight_tape() {
    std::vector<std::string> inputs = knobs_and_sizes();
    std::vector<Formula> scaled;
    Rewriter with_factors([&](const Formula& node, auto /*operands*/) -> std::optional<Formula> {
      if (!terms_.contains(node)) return {};
      return scaled[known_.at(node)];
    });
    for (const TermRow& row : rows_) {
      inputs.push_back(fmt::format("factor {}", scaled.size()));
      scaled.push_back(with_factors(row.term.formula) * Formula::symbol(inputs.back()));
    }
    std::vector<Formula> outputs;
    for (const size_t row : tree_.quantities_) {
      if (!rows_[row].allowed) outputs.push_back(scaled[row]);
    }
    tree_.weight_tape_.emplace(inputs, outputs);
  }

  const Subject& subject_;
  const SketchSpace& space_;
  PredictionTree& tree_;
  std::vector<TermRow>& rows_;
  TermRecorder recorder_;
  std::unordered_map<Formula, const Term*> terms_;  ///< By symbol.
  std::unordered_map<Formula, size_t> known_;       ///< The rows that are made, by symbol.
};

PredictionTree::PredictionTree(const Subject& subject)
    : space_(subject.space), sketch_(subject.schedule.sketch), outline_(outline_of(subject, true)) {
  Builder(subject, *this).build();
}

std::string PredictionTree::name_of(size_t row, const std::string& owner) const {
  const Term& term = rows_[row].term;
  return term.owner.empty() || term.owner == owner ? term.name : term.name + " in " + term.owner;
}

FormulaNames PredictionTree::names_in(size_t row) const {
  FormulaNames names;
  if (rows_[row].kind != TermRow::Kind::Formula) return names;
  for (const size_t child : rows_[row].children)
    names.emplace(rows_[child].term.symbol, name_of(child, rows_[row].term.owner));
  return names;
}

const OutlineRow* PredictionTree::loop_of(size_t row) const {
  return loop_of_term(rows_[row].term, outline_);
}

std::vector<double> PredictionTree::values(const Subject& subject, double sharpness) const {
  const SketchSpace& space = subject.sketch_space();
  Tape::Trace trace{sharpness};
  const Matrix candidate = space.model_tape().forward(tape_inputs(subject, {}, 1), trace);
  const double cost = subject.model().predict(candidate).front();
  const double mean_cost =
      space.nest().sizes.empty() ? cost : subject.smoothed_costs(subject.point(), sharpness).front();
  const double correction = std::exp(cost - candidate(0, kLogPriorColumn));
  const Matrix results =
      value_tape_->forward(tape_inputs(subject, {correction, std::exp(mean_cost - cost)}, 1), trace);
  return {results.row(0).begin(), results.row(0).end()};
}

TermFigures PredictionTree::figures(const Subject& subject) const {
  enum Lane : uint8_t { kOfPrior, kOfPrediction, kLanes };
  TermFigures found{values(subject)};
  Matrix slopes;
  subject.model().predict(subject.sketch_space().model_inputs({subject.schedule.knobs}, subject.sizes),
                          &slopes);

  // The model reads ln(prior) and ln(1 + feature).
  const Matrix inputs = tape_inputs(subject, std::vector(rows_.size(), 1.0), kLanes);
  Tape::Trace trace;
  const Matrix outputs = weight_tape_->forward(inputs, trace);
  Matrix pulls(kLanes, outputs.columns());
  pulls(kOfPrior, 0) = 1 / outputs(0, 0);
  pulls(kOfPrediction, 0) = slopes(0, kLogPriorColumn) / outputs(0, 0);
  for (size_t f = 1; f < outputs.columns(); ++f)
    pulls(kOfPrediction, f) = slopes(0, kFirstFeatureColumn + f - 1) / (1 + outputs(0, f));
  const Matrix gradients = weight_tape_->backward(trace, pulls);

  const size_t first_factor = inputs.columns() - rows_.size();
  Rewriter evaluated = subject.evaluation();
  found.weights.resize(rows_.size());
  for (size_t r = 0; r < rows_.size(); ++r) {
    const TermRow& row = rows_[r];
    const double weight = gradients(row.is_time() ? kOfPrior : kOfPrediction, first_factor + r);
    // A time that only divides others has no share.
    if (std::isfinite(weight) && (row.is_time() ? weight > 0 : weight != 0)) found.weights[r] = weight;
    if (row.allowed && found.values[r] > evaluated(*row.allowed).value()) found.broken.insert(r);
  }
  return found;
}

std::vector<size_t> PredictionTree::weightiest_way(size_t row, const TermFigures& figures) const {
  const auto rank = [&](size_t child) {
    const double weight = figures.weights[child].value_or(0);
    return std::pair(rows_[child].is_time() && weight > 0, weight);
  };
  std::vector<size_t> way{row};
  for (;;) {
    std::vector<size_t> inner = rows_[way.back()].children;
    std::erase_if(inner, [&](size_t child) { return rows_[child].children.empty(); });
    if (inner.empty()) return way;
    way.push_back(std::ranges::max(inner, {}, rank));
  }
}

}  // namespace runnel
