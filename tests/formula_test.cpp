#include <cmath>
#include <random>

#include "engine/formula/digits.h"
#include "engine/formula/interval.h"
#include "engine/formula/print.h"
#include "engine/formula/rewrite.h"
#include "engine/formula/tape.h"
#include "tests/support/testing.h"

using namespace runnel;

namespace {

/// A formula together with its value at a point, worked out without the simplifier.
struct Sample {
  Formula formula;
  double value;
};

Sample random_integer_formula(std::mt19937_64& random, int depth, double x, double y) {
  if (depth == 0) {
    const auto constant = static_cast<double>(random() % 7) - 2;
    const std::array<Sample, 3> leaves{
        {{Formula::symbol("x"), x}, {Formula::symbol("y"), y}, {constant, constant}}};
    return leaves[random() % leaves.size()];
  }
  constexpr std::array kOps{Op::Add, Op::Add, Op::Sub, Op::Mul,  Op::Mul,   Op::FloorDiv, Op::CeilDiv,
                            Op::Mod, Op::Min, Op::Max, Op::Less, Op::Equal, Op::And,      Op::Select};
  const Op op = kOps[random() % kOps.size()];
  std::array<Sample, 3> parts;
  for (Sample& part : parts) {
    part = random_integer_formula(random, static_cast<int>(random() % static_cast<unsigned>(depth)), x, y);
  }
  if (op == Op::FloorDiv || op == Op::CeilDiv || op == Op::Mod) {
    parts[1] = {max(parts[1].formula, 1), std::max(parts[1].value, 1.0)};
  }
  std::vector<Formula> operands{parts[0].formula, parts[1].formula};
  if (op == Op::Select) operands.push_back(parts[2].formula);
  return {Formula::make(op, operands), apply(op, parts[0].value, parts[1].value, parts[2].value)};
}

double value_at(const Formula& formula, double x, double y) {
  return substitute(formula, {{"x", x}, {"y", y}}).value();
}

}  // namespace

class FormulaTest : public QObject {
  Q_OBJECT

  const Formula x_ = Formula::symbol("x");
  const Formula y_ = Formula::symbol("y");

 private slots:
  void equal_structure_is_one_node() {
    QVERIFY(x_ * y_ + 1 == Formula::symbol("x") * y_ + 1);
    QVERIFY(x_ * y_ != x_ + y_);
    QVERIFY(2 * (x_ * 3) * 1 + 0 == x_ * 6);
    QVERIFY(y_ * (x_ / y_) == x_);
  }

  void simplifier_bounds_and_tape_agree_with_plain_arithmetic() {
    for (uint64_t seed = 0; seed < 3000; ++seed) {
      std::mt19937_64 random(seed);
      const auto x = static_cast<double>(random() % 9) - 3;
      const auto y = static_cast<double>(random() % 4) + 1;
      const auto [formula, value] = random_integer_formula(random, 4, x, y);
      const std::string about = "seed " + std::to_string(seed) + ": " + to_string(formula);
      const Ranges ranges{{"x", {-3, 5}}, {"y", {1, 4}}};
      QVERIFY2(value_at(formula, x, y) == value, about.c_str());
      QVERIFY2(value_at(prune(formula, ranges), x, y) == value, about.c_str());
      QVERIFY2(bounds(formula, ranges).low <= value && value <= bounds(formula, ranges).high, about.c_str());
      Matrix point(1, 2);
      point(0, 0) = x;
      point(0, 1) = y;
      QVERIFY2(Tape({"x", "y"}, {&formula, 1}).forward(point)(0, 0) == value, about.c_str());
    }
  }

  void regrouping_digits_keeps_their_value() {
    const Ranges ranges{{"x", {0, 40}}, {"y", {0, 3}}};
    for (uint64_t seed = 0; seed < 500; ++seed) {
      std::mt19937_64 random(seed);
      const auto size = [&] { return std::array{1, 2, 3, 4, 7, 8, 12, 56}[random() % 8]; };
      const Formula fused = x_ * size() + y_ + (size() - 3);
      const int inner = size(), outer = size();
      const Formula index = mod(floor_div(fused, inner), outer) * size() + mod(fused, inner) * size() +
                            floor_div(floor_div(fused, inner), outer) * size();
      const Formula simple = regrouped(index, ranges);
      for (int at = 0; at < 41 * 4; at += 3) {
        const auto [x, y] = std::div(at, 4);
        QVERIFY2(value_at(simple, x, y) == value_at(index, x, y), to_string(index).c_str());
      }
    }
    QVERIFY(regrouped(floor_div(x_, 7) * 7 + mod(x_, 7), ranges) == x_);
    QVERIFY(is_aligned_run(regrouped(mod(x_ * 4 + y_, 56), ranges), "y", 4));
    QVERIFY(!is_aligned_run(regrouped(mod(x_ * 4 + y_, 54), ranges), "y", 4));
    QVERIFY(!is_aligned_run(regrouped(x_ * 4 + y_ + 1, ranges), "y", 4));
  }

