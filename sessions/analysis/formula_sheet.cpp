#include "sessions/analysis/formula_sheet.h"

#include <cmath>
#include <numeric>
#include <unordered_set>

#include "engine/formula/rewrite.h"
#include "engine/search/descent.h"

namespace runnel {
namespace {

constexpr size_t kCurvePoints = 240;

Rewriter final_smoothing() { return smoothing(DescentSettings{}.last_sharpness); }

Response::Curve curve_of(const Tape& tape, const Subject& subject, size_t knob,
                         const std::vector<double>& values) {
  Matrix points = as_matrix(std::vector(values.size(), subject.schedule.knobs), subject.knobs().size());
  for (size_t p = 0; p < values.size(); ++p) points(p, knob) = values[p];
  const Matrix results = tape.forward(points);
  Response::Curve curve(values.size());
  for (size_t p = 0; p < values.size(); ++p) curve[p] = {values[p], results(p, 0)};
  return curve;
}

/// The prior is made of the features' own formulas. Each gets a factor of 1 there, and the derivative by that
/// factor is its sensitivity.
std::vector<double> sensitivities_on_prior(const Subject& subject, const std::vector<Quantity>& quantities) {
  std::vector<std::string> inputs = subject.sketch().knob_names();
  std::unordered_map<Formula, size_t> factors;
  for (const Quantity& quantity : std::span(quantities).subspan(1)) {
    if (!quantity.formula.operands().empty() && factors.emplace(quantity.formula, inputs.size()).second)
      inputs.push_back("$" + std::to_string(inputs.size()));
  }
  Rewriter scaled([&](const Formula& node, std::span<const Formula> operands) -> std::optional<Formula> {
    if (!factors.contains(node)) return {};
    return Formula::make(node.op(), {operands.begin(), operands.end()}) *
           Formula::symbol(inputs[factors.at(node)]);
  });
  const Formula prior = log(scaled(quantities.front().formula));
  std::vector<double> point(inputs.size(), 1);
  std::ranges::copy(subject.schedule.knobs, point.begin());
  const Tape tape =
      subject.tape_of({&prior, 1}, {inputs.begin() + std::ssize(subject.knobs()), inputs.end()});
  Tape::Trace trace;
  tape.forward(Matrix(point), trace);
  const Matrix gradient = tape.backward(trace, Matrix(std::array{1.0}));
  std::vector<double> sensitivities(quantities.size());
  std::ranges::transform(quantities, sensitivities.begin(), [&](const Quantity& quantity) {
    return factors.contains(quantity.formula) ? gradient(0, factors.at(quantity.formula)) : 0;
  });
  return sensitivities;
}

std::vector<size_t> strongest_of(const FormulaSheet& sheet) {
  constexpr size_t kFew = 8;
  std::vector<size_t> order(sheet.quantities.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t q) { return std::abs(sheet.sensitivities[q].value_or(0)); });
  std::unordered_set<Formula> taken;
  std::vector<size_t> few;
  for (const size_t q : order) {
    const Quantity& quantity = sheet.quantities[q];
    if (few.size() < kFew && sheet.sensitivities[q] && !sheet.knobs[q].empty() && !quantity.is_of_prior() &&
        taken.insert(quantity.formula).second)
      few.push_back(q);
  }
  return few;
}

/// Features share most of their parts, so each part is looked at once.
class SymbolFinder {
 public:
  const std::set<std::string>& operator()(const Formula& formula) {
    if (const auto known = found_.find(formula); known != found_.end()) return known->second;
    std::set<std::string> symbols;
    if (formula.op() == Op::Symbol) symbols.insert(formula.name());
    for (const Formula& operand : formula.operands()) {
      const std::set<std::string>& inner = (*this)(operand);
      symbols.insert(inner.begin(), inner.end());
    }
    return found_[formula] = std::move(symbols);
  }

 private:
  std::unordered_map<Formula, std::set<std::string>> found_;
};

}  // namespace

FormulaSheet formula_sheet(const Subject& subject) {
  const SketchSpace& space = subject.sketch_space();
  FormulaSheet sheet{quantities_of(subject)};
  std::vector<Formula> formulas = formulas_of(sheet.quantities);
  sheet.part_names = names_for(sheet.quantities);
  Rewriter smooth = final_smoothing();
  SymbolFinder symbols_in;
  for (Formula& formula : formulas) {
    sheet.knobs.push_back(symbols_in(formula));
    formula = smooth(formula);
  }
  const Matrix smoothed = subject.tape_of(formulas).forward(subject.point());
  sheet.smoothed.assign(smoothed.row(0).begin(), smoothed.row(0).end());

  Matrix gradient;
  subject.model().predict(space.model_inputs({subject.schedule.knobs}, subject.sizes), &gradient);
  sheet.sensitivities = {gradient(0, kLogPriorColumn)};
  sheet.sensitivities.resize(1 + space.constraints().size());
  sheet.sensitivities.insert(sheet.sensitivities.end(), gradient.row(0).begin() + kFirstFeatureColumn,
                             gradient.row(0).end());
  const std::vector<double> through_prior = sensitivities_on_prior(subject, sheet.quantities);
  for (size_t q = 1; q < sheet.sensitivities.size(); ++q) {
    // The networks read ln(1 + feature).
    const double value = sheet.quantities[q].value;
    if (sheet.sensitivities[q])
      sheet.sensitivities[q] = *sheet.sensitivities[q] * value / (1 + value) + through_prior[q];
  }
  sheet.strongest = strongest_of(sheet);
  return sheet;
}

Response response_of(const Formula& formula, const Subject& subject, std::optional<size_t> knob) {
  const Formula smoothed = final_smoothing()(formula);
  const Tape smooth_tape = subject.tape_of({&smoothed, 1});
  Tape::Trace trace;
  smooth_tape.forward(subject.point(), trace);
  Matrix weight(1, 1);
  weight(0, 0) = 1;
  const Matrix gradient = smooth_tape.backward(trace, weight);
  Response response{{gradient.row(0).begin(), gradient.row(0).end()}};
  if (!knob) return response;

  const Interval range = range_of(subject.knobs()[*knob]);
  std::vector<double> values(kCurvePoints);
  std::set<double> whole{static_cast<double>(subject.schedule.knobs[*knob])};
  for (size_t p = 0; p < kCurvePoints; ++p) {
    values[p] = at_step(range, p, kCurvePoints);
    whole.insert(std::round(values[p]));
  }
  response.smoothed = curve_of(smooth_tape, subject, *knob, values);
  response.exact = curve_of(subject.tape_of({&formula, 1}), subject, *knob, {whole.begin(), whole.end()});
  return response;
}

}  // namespace runnel
