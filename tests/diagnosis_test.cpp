// The answers about one kernel: which layer it is, what limits it, and which code its loops become.

#include <numeric>

#include "engine/backend/cuda/nvrtc.h"
#include "sessions/analysis/advice.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/outline.h"
#include "sessions/analysis/time_split.h"
#include "sessions/tuning/session.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

class DiagnosisTest : public QObject {
  Q_OBJECT

  static constexpr const char* kDense = "dense:m=96,n=256,k=256";

  static Task task_of(const std::string& workload, const Target& target) {
    return load_workload({workload}, target).tasks.front();
  }

  /// The default schedule, with some knobs changed.
  static Subject subject_for(const std::string& workload, const Target& target,
                             const std::map<std::string, int64_t>& changes = {}) {
    const auto space =
        std::make_shared<const SearchSpace>(task_of(workload, target).computation, target, false);
    Subject subject{space, target, space->default_schedule()};
    for (const auto& [name, value] : changes)
      subject.schedule.knobs[subject.knob_named(name).value()] = value;
    return subject;
  }

  static Evidence evidence_of(const Subject& subject, double trial_ms) {
    const DeviceLimits limits{.gflops = subject.target.nominal_gflops()};
    return {.task = task_of(kDense, subject.target),
            .limits = {limits, limits},
            .timing = Timing{trial_ms},
            .best = Timing{trial_ms},
            .is_best = true,
            .total_ms = trial_ms};
  }

  static const OutlineRow* hot_loop(const std::vector<OutlineRow>& rows) {
    for (const OutlineRow& row : rows) {
      if (const OutlineRow* found = row.is_hot ? &row : hot_loop(row.children)) return found;
    }
    return nullptr;
  }

  static SessionHeader header_of(const std::string& workload) {
    return header_for({"unused", Workload{workload}, {"cpu"}}, {});
  }

 private slots:
  void the_parts_of_the_time_add_up_to_the_prior() {
    std::mt19937_64 random(0);
    for (const Target& target : {example_cpu(), example_gpu()}) {
      for (const char* workload : {kDense, "conv2d:c=16,h=14,w=14,k=24,r=3,pad=1", "softmax:m=30,n=100"}) {
        Subject subject = subject_for(workload, target);
        subject.predictor =
            std::make_shared<const SessionModel>(read_session_model({}, {.networks = "none"}));
        for (size_t sketch = 0; sketch < subject.space->sketch_count(); ++sketch) {
          subject.schedule = subject.space->random_schedule(sketch, random).value_or(subject.schedule);
          const TimeSplit split(subject);
          const Matrix cycles = split.cycles({subject.schedule.knobs});
          const double sum_ms =
              std::accumulate(cycles.row(0).begin(), cycles.row(0).end(), 0.0) / target.clock_ghz / 1e6;
          QVERIFY2(std::abs(sum_ms / subject.predicted_ms() - 1) < 1e-4, workload);
          for (size_t part = 0; part < split.names().size(); ++part)
            QVERIFY(split.explain(part).ends_with('.'));
        }
      }
    }
  }

  void a_register_tile_of_one_vector_is_told_to_grow() {
    const Subject subject = subject_for(kDense, example_cpu(), {{"m_reg", 1}, {"n_reg", 1}});
    Evidence evidence = evidence_of(subject, subject.predicted_ms());
    const Advice advice = advise(subject, evidence);
    QVERIFY(advice.is_worth_tuning && !advice.is_at_limit && !advice.launch);
    const Remedy remedy = advice.findings.at(0).remedy.value();
    QVERIFY2(remedy.knob.ends_with("_reg") && remedy.schedule.knobs.at(remedy.knob) > 1, remedy.text.c_str());
    QVERIFY(subject.sketch_space().is_legal(
        parse_schedule(schedule_text(remedy.schedule), *subject.space).knobs));

    evidence.no_faster.push_back(remedy.schedule);
    QVERIFY(advise(subject, evidence).findings.at(0).remedy.value().schedule != remedy.schedule);
  }

  void it_says_when_more_tuning_is_not_worth_the_wait() {
    const Subject subject = subject_for(kDense, example_cpu());
    const double bound_ms = advise(subject, evidence_of(subject, 1)).bound.ms;
    VERIFY_CONTAINS(QString::fromStdString(advise(subject, evidence_of(subject, bound_ms / 0.95)).verdict),
                    "95% of the speed that the device's arithmetic allows, so it is at its limit");
    Evidence evidence = evidence_of(subject, 2 * bound_ms);
    QVERIFY(advise(subject, evidence).is_worth_tuning);
    evidence.total_ms = 1000 * bound_ms;
    VERIFY_CONTAINS(QString::fromStdString(advise(subject, evidence).verdict), "save only 0.1% of the whole");
  }

  void a_kernel_above_its_roof_is_not_told_to_stop() {
    const Subject subject = subject_for(kDense, example_cpu());
    const double bound_ms = advise(subject, evidence_of(subject, 1)).bound.ms;
    Evidence evidence = evidence_of(subject, bound_ms / 2.2);
    for (const double seen : {1.0, 2.2, 2.3}) {
      evidence.limits.seen.gflops = seen * evidence.limits.probed.gflops;
      const Advice advice = advise(subject, evidence);
      QVERIFY(advice.bound.ms <= advice.timing.ms && advice.is_worth_tuning && !advice.is_at_limit);
      VERIFY_CONTAINS(QString::fromStdString(advice.verdict), "the true limit is not known");
    }
  }