  void tape_gradients_match_finite_differences() {
    const std::vector<Formula> outputs{x_ * y_ - x_ / (y_ + 2),
                                       log(x_ * x_ + y_) * exp(y_ / 5),
                                       sqrt(x_ + y_ * y_),
                                       min(x_ * 2, y_) + max(x_, y_ * y_),
                                       select(less(x_, y_), x_ * x_, y_ * 3),
                                       mod(x_ * 3, y_)};
    const Tape tape({"x", "y"}, outputs);
    std::mt19937_64 random(1);
    std::uniform_real_distribution<double> real(0.5, 4);
    Matrix points(19, 2);  // Not a multiple of the tape's group size.
    Matrix weights(points.rows(), outputs.size());
    for (size_t p = 0; p < points.rows(); ++p) {
      for (double& value : points.row(p)) value = real(random);
      for (double& value : weights.row(p)) value = real(random);
    }
    Tape::Trace trace;
    tape.forward(points, trace);
    const Matrix gradients = tape.backward(trace, weights);
    for (size_t p = 0; p < points.rows(); ++p) {
      const auto total = [&](double dx, double dy) {
        double sum = 0;
        for (size_t o = 0; o < outputs.size(); ++o) {
          sum += weights(p, o) * value_at(outputs[o], points(p, 0) + dx, points(p, 1) + dy);
        }
        return sum;
      };
      constexpr double kStep = 1e-6;
      QVERIFY(std::abs(gradients(p, 0) - (total(kStep, 0) - total(-kStep, 0)) / (2 * kStep)) < 1e-5);
      QVERIFY(std::abs(gradients(p, 1) - (total(0, kStep) - total(0, -kStep)) / (2 * kStep)) < 1e-5);
    }
  }

  void smoothing_tends_to_the_exact_formula_as_it_sharpens() {
    for (const Formula& exact :
         {less(x_, y_), equal(x_, y_), both(less(1, x_), less(y_, 9)), select(less(x_, y_), x_, y_ * 2),
          min(x_, y_), max(x_, y_), ceil_div(y_, x_), ceil_div(x_, y_), floor_div(y_, x_)}) {
      const auto gap = [&](double sharpness) {
        return std::abs(value_at(smoothing(sharpness)(exact), 3, 6) - value_at(exact, 3, 6));
      };
      QVERIFY2(gap(4) <= gap(1) && gap(1000) < 2e-3, to_string(exact).c_str());
    }
  }

  void a_tape_smooths_as_the_formulas_do() {
    const std::vector<Formula> exact{select(both(less(x_, y_), equal(x_, 3)), min(x_, y_), max(x_, y_ * 2)),
                                     ceil_div(y_, x_) + floor_div(x_, y_) * mod(y_, x_)};
    std::vector<Formula> smoothed(exact.size());
    std::ranges::transform(exact, smoothed.begin(), smoothing(2));
    const Tape steps({"x", "y"}, exact), curves({"x", "y"}, smoothed);
    const Matrix point(std::array{3.5, 6.0}), weights(std::array{1.0, 0.5});
    Tape::Trace smoothing_pass{.sharpness = 2}, plain_pass;
    const Matrix values = steps.forward(point, smoothing_pass), expected = curves.forward(point, plain_pass);
    for (size_t column = 0; column < 2; ++column) {
      QCOMPARE(values(0, column), expected(0, column));
      QCOMPARE(steps.backward(smoothing_pass, weights)(0, column),
               curves.backward(plain_pass, weights)(0, column));
    }
  }

  void a_smoothed_step_has_a_slope() {
    const Formula step = smoothing(1)(less(x_, y_));
    QCOMPARE(value_at(step, 4, 4), 0.5);
    QVERIFY(value_at(step, 9, 4) > value_at(step, 10, 4));
  }

  void linear_forms_allow_symbolic_coefficients() {
    const Formula tile = Formula::symbol("tile");
    const LinearForm form = linear_form((x_ * tile + y_) * 2 - 1, {"x", "y"}).value_or(LinearForm{});
    QVERIFY(form.coefficients.at("x") == tile * 2 && form.coefficients.at("y").is(2) && form.offset.is(-1));
    QVERIFY(!linear_form(x_ * y_, {"x", "y"}));
    QVERIFY(!linear_form(floor_div(x_, 2), {"x"}));
  }

  void printing_keeps_the_grouping() {
    QCOMPARE(to_string((x_ + y_) * x_ - (y_ - x_)), "(x + y)*x - (y - x)");
    QCOMPARE(to_string(x_ / (y_ * x_) - 3), "x / (y*x) - 3");
    QCOMPARE(to_string(x_ * floor_div(y_, 2)), "x*(y // 2)");
  }

  void named_symbols_print_for_people() {
    const FormulaNames names{{x_, "tile bytes"}, {y_, "times fetched"}};
    QCOMPARE(to_string(x_, names), "tile bytes");
    QCOMPARE(to_string(x_ * (y_ + 1), names), "tile bytes × (times fetched + 1)");
    QCOMPARE(to_string((x_ * x_) * (x_ * x_) + (y_ + 1) * (y_ + 1), names),
             "tile bytes^4 + (times fetched + 1)^2");
    QCOMPARE(to_string(max(max(x_, y_), min(x_, 2)), names),
             "max(tile bytes, times fetched, min(tile bytes, 2))");
    QCOMPARE(to_string(x_ * x_), "x*x");
  }
};

QTEST_APPLESS_MAIN(FormulaTest)
#include "formula_test.moc"
