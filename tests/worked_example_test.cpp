// Makes each listing of docs/worked-example.md anew.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QRegularExpression>

#include "engine/loops/print.h"
#include "engine/search/descent.h"
#include "engine/support/files.h"
#include "sessions/analysis/inspection.h"
#include "sessions/analysis/prediction_tree.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kPage = RUNNEL_TEST_DIR "/../docs/worked-example.md";

std::string formula_listing(const Subject& subject, const std::set<std::string>& names) {
  std::string text;
  for (const Quantity& quantity : quantities_of(subject)) {
    if (quantity.group == "y.update" && names.contains(quantity.name))
      text += fmt::format("{} = {}\n", quantity.name, to_string(quantity.formula));
  }
  return text;
}

std::string descent_listing(const Subject& subject, const std::vector<DescentStep>& steps) {
  std::string text =
      fmt::format("step {:>9}  predicted us  penalty\n", fmt::join(subject.sketch().knob_names(), ""));
  for (const size_t step : {0, 1, 2, 4, 8, 12, 16, 20}) {
    const DescentStep& state = steps.at(step);
    text += fmt::format("{:>4} {:>9.1f}  {:>12.1f}  {:>7.2f}\n", step, fmt::join(state.knobs.row(0), ""),
                        1e3 * std::exp(state.cost[0]), state.penalty[0]);
  }
  return text;
}

/// The lines that enclose the statement which accumulates.
std::string way_to_update(const std::string& nest) {
  const QStringList lines = QString::fromStdString(nest).section("\n\n", 1, 1).split('\n');
  QString kept;
  qsizetype depth = INT_MAX;
  for (qsizetype at = lines.indexOf(QRegularExpression(R"(.*\+=.*)")); at >= 0; --at) {
    const qsizetype indent = lines[at].size() - lines[at].trimmed().size();
    if (indent < depth) kept.prepend(lines[at] + "\n");
    depth = std::min(depth, indent);
  }
  return kept.toStdString();
}

/// The start of the loop with the most multiply-adds.
std::string hottest_loop(const std::string& assembly) {
  QString hottest;
  const QRegularExpression loop(R"((\.LBB\w+):\n(\t.*\n)*?\tj\w+\t\1\n)");
  for (const QRegularExpressionMatch& match : loop.globalMatch(QString::fromStdString(assembly))) {
    if (match.captured().count("vfmadd") > hottest.count("vfmadd")) hottest = match.captured();
  }
  return hottest.section('\n', 0, 10).replace('\t', "  ").toStdString() + "\n  ...\n";
}

std::map<std::string, std::string> listings() {
  Target target = example_cpu();
  target.cpu.isa = "avx2";
  const auto space =
      std::make_shared<const SearchSpace>(operator_task("dense:m=50,n=64,k=96"), target, false);
  Subject subject{space, target, {0, KnobValues((*space)[0].sketch().knobs.size(), 1)}};
  std::map<std::string, std::string> made{
      {"expression", to_string(space->computation())},
      {"symbolic", way_to_update(to_string(subject.sketch_space().nest()))},
      {"features", formula_listing(subject, {"accumulators", "registers", "parallel_extent"})}};
  for (const Knob& knob : subject.knobs())
    made["knobs"] += fmt::format("{:<10} {}\n", knob.name, knob.meaning);

  CostModel prior(CostModelKind::Analytic, 0);
  const std::vector<DescentStep> steps = descend(subject.sketch_space(), prior, subject.point());
  made["descent"] = descent_listing(subject, steps);
  std::map<double, KnobValues> legal;
  const auto rank = [&](const KnobValues& whole) {
    if (subject.sketch_space().is_legal(whole))
      legal.emplace(prior.predict(subject.sketch_space().model_inputs({whole})).front(), whole);
  };
  for (const DescentStep& step : steps)
    rank(round_knobs(subject.knobs(), step.knobs.row(0), Snap::EvenSplits));
  while (subject.schedule.knobs != legal.begin()->second) {
    const auto [cost, knobs] = *legal.begin();
    subject.schedule.knobs = knobs;
    made["rounded"] += fmt::format("{:.2f} us  {}\n", 1e3 * std::exp(cost), schedule_text(subject.named()));
    std::ranges::for_each(neighbours_of(subject.knobs(), knobs), rank);
  }
  subject.predictor = std::make_shared<const SessionModel>(SessionModel{std::move(prior)});
  const PredictionTree tree(subject);
  made["terms"] = tree_text(tree, tree.figures(subject));
  made["concrete"] = to_string(subject.nest());
  made["code"] = hottest_loop(source_of(subject.nest(), target, 1));
  return made;
}

}  // namespace

class WorkedExampleTest : public QObject {
  Q_OBJECT

 private slots:
  void the_listings_are_current() {
    const std::string stored = read_file(kPage);
    std::string page = stored;
    for (const auto& [name, listing] : listings()) {
      const std::string opening = "<!-- " + name + " -->\n```text\n";
      QVERIFY2(!listing.empty() && page.find(opening) != std::string::npos, name.c_str());
      const size_t start = page.find(opening) + opening.size();
      page.replace(start, page.find("```", start) - start, listing);
    }
    if (qEnvironmentVariableIsSet("RUNNEL_RENEW_GOLDENS")) return write_file(kPage, page);
    QVERIFY2(page == stored,
             "run this suite with RUNNEL_RENEW_GOLDENS=1, and see that the page's text still fits");
  }
};

QTEST_GUILESS_MAIN(WorkedExampleTest)
#include "worked_example_test.moc"