  void no_remedy_takes_more_from_a_cause_than_it_has() {
    std::mt19937_64 random(0);
    int remedies = 0;
    for (const Target& target : {example_cpu(), example_gpu()}) {
      Subject subject = subject_for(kDense, target);
      for (int draw = 0; draw < 4; ++draw) {
        subject.schedule = subject.space->random_schedule(subject.schedule.sketch, random).value();
        for (const Finding& finding : advise(subject, evidence_of(subject, 1)).findings) {
          if (!finding.remedy) continue;
          ++remedies;
          QVERIFY2(finding.remedy->relief <= finding.share + 1e-6, finding.remedy->text.c_str());
        }
      }
    }
    QVERIFY(remedies > 4);
  }

  void the_advice_gives_each_figure_of_a_launch_once() {
    const Subject subject = subject_for("dense:m=512,n=512,k=256", example_gpu());
    const Advice advice = advise(subject, evidence_of(subject, 1));
    QString text = QString::fromStdString(advice_text(advice));
    const TimeSplit split(subject);
    for (size_t part = 0; part < split.names().size(); ++part) text += split.explain(part).c_str();
    for (const char* figure : {R"(\d%, limited by)", R"(\d sectors)"})
      QCOMPARE(text.count(QRegularExpression(figure)), 1);
  }

  void a_gpu_launch_covers_the_output() {
    const Subject subject = subject_for("dense:m=512,n=512,k=256", example_gpu());
    const GpuLaunch launch = gpu_launch_of(subject).value();
    QCOMPARE(launch.grid.count() * launch.block.count() * launch.tile.count(),
             subject.named().knobs.at("k_slices") * 512 * 512);
    QVERIFY(launch.occupancy > 0 && launch.occupancy <= 1 && !launch.limiter.empty() &&
            launch.bank_passes >= 1);
    QCOMPARE(launch.waves,
             static_cast<double>(launch.grid.count()) / (launch.multiprocessors * launch.resident_blocks));
    for (const GpuLaunch::Resource& resource : launch.resources)
      QVERIFY(resource.used > 0 && resource.used <= resource.limit);
  }

  void the_hot_loop_has_the_multiply_adds_of_each_listing() {
    const std::vector<std::tuple<Target, size_t, QString>> listings{{example_cpu(), 0, "fmul"},
                                                                    {example_cpu(), 1, "vfmadd"},
                                                                    {example_gpu(), 0, " * "},
                                                                    {example_gpu(), 1, "fma.rn"}};
    for (const auto& [target, listing, mark] : listings) {
      if (mark == "fma.rn" && !why_cuda_cannot_compile(80).empty()) continue;
      const Subject subject = subject_for(kDense, target);
      const std::vector<OutlineRow> outline = outline_of(subject, false);
      const Code code = code_of(subject.nest(), target, listing);
      const QStringList lines = QString::fromStdString(code.text).split('\n');
      QStringList inside;
      for (const int line : lines_of(*hot_loop(outline), code)) inside << lines.at(line);
      QVERIFY2(!inside.filter(mark).empty() && inside.size() < lines.size(), qPrintable(mark));
      if (mark.contains("fma") && listing == 1)
        QCOMPARE(inside.filter(mark).size(), lines.filter(mark).size());
      QVERIFY(lines.filter(QRegularExpression("^ *#line|[.]loc[ \t]|!dbg")).empty());
    }
  }

  void a_kernel_is_found_by_the_names_of_its_model() {
    const SessionHeader header = header_of(model_folder("resnet50_torchscript") / "model.onnx");
    const KernelCall& stem = header.calls.front();
    QCOMPARE(call_name(header, stem), "/0/Conv");
    QCOMPARE(header.calls.at(2).module, "4.0.conv1");
    QVERIFY(call_matches(header, stem, "RELU 0/conv") && !call_matches(header, stem, "0/conv maxpool"));
    QCOMPARE(parse_header(to_line(header)).calls.front().nodes, stem.nodes);
  }

  void a_task_has_a_label_that_people_read() {
    const SessionHeader header = header_of("resnet18");
    QVERIFY(std::ranges::count(header.tasks, "Conv 3x3, 64 to 64, 56x56 + ReLU", &Task::label) == 1);
    QCOMPARE(parse_header(to_line(header)).tasks.front().label, header.tasks.front().label);
  }

  void repeated_blocks_are_found() {
    std::vector<KernelCall> calls;
    for (const size_t task : {0, 1, 2, 3, 1, 2, 3, 1, 2, 3, 4}) calls.push_back({task, {}});
    const std::vector<RepeatedBlock> blocks = repeated_blocks(calls);
    QCOMPARE(blocks.size(), 1);
    QCOMPARE(std::tuple(blocks[0].first, blocks[0].length, blocks[0].times), std::tuple(1UL, 3UL, 3UL));
  }
};

QTEST_GUILESS_MAIN(DiagnosisTest)
#include "diagnosis_test.moc"
