// What a user asks of a session beside its search: schedules to time, pins, and where the budget goes.

#include <QJsonArray>

#include "sessions/analysis/knob_curves.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/session.h"
#include "sessions/tuning/transfer.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=67,n=90,k=128";

Subject default_of(const Computation& computation, const Target& target) {
  const auto space = std::make_shared<const SearchSpace>(computation, target, false);
  return {space, target, space->default_schedule()};
}

NamedSchedule smallest_tiles(const SessionState& state, size_t task) {
  Subject subject = default_of(state.tasks()[task].computation, state.header().target);
  std::ranges::fill(subject.schedule.knobs, 1);
  return subject.named();
}

}  // namespace

class RequestsTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  Session open(const char* name, const std::string& workload) const {
    return Session({path_in(scratch_, name), Workload{workload}, {"cpu"}});
  }

 private slots:
  void a_prompt_request_breaks_into_a_round_which_then_goes_on_whole() {
    Session session = open("prompt", kDense);
    const SessionState& state = session.state();
    Control control;
    const TuneSettings settings{.trials = 24, .search = "random", .cost_model = "analytic", .refine = false};
    session.tune(settings, control, [&](const Record& record) {
      const auto* trial = std::get_if<Trial>(&record);
      if (trial == nullptr || trial->id != 6) return;
      control.send({.task = trial->task, .schedules = {smallest_tiles(state, 0)}, .is_sweep = true});
      control.send({trial->task, {{"no_such_sketch", {}}}});
      control.send({trial->task, {smallest_tiles(state, 0)}});
    });
    std::vector<int> manual;
    std::set<std::pair<std::string, std::map<std::string, int64_t>>> searched;
    for (const Trial& trial : state.trials()) {
      QCOMPARE(trial.result.status, TrialStatus::Ok);
      if (trial.origin == kManualOrigin) manual.push_back(trial.id);
      if (trial.origin != kManualOrigin) QVERIFY(searched.emplace(trial.sketch, trial.knobs).second);
    }
    QCOMPARE(manual.at(0), 7);
    QCOMPARE(manual.at(1), state.progress(0).rounds.at(0).trials + 1);
    VERIFY_CONTAINS(QString::fromStdString(state.notices().at(0).text), "no_such_sketch");
  }

  void a_pinned_or_left_out_task_is_not_tuned_and_an_export_takes_the_pin() {
    Session session = open("model", model_folder("dcgan_dynamo") / "model.onnx");
    const SessionState& state = session.state();
    Control control;
    const auto ask = [&](const ManualRequest& request) { session.tune(serving({}, {request}), control); };
    const std::string first = state.tasks()[1].name, second = state.tasks()[2].name;
    ask({first, {smallest_tiles(state, 1)}});
    const Trial slow = state.trials().back();
    ask({.task = first, .pins = slow.id});
    ask({.task = second, .leaves_out = true});
    VERIFY_CONTAINS(refusal_of([&] { ask({.task = second, .pins = slow.id}); }), "cannot be pinned");
    VERIFY_CONTAINS(refusal_of([&] { ask({.task = first, .rounds = 1}); }), "pinned");
    session.tune({.cost_model = "analytic", .task_trials = 4}, control);
    ask({first, {default_of(state.tasks()[1].computation, state.header().target).named()}});

    const SessionState stored = read_session(path_in(scratch_, "model"));
    QCOMPARE(stored.damaged_lines(), 0);
    QCOMPARE(stored.progress(0).trials.size(), 4);
    QCOMPARE(stored.progress(1).trials.size(), 3);
    QCOMPARE(stored.progress(2).trials.size(), 1);
    QCOMPARE(stored.best_trial(1)->id, slow.id);
    QCOMPARE(stored.progress(1).best_ms, slow.figure_ms());
    const SearchSpace space = space_of(stored.tasks()[1], stored.header().target);
    QVERIFY(space.named_knobs(winners_for(stored, stored.tasks()[1], space).schedules.at(slow.id)) ==
            slow.knobs);

    ask({.task = second, .rounds = 1});
    QVERIFY(state.progress(2).trials.size() > 1 && state.progress(2).is_left_out);
    ask({.task = first, .pins = 0});
    QVERIFY(state.best_trial(1)->id != slow.id);
  }

  void a_log_keeps_the_settings_but_no_command() {
    const TuneSettings settings{.seconds = 0.5,
                                .seed = 7,
                                .search = "grid",
                                .refine = false,
                                .from = {"other"},
                                .without = {"prior"},
                                .workers = {"ssh host"}};
    SessionState state;
    QVERIFY(!last_settings(state));
    const std::string line = to_line(run_start(settings, 0));
    QVERIFY(line.find("ssh") == std::string::npos);
    state.apply(parse_record(line).value());
    TuneSettings expected = settings;
    expected.workers.clear();
    expected.from = {std::filesystem::absolute("other")};
    QCOMPARE(command_line({}, last_settings(state).value()), command_line({}, expected));

    state.apply(parse_record(R"({"kind":"run","elapsed_s":0,"settings":{"worker":["rm"]}})").value());
    QVERIFY(last_settings(state)->workers.empty());
    state.apply(parse_record(R"({"kind":"run","elapsed_s":0,"settings":{"time":"long"}})").value());
    QVERIFY(!last_settings(state));
  }

  void a_curve_agrees_with_its_schedules_and_a_descent_never_ends_worse() {
    for (const Target& target : {example_cpu(), example_gpu()}) {
      Subject subject = default_of(operator_task(kDense), target);
      std::mt19937_64 random(1);
      for (size_t turn = 0; turn < 6; ++turn) {
        subject.schedule =
            subject.space->random_schedule(turn % subject.space->sketch_count(), random).value();
        const std::string locked = subject.knobs().back().name;
        const std::vector<KnobCurve> curves = knob_curves(subject, {locked});
        for (size_t k = 0; k + 1 < curves.size(); ++k) {
          QCOMPARE(std::ranges::count(curves[k].stops, subject.schedule.knobs, &KnobCurve::Stop::knobs), 1);
          Subject there = subject;
          there.schedule.knobs = curves[k].stops.back().knobs;
          QVERIFY(knobs_in_range(there.knobs(), there.schedule.knobs));
          QCOMPARE(there.schedule.knobs.back(), subject.schedule.knobs.back());
          QVERIFY(std::abs(there.predicted_ms() / curves[k].stops.back().predicted_ms - 1) < 1e-4);
        }
        Subject end = subject;
        end.schedule.knobs = descend_from(subject, {locked}).end;
        QVERIFY(end.sketch_space().is_legal(end.schedule.knobs));
        QCOMPARE(end.schedule.knobs.back(), subject.schedule.knobs.back());
        QVERIFY(end.predicted_ms() <= subject.predicted_ms());
      }
    }
  }

  void the_gradient_leads_away_from_a_tile_of_one_row() {
    Subject subject = default_of(operator_task(kDense), example_cpu());
    const size_t rows = subject.knob_named("m_reg").value();
    subject.schedule.knobs = with_knob(subject, rows, 1).value();
    QVERIFY(knob_curves(subject)[rows].slope < -0.05);
  }

  void the_command_line_tries_and_steers() {
    const QString folder = scratch_.filePath("commands");
    QCOMPARE(runnel_with({"tune", kDense, "--target", "cpu", "--session", folder, "--trials", "1"}).status,
             0);
    const auto tried = [&](const QStringList& flags) {
      return runnel_with(QStringList{"try", folder, "--json"} << flags).json().value("trials").toArray();
    };
    const QJsonValue small = tried({"--schedule", "m_reg=1, n_reg = 1"}).at(0);
    QCOMPARE(small["knobs"]["m_reg"].toInt(), 1);
    QVERIFY(small["latency_ms"].toDouble() > 0);
    const QJsonValue descended =
        tried({"--schedule", "m_reg=1 n_reg=1", "--descend", "--lock", "n_reg"}).at(0);
    QVERIFY(descended["knobs"]["m_reg"].toInt() > 1 && descended["knobs"]["n_reg"].toInt() == 1);
    QVERIFY(tried({"--sweep", "m_reg"}).size() > 2);
    VERIFY_CONTAINS(runnel_with({"try", folder, "--schedule", "m_reg=1000"}).errors, "m_reg is 1000");
    VERIFY_CONTAINS(runnel_with({"try", folder, "--lock", "q"}).errors, "no knob 'q'");

    const QJsonValue pinned =
        runnel_with({"steer", folder, "--pin", QString::number(small["id"].toInt()), "--json"})
            .json()
            .value("tasks")[0];
    QVERIFY(pinned["pinned"].toBool() && pinned["knobs"] == small["knobs"]);
    QCOMPARE(runnel_with({"steer", folder, "--pin", "9999"}).status, 2);
    QCOMPARE(runnel_with({"steer", folder}).status, 2);
  }
};

QTEST_GUILESS_MAIN(RequestsTest)
#include "requests_test.moc"
