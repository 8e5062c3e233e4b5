// The prediction as a tree of named terms, held to the formulas that the search uses.

#include "sessions/analysis/prediction_tree.h"

#include <QRegularExpression>

#include "engine/search/descent.h"
#include "sessions/analysis/inspection.h"
#include "tests/support/chain_cases.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kProduct = "dense:m=50,n=64,k=96";

bool are_close(double a, double b) {
  return std::abs(a - b) <= 1e-9 * std::max({std::abs(a), std::abs(b), 1e-3});
}

Subject subject_with(const Computation& computation, const Target& target, bool cold_constants = false) {
  const NamedSizes sizes = computation.sizes();
  SearchSpace space(computation, target, cold_constants);
  if (!sizes.empty()) {
    SizeValues halves = largest_of(sizes);
    for (auto& [name, value] : halves) value = (value + sizes.at(name).low + 1) / 2;
    space = space.judged_at({largest_of(sizes), halves});
  }
  return {std::make_shared<const SearchSpace>(space), target, space.default_schedule()};
}

Computation computation_of(const QString& kind) {
  if (kind == "product") return operator_task(kProduct);
  if (kind == "convolution") return operator_task("conv2d:c=64,h=28,w=28,k=64,r=3,pad=1");
  return chain_of_text(attention("dot[h, i, j] / 3", kind == "range" ? "1..40" : "19"));
}

size_t row_named(const PredictionTree& tree, const std::string& name) {
  for (size_t row = 0; row < tree.size(); ++row) {
    if (tree.name_of(row) == name) return row;
  }
  throw std::runtime_error("no term is called " + name);
}

/// Empty if the row is as it should be.
std::string fault_of(const PredictionTree& tree, size_t row, const std::vector<double>& values) {
  constexpr size_t kLongestFormula = 900;
  static const QRegularExpression numbered(R"(_\d+\b|\b(term|factor|part) \d)");
  const std::string formula = formula_text(tree, row);
  const std::string equation = tree.name_of(row) + " = " + formula;
  if (numbered.match(QString::fromStdString(tree[row].term.name)).hasMatch() ||
      formula.find("term ") != std::string::npos)
    return "a numbered name: " + equation;
  if (formula.size() > kLongestFormula) return "too long: " + equation;
  if (!tree[row].term.loop.empty() && tree.loop_of(row) == nullptr) return "no loop: " + equation;
  if (tree[row].kind != TermRow::Kind::Formula) return {};
  Bindings children;
  for (const size_t child : tree[row].children) {
    const Formula& symbol = tree[child].term.symbol;
    children[symbol.op() == Op::Size ? size_key(symbol.name()) : symbol.name()] = values[child];
  }
  return are_close(substitute(tree[row].term.formula, children).value(), values[row])
             ? ""
             : "another value: " + equation;
}

}  // namespace

class PredictionTreeTest : public QObject {
  Q_OBJECT

  static void check(const Subject& subject) {
    const PredictionTree tree(subject);
    const TermFigures figures = tree.figures(subject);
    for (size_t row = 0; row < tree.size(); ++row) QCOMPARE(fault_of(tree, row, figures.values), "");
    const size_t root = tree.roots().front();
    QVERIFY(are_close(figures.values[root], subject.predicted_ms()));
    const double sharpness = DescentSettings{}.last_sharpness;
    const double smoothed = std::exp(subject.smoothed_costs(subject.point(), sharpness).front());
    QVERIFY(std::abs(tree.values(subject, sharpness)[root] / smoothed - 1) < 1e-3);

    const std::vector<Quantity> quantities = quantities_of(subject);
    QCOMPARE(tree.quantities().size(), quantities.size());
    for (size_t q = 0; q < quantities.size(); ++q)
      QVERIFY2(are_close(figures.values[tree.quantities()[q]], quantities[q].value),
               quantities[q].name.c_str());
    QCOMPARE(figures.broken.empty(), subject.sketch_space().excess({subject.schedule.knobs}).front() == 0);

    double shares = 0;
    for (const size_t part : tree[tree.quantities().front()].children)
      shares += tree[part].is_time() ? figures.weights[part].value_or(0) : 0;
    QVERIFY(are_close(shares, 1));
  }

