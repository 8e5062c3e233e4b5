#include <fmt/format.h>

#include <cmath>

#include "engine/cost/cost_model.h"
#include "engine/features/features.h"
#include "engine/loops/nest.h"
#include "engine/loops/print.h"
#include "engine/search/space.h"
#include "tests/support/nest_walker.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// Compares a schedule's exact formulas with a walk of its concrete nest. Returns the first difference.
std::string first_difference(const SketchSpace& space, const KnobValues& knobs, const Target& target,
                             bool windowless) {
  std::map<std::string, WalkedStore> walked = walk(space.concrete_nest(knobs));
  std::string difference;
  for (const StatementProfile& statement : space.profile().statements) {
    WalkedStore& store = walked[statement.label];
    const auto expect = [&](const std::string& what, const Formula& formula, auto count, bool exact = true) {
      const double gap =
          Tape(space.sketch().knob_names(), {&formula, 1}).forward(as_matrix({knobs}, knobs.size()))(0, 0) -
          static_cast<double>(count);
      if (difference.empty() && (exact ? !(std::abs(gap) < 1e-6) : !(gap > -1e-6))) {
        difference =
            fmt::format("{} {}: walked {}, and the formula is off by {}", statement.label, what, count, gap);
      }
    };
    expect("executions", statement.executions, store.executions);
    if (target.kind == DeviceKind::Cuda && !statement.reduces) continue;
    expect("instructions", statement.instructions, store.instructions);
    expect("steps", statement.steps, store.steps, statement.reduces);
    std::map<std::string, Formula> distinct_bytes;
    for (const AccessProfile& access : statement.accesses)
      distinct_bytes[access.buffer] += access.distinct_bytes;
    for (const AccessProfile& access : statement.accesses) {
      if (access.scope == Scope::Register || store.executions == 0) continue;
      const bool global = access.scope != Scope::Local && access.scope != Scope::Shared;
      expect(access.buffer + " distinct bytes", distinct_bytes.at(access.buffer),
             store.elements[access.buffer].size() * sizeof(float), windowless && global);
      if (windowless && statement.reduces) {
        expect(access.buffer + " loads", access.instructions * access.width,
               store.shared_accesses[access.buffer].size());
      }
    }
  }
  return difference;
}

}  // namespace

class FeaturesTest : public QObject {
  Q_OBJECT

 private slots:
  void there_are_at_least_82_with_distinct_names() {
    std::set<std::string> names;
    for (const FeatureInfo& feature : feature_list()) names.insert(feature.name);
    QCOMPARE(names.size(), feature_list().size());
    QVERIFY(names.size() >= 82);
  }

  void formulas_match_a_walk_of_the_concrete_nest_data() {
    QTest::addColumn<QString>("kind");
    for (const std::string& kind : computation_kinds()) QTest::newRow(kind.c_str()) << kind.c_str();
  }

  void formulas_match_a_walk_of_the_concrete_nest() {
    QFETCH(const QString, kind);
    const bool is_large = kind == "long_rows" || kind == "large_result";
    for (uint64_t seed = 0; seed < (is_large ? 1 : 10); ++seed) {
      std::mt19937_64 random(seed);
      const Target target = seed % 3 == 2 ? example_gpu() : example_cpu();
      const SearchSpace spaces(awkward_computation(kind.toStdString(), random), target, false);
      for (size_t sketch = 0; sketch < spaces.sketch_count(); ++sketch) {
        const std::vector<std::string> names = spaces[sketch].sketch().knob_names();
        verify(spaces[sketch].nest(), {names.begin(), names.end()});
        const KnobValues knobs = spaces.random_schedule(sketch, random).value().knobs;
        const std::string difference =
            first_difference(spaces[sketch], knobs, target, kind == "dense" || kind == "matmul");
        QVERIFY2(difference.empty(), fmt::format("seed {}: {}\n{}", seed, difference,
                                                 to_string(spaces[sketch].concrete_nest(knobs)))
                                         .c_str());
        const Matrix row = spaces[sketch].model_inputs({knobs});
        QVERIFY(std::isfinite(row(0, 0)));
        QVERIFY(std::ranges::all_of(row.row(0).subspan(1),
                                    [](double value) { return std::isfinite(value) && value > -1e-9; }));
      }
    }
  }

  void a_known_tile_has_the_expected_figures() {
    const SearchSpace spaces(operator_task("dense:m=197,n=128,k=4096"), example_cpu(), false);
    const auto feature = [&](const std::string& name, int64_t panel) {
      const Schedule schedule = spaces
                                    .find("vector_n", {{"m_reg", 6},
                                                       {"m_cache", 33},
                                                       {"m_task", 1},
                                                       {"n_reg", 4},
                                                       {"n_cache", 1},
                                                       {"n_task", 1},
                                                       {"k_unroll", 1},
                                                       {"k_panel", panel}})
                                    .value();
      const auto& statements = spaces[0].profile().statements;
      const auto update =
          std::ranges::find(statements, "y.update", &StatementProfile::label) - statements.begin();
      const auto position =
          std::ranges::find(feature_list(), name, &FeatureInfo::name) - feature_list().begin();
      return std::expm1(spaces[0].model_inputs({schedule.knobs})(
          0, static_cast<size_t>(kFirstFeatureColumn + update * std::ssize(feature_list()) + position)));
    };
    QCOMPARE(feature("float_multiply_adds", 64), 197.0 * 128 * 4096);
    QCOMPARE(feature("registers", 64), 24.0 + 4 + 1);
    QCOMPARE(feature("tile_use", 64), 197.0 / 198);
    QCOMPARE(feature("parallel_extent", 64), 2.0);
    QCOMPARE(feature("parallel_balance", 64), 0.5);
    QCOMPARE(feature("load2_reuse_count", 64), 197.0);
    // A panel of weights that fits the first cache is fetched once; one that does not, for every row of
    // tiles.
    QVERIFY(feature("load2_l1_traffic", 16) < 1.1 * 128 * 4096 * 4);
    QVERIFY(feature("load2_l1_traffic", 4096) > 32.0 * 128 * 4096 * 4);
  }
};

QTEST_APPLESS_MAIN(FeaturesTest)
#include "features_test.moc"
