#include "sessions/analysis/formula_sheet.h"

#include <cmath>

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
  sheet.part_names = name_long_parts(formulas);
  Rewriter smooth = final_smoothing();
  SymbolFinder symbols_in;
  for (Formula& formula : formulas) {
    sheet.knobs.push_back(symbols_in(formula));
    formula = smooth(formula);
  }
  const Matrix smoothed = Tape(subject.sketch().knob_names(), formulas).forward(subject.point());
  sheet.smoothed.assign(smoothed.row(0).begin(), smoothed.row(0).end());

  Matrix gradient;
  shipped_model().predict(space.model_inputs({subject.schedule.knobs}), &gradient);
  sheet.pulls = {gradient(0, kLogPriorColumn)};
  sheet.pulls.resize(1 + space.constraints().size());
  sheet.pulls.insert(sheet.pulls.end(), gradient.row(0).begin() + kFirstFeatureColumn, gradient.row(0).end());
  return sheet;
}

Response response_of(const Formula& formula, const Subject& subject, std::optional<size_t> knob) {
  const Formula smoothed = final_smoothing()(formula);
  const Tape smooth_tape(subject.sketch().knob_names(), {&smoothed, 1});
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
  response.exact = curve_of(Tape(subject.sketch().knob_names(), {&formula, 1}), subject, *knob,
                            {whole.begin(), whole.end()});
  return response;
}

}  // namespace runnel