 private slots:
  void each_row_is_its_formula_of_its_children_data() {
    QTest::addColumn<bool>("gpu");
    QTest::addColumn<QString>("kind");
    for (const bool gpu : {false, true}) {
      for (const char* kind : {"product", "convolution", "chain", "range"})
        QTest::addRow("%s on a %s", kind, gpu ? "GPU" : "CPU") << gpu << kind;
    }
  }

  void each_row_is_its_formula_of_its_children() {
    QFETCH(const bool, gpu);
    QFETCH(const QString, kind);
    std::mt19937_64 random(3);
    const Computation computation = computation_of(kind);
    QCOMPARE(computation.sizes().empty(), kind != "range");
    Subject subject = subject_with(computation, gpu ? example_gpu() : example_cpu(), kind == "convolution");
    std::string sketches;
    for (size_t sketch = 0; sketch < subject.space->sketch_count(); ++sketch) {
      subject.schedule = {sketch, random_knobs((*subject.space)[sketch].sketch().knobs, random)};
      check(subject);
      QVERIFY2(!QTest::currentTestFailed(), schedule_text(subject.named()).c_str());
      sketches += subject.sketch().name + " ";
    }
    if (kind == "convolution" && !gpu) VERIFY_CONTAINS(QString::fromStdString(sketches), "winograd");
  }

  void terms_have_their_meanings_units_and_loops() {
    Subject subject = subject_with(operator_task(kProduct), example_cpu());
    subject.schedule =
        parse_schedule("vector_n k_panel=6 k_unroll=4 m_cache=2 m_reg=5 m_task=1 n_cache=1 n_reg=1 n_task=1",
                       *subject.space);
    const PredictionTree tree(subject);
    const std::vector<double> values = tree.values(subject);
    const size_t tile = row_named(tree, "bytes of x per k0 step in y.update");
    QCOMPARE(value_text(values[tile], tree[tile].term.unit), "960 B");  // 10 rows of 24 floats.
    QVERIFY(tree.loop_of(tile)->variables.contains("k0"));
    QCOMPARE(formula_text(tree, row_named(tree, "L2 misses of x at k0 in y.update")),
             "share that L2 keeps across n2 × k0 steps in all × bytes of x per k0 step");
    // These two are one formula, with two meanings.
    for (const char* name : {"independent sums in y.update", "unrolled copies in y.start"})
      QCOMPARE(formula_text(tree, row_named(tree, name)), "m_reg × n_reg");
    QVERIFY(tree.loop_of(row_named(tree, "core time in y.update"))->variables.contains("k1"));
    QVERIFY(tree.loop_of(row_named(tree, "prior")) == nullptr);
  }

  void a_sensitivity_is_the_slope_of_the_prediction() {
    const Subject subject = subject_with(operator_task("dense:m=500,n=640,k=960"), example_cpu());
    const PredictionTree tree(subject);
    const TermFigures figures = tree.figures(subject);
    // The clock only scales the prior.
    QVERIFY(are_close(figures.weights[row_named(tree, "cycles per ms")].value(), -1));

    constexpr double kStep = 1e-2;
    const size_t row = row_named(tree, "unrolled_extent in y.update");
    const auto from_end =
        static_cast<size_t>(tree.quantities().end() - std::ranges::find(tree.quantities(), row));
    const auto cost_at = [&](double step) {
      Matrix inputs = subject.sketch_space().model_inputs({subject.schedule.knobs});
      inputs(0, inputs.columns() - from_end) = std::log1p(figures.values[row] * std::exp(step));
      return subject.model().predict(inputs).front();
    };
    const double slope = (cost_at(kStep) - cost_at(-kStep)) / (2 * kStep);
    QVERIFY(std::abs(slope) > 1e-3);
    QVERIFY(std::abs(figures.weights[row].value() / slope - 1) < 0.1);
  }

  void values_have_units_that_suit_them() {
    QCOMPARE(value_text(1.234e6, Unit::Cycles), "1.23 M cycles");
    QCOMPARE(value_text(999'900, Unit::Count), "1.00 M");
    QCOMPARE(value_text(4096, Unit::Count), "4096");
    QCOMPARE(value_text(16 << 20, Unit::Bytes), "16 MiB");
    QCOMPARE(value_text(5.9e-6, Unit::Milliseconds), "5.90 ns");
    QCOMPARE(value_text(1e-30, Unit::Share), "< 0.01%");
    QCOMPARE(value_text(NAN, Unit::Ratio), "-");
  }
};

QTEST_GUILESS_MAIN(PredictionTreeTest)
#include "prediction_tree_test.moc"
