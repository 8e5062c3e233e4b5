// Sampling a kernel, and leading the samples back to its instructions and loops.

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <QJsonArray>
#include <QRegularExpression>

#include "engine/measure/event_counters.h"
#include "engine/target/host_cpu.h"
#include "sessions/analysis/time_shares.h"
#include "sessions/log/log.h"
#include "sessions/tuning/kernel_profile.h"
#include "tests/support/chain_cases.h"
#include "tests/support/programs.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// The first sketch whose name has `part`, at its preferred sizes.
Subject subject_for(const Computation& computation, const Target& target, const std::string& part) {
  std::vector<Sketch> sketches = generate_sketches(computation, target);
  const auto found = std::ranges::find_if(
      sketches, [&](const Sketch& sketch) { return sketch.name.find(part) != std::string::npos; });
  ensure(found != sketches.end(), "there is no sketch with " + part);
  const auto space = std::make_shared<const SearchSpace>(computation, std::vector{*found}, target, false);
  return {space, target, space->default_schedule()};
}

/// Gives one store so many square roots that all else is small beside them. Its value stays the same, and the
/// cost model knows nothing of them.
LoopNest with_planted_cost(LoopNest nest, const std::string& label) {
  constexpr int kRoots = 64;
  for (Region& region : nest.compute) {
    for_each<Store>(region.body, [&](Store& store) {
      if (store.label != label) return;
      Value cost = abs(store.value);
      for (int root = 0; root < kRoots; ++root) cost = sqrt(cost);
      store.value = store.value + Value(0) * cost;
    });
  }
  return nest;
}

/// From a region down to the row of a store.
std::vector<const OutlineRow*> way_to(const std::vector<OutlineRow>& rows, const std::string& label) {
  for (const OutlineRow& row : rows) {
    std::vector<const OutlineRow*> way = way_to(row.children, label);
    if (way.empty() && !(row.children.empty() && row.labels.contains(label))) continue;
    way.insert(way.begin(), &row);
    return way;
  }
  return {};
}

const OutlineRow* innermost_real_loop(const std::vector<const OutlineRow*>& way) {
  const OutlineRow* innermost = nullptr;
  for (const OutlineRow* row : way) innermost = row->kind && !is_in_registers(*row->kind) ? row : innermost;
  return innermost;
}

Code assembly_of(const LoopNest& nest, const Target& target) {
  return code_of(nest, target, backend_of(target).listings.size() - 1);
}

double sum_of(const QJsonArray& rows, const char* field) {
  double sum = 0;
  for (const auto& entry : rows) {
    const QJsonObject row = entry.toObject();
    sum += row["depth"] == 0 ? row[field].toDouble() : 0;
  }
  return sum;
}

}  // namespace

class ProfileTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  const QString session_ = scratch_.filePath("dense");
  // A second thread could spend any share of its time waiting for a core.
  const Target host_ = probe_host_cpu(1);
  Runner runner_{host_, [] { return false; }};

 private slots:
  void initTestCase() {
    const Outcome tuned = runnel_with({"tune", "dense:m=192,n=256,k=512", "--target", "cpu", "--session",
                                       session_, "--trials", "3", "--cost-model", "analytic"});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
  }

  void the_hottest_loop_has_the_planted_cost_data() {
    QTest::addColumn<QString>("workload");
    QTest::addColumn<QString>("sketch");
    QTest::addColumn<QString>("label");
    const QString convolution = "conv2d:c=32,h=16,w=16,k=32,r=3,pad=1";
    QTest::newRow("a product's result") << "dense:m=96,n=128,k=32" << "" << "y.write";
    QTest::newRow("a softmax's maxima") << "softmax:m=64,n=512" << "" << "peak.update";
    QTest::newRow("Winograd's padded input") << convolution << "winograd" << "padded.write";
    QTest::newRow("Winograd's result") << convolution << "winograd" << "y.write";
    QTest::newRow("attention's sums of powers") << "" << "fused" << "total.update";
  }

  void the_hottest_loop_has_the_planted_cost() {
    QFETCH(QString, workload);
    QFETCH(QString, sketch);
    QFETCH(QString, label);
    const Computation computation = workload.isEmpty()
                                        ? chain_of_text(attention("dot[h, i, j] / 4", "96", "128", 32))
                                        : operator_task(workload.toStdString());
    const Subject subject = subject_for(computation, host_, sketch.toStdString());
    const LoopNest nest = with_planted_cost(subject.nest(), label.toStdString());
    std::vector<OutlineRow> outline = outline_of(subject, false);
    const std::vector<const OutlineRow*> way = way_to(outline, label.toStdString());
    QVERIFY(!way.empty());
    const OutlineRow* planted = innermost_real_loop(way);
    QVERIFY(way.back()->estimated_share < 0.5);

    RunnerTask test{make_test_case(computation, false)};
    const SampledProfile profile = profile_kernel(runner_, test, nest, compile(nest, host_), host_);
    add_samples(outline, profile);
    QVERIFY(planted->is_hot);
    QVERIFY2(way.back()->measured_share > 0.5, qPrintable(QString::number(*way.back()->measured_share)));

    const Code assembly = assembly_of(nest, host_);
    const LineShares lines = line_shares(profile, assembly);
    QVERIFY(lines.is_by_instruction);
    double in_loop = 0;
    for (const int line : lines_of(*planted, assembly)) in_loop += lines.shares[static_cast<size_t>(line)];
    QVERIFY(in_loop > 0.5);
  }

  void a_listing_is_the_code_that_runs_on_every_instruction_set() {
    std::mt19937_64 random(1);
    const auto check = [&](const Computation& computation, const Target& target) {
      const SearchSpace space(computation, target, false);
      const LoopNest nest = space.concrete_nest(space.default_schedule());
      const Code assembly = assembly_of(nest, target);
      std::set<int> found;
      for (const auto& [offset, line] :
           backend_of(target).locate_instructions(compile(nest, target), assembly, target))
        found.insert(line);
      QCOMPARE(std::ssize(found), QString(assembly.text.c_str()).count(QRegularExpression("\n\t[a-z{]")));
    };
    Target target = example_cpu();
    for (const InstructionSet& isa : instruction_sets()) {
      target.cpu.isa = isa.name;
      check(operator_task("conv2d:c=5,h=9,w=11,k=19,r=3,pad=1"), target);
      check(operator_task("softmax:m=7,n=45"), target);
    }
    for (const MatrixInstruction& row : matrix_instructions()) {
      if (row.extension.empty() || row.w == DataType::Uint8) continue;
      target.cpu.isa = row.isa;
      target.cpu.extensions = {row.extension};
      check(awkward_products({row.x, row.w}, random).front(), target);
    }
  }

  void the_listing_of_other_code_is_refused() {
    const Subject subject = subject_for(operator_task("dense:m=8,n=32,k=16"), host_, "");
    RunnerTask test{make_test_case(subject.space->computation(), false)};
    const KernelImage other = compile(with_planted_cost(subject.nest(), "y.write"), host_);
    QVERIFY_THROWS_EXCEPTION(ProfileFailure, profile_kernel(runner_, test, subject.nest(), other, host_));
  }

  // Few machines that run tests have hardware counters, and page faults take the same way.
  void counters_count_only_inside_the_work() {
    EventCounters counters({{"none", PERF_TYPE_SOFTWARE, UINT32_MAX},
                            {"nanoseconds", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
                            {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}},
                           {gettid()});
    if (!counters.is_granted()) QSKIP(counters.counts(1).why_none.c_str());
    constexpr int kPages = 200;
    const auto touch_pages = [] {
      for (int page = 0; page < kPages; ++page) {
        void* fresh = mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *static_cast<volatile char*>(fresh) = 1;
        munmap(fresh, 1);
      }
    };
    counters.count(touch_pages);
    touch_pages();
    counters.count(touch_pages);
    const EventCounts counts = counters.counts(2);
    QCOMPARE(counts.by_name.size(), 2);
    QVERIFY(counts.by_name.at("faults") >= kPages && counts.by_name.at("faults") < 1.4 * kPages);
  }

  void counters_are_worded_or_their_lack_is() {
    QCOMPARE(counters_text({{{"cycles", 2e6}, {"instructions", 5e6}, {"cache_misses", 1200}}}).c_str(),
             "In one run: 2.00 M cycles, 5.00 M instructions (2.50 a cycle), 1200 cache misses");
    const EventCounts none = EventCounters({{"none", PERF_TYPE_SOFTWARE, UINT32_MAX}}, {gettid()}).counts(1);
    VERIFY_CONTAINS(counters_text(none).c_str(), "No hardware counters: the system ");
  }

  void the_command_samples_and_the_log_keeps_it() {
    VERIFY_CONTAINS(runnel_with({"profile", session_, "--stored"}).output, "has no profile of it");
    const Outcome sampled = runnel_with({"profile", session_, "--trial", "1", "--json"});
    QVERIFY2(sampled.status == 0, qPrintable(sampled.errors));
    const QJsonValue task = sampled.json()["tasks"].toArray().first();
    QCOMPARE(task["trial"].toInt(), 1);
    for (const char* field : {"measured_share", "estimated_share"})
      QVERIFY(std::abs(sum_of(task["loops"].toArray(), field) - 1) < 1e-9);
    QVERIFY(task["instructions"].toArray().size() > 1);
    QVERIFY(task["counters"].toObject().isEmpty() == task["why_no_counters"].isString());
    QCOMPARE(read_session(session_.toStdString()).trials().size(), 3);
    QCOMPARE(runnel_with({"profile", session_, "--trial", "1", "--stored", "--json"}).json(), sampled.json());
    VERIFY_CONTAINS(runnel_with({"profile", session_}).output, "<- hottest");
    for (const QStringList& wrong : {QStringList{"--trial", "4"}, {"--trial", "0"}, {"--task", "none"}})
      QCOMPARE(runnel_with(QStringList{"profile", session_} + wrong).status, 2);
  }

  void a_profile_of_other_code_keeps_its_loops() {
    SessionState state = read_session(session_.toStdString());
    const Subject subject = subject_of(state, state.trial_numbered(1), nullptr);
    const Record stored = parse_record(R"({"kind": "profile", "task": ")" + state.tasks()[0].name + R"(",
      "elapsed_s": 9, "trial": 1, "threads": 2, "runs": 5, "outside": 10, "listing": "0", "by_line": [[20, 30]],
      "statements": [{"number": 9999, "region": "y", "store": "y.update", "is_store": true, "samples": 30}]})")
                              .value();
    state.apply(stored);
    const std::shared_ptr<const SampledProfile> profile = profile_of(state, 0, subject);
    std::vector<OutlineRow> outline = outline_of(subject, false);
    add_samples(outline, *profile);
    for (const OutlineRow* row : way_to(outline, "y.update")) QCOMPARE(row->measured_share, 0.75);
    QCOMPARE(row_outside(outline, profile.get()).measured_share, 0.25);
    QVERIFY(line_shares(*profile, assembly_of(subject.nest(), subject.target)).shares.empty());

    SampledProfile damaged = *profile;
    QVERIFY(sampling_text(damaged).starts_with("40 samples of 2 threads"));
    damaged.lost_share = 0.5;
    QVERIFY(sampling_text(damaged).starts_with("Disturbed"));
    damaged.trial = 99;
    VERIFY_CONTAINS(refusal_of([&] { state.apply(damaged); }), "names trial 99");
    damaged.outside = -30;
    VERIFY_CONTAINS(refusal_of([&] { parse_record(to_line(damaged)); }), "no samples");
  }

  void a_session_that_runs_nothing_has_only_estimates() {
    const QString session = scratch_.filePath("predicted");
    runnel_with({"tune", "softmax:m=8,n=64", "--target", "cpu", "--predict-only", "--session", session,
                 "--trials", "1"});
    const QJsonValue task = runnel_with({"profile", session, "--json"}).json()["tasks"].toArray().first();
    QCOMPARE(task["sampled"], false);
    VERIFY_CONTAINS(task["why_not_sampled"].toString(), "runs nothing");
    QVERIFY(task["loops"][0]["measured_share"].isNull() &&
            task["loops"][0]["estimated_share"].toDouble() > 0);
  }
};

QTEST_GUILESS_MAIN(ProfileTest)
#include "profile_test.moc"
