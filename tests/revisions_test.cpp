#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/loops/print.h"
#include "engine/target/host_cpu.h"
#include "sessions/exports/apply.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/session.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
using Json = nlohmann::json;

/// Each test makes a change that a later release might make, and then opens what today's rules stored.
class RevisionsTest : public QObject {
  Q_OBJECT

  const Target cpu_ = probe_host_cpu(1);
  const Task task_ = load_workload({"dense:m=48,n=64,k=96"}, cpu_).tasks.front();
  const SearchSpace today_{task_.computation, cpu_, false};
  const Schedule schedule_{0,
                           neighbours_of(today_[0].sketch().knobs, today_.default_schedule().knobs).front()};
  const Trial trial_{1,
                     task_.name,
                     today_[0].sketch().name,
                     today_.named_knobs(schedule_),
                     "random",
                     1,
                     1,
                     {.samples_ms = {1, 1}},
                     {},
                     today_[0].sketch().revision()};
  std::unique_ptr<QTemporaryDir> scratch_;

  SearchSpace space_after(const RuleChange& change, const std::function<void(Sketch&)>& edit,
                          const Computation& computation) const {
    Sketch sketch = today_[0].sketch();
    edit(sketch);
    sketch.changes.push_back(change);
    return {computation, {sketch}, cpu_, false};
  }

  /// A session of the trial, after `edit` has changed its header.
  std::filesystem::path stored_with(const std::function<void(Json&)>& edit) const {
    Json header = Json::parse(to_line(SessionHeader{{"dense:m=48,n=64,k=96"}, cpu_, {task_}}));
    header.erase("crc");
    edit(header);
    write_file(log_path(path_in(*scratch_, "stored")), header.dump() + "\n" + to_line(trial_) + "\n");
    return path_in(*scratch_, "stored");
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void unchanged_rules_give_the_same_schedule() {
    const Resolution stored = resolve(trial_, today_);
    QVERIFY(stored.fate == Fate::Same && stored.proven() == schedule_ &&
            schedule_ != today_.default_schedule());
  }

  void a_new_knob_takes_the_value_of_the_old_loops() {
    const SearchSpace later = space_after(
        {{}, "", Effect::KeepsLoops, "can prefetch", nullptr, {{"_ahead", 1}}},
        [](Sketch& sketch) { sketch.add_choice("k_ahead", "", {1, 2, 4}, 4); }, task_.computation);
    const Resolution stored = resolve(trial_, later);
    QCOMPARE(stored.fate, Fate::Adapted);
    QCOMPARE(stored.reason, "this release can prefetch");
    QCOMPARE(later.named_knobs(stored.proven().value()).at("k_ahead"), 1);
    QCOMPARE(to_string(apply_trial(trial_, task_, later, cpu_).nest),
             to_string(today_.concrete_nest(schedule_)));
  }

  void a_changed_knob_is_checked_before_use() {
    const RuleChange change{{}, "", Effect::ChangesKnobs, "has smaller panels"};
    const auto shrink = [](Sketch& sketch) {
      std::ranges::find(sketch.knobs, "k_panel", &Knob::name)->largest = 2;
    };
    const SearchSpace later = space_after(change, shrink, task_.computation);
    QVERIFY(!resolve(trial_, later).proven());
    QCOMPARE(later.named_knobs(resolve(trial_, later).schedule.value()).at("k_panel"), 2);
    const AppliedSchedule applied = apply_trial(trial_, task_, later, cpu_);
    QCOMPARE(applied.why_default, "");
    QCOMPARE(applied.why_adapted, "this release has smaller panels");

    Computation spoilt = task_.computation;
    spoilt.stages.back().result = spoilt.stages.back().result + 1;
    VERIFY_CONTAINS(
        apply_trial(trial_, task_, space_after(change, shrink, spoilt), cpu_).why_default.c_str(),
        "this release has smaller panels; the nearest schedule was left out, as it failed its check");
  }

  void a_change_leaves_other_tasks_alone() {
    const RuleChange change{{}, "", Effect::Retires, "drops it", [](const Computation&) { return false; }};
    QCOMPARE(resolve(trial_, space_after(change, [](Sketch&) {}, task_.computation)).fate, Fate::Same);
  }

  void a_retired_schedule_is_never_applied_in_silence() {
    const RuleChange change{{}, "", Effect::Retires, "tiles anew"};
    QCOMPARE(apply_trial(trial_, task_,
                         space_after(
                             change, [](Sketch&) {}, task_.computation),
                         cpu_)
                 .why_default,
             "its best schedule is retired: this release tiles anew");
    const SearchSpace renamed =
        space_after(change, [](Sketch& sketch) { sketch.name = "other"; }, task_.computation);
    VERIFY_CONTAINS(apply_trial(trial_, task_, renamed, cpu_).why_default.c_str(),
                    "this release has no sketch");
  }

  void a_newer_release_s_trial_is_checked_too() {
    Trial newer = trial_;
    ++newer.revision;
    QVERIFY(resolve(newer, today_).is_unproven);
  }

  void a_fact_that_came_later_has_its_default() {
    const SessionState state =
        read_session(stored_with([](Json& header) { header["target"]["facts"].erase("vector_pipes"); }));
    QCOMPARE(state.header().target.cpu.vector_pipes, CpuFacts{}.vector_pipes);
    QCOMPARE(apply_schedules({task_}, state.header().target, &state).front().why_default, "");
  }

  void an_unknown_name_is_an_error() {
    for (const char* place :
         {"/tasks/0/computation/stages/0/reducer", "/tasks/0/computation/tensors/0/role", "/target/kind"}) {
      const auto folder =
          stored_with([&](Json& header) { header.at(Json::json_pointer(place)) = "product"; });
      VERIFY_CONTAINS(refusal_of([&] { read_session(folder); }), "product");
    }
  }

  void other_fusion_is_blamed_on_the_release() {
    const auto folder = stored_with([](Json& header) {
      header["workload"] = "dense:m=48,n=64,k=32";
      header.erase("graph_revision");
    });
    const SessionRequest request{folder, Workload{"dense:m=48,n=64,k=32"}, {"cpu", 1}};
    VERIFY_CONTAINS(refusal_of([&] { Session{request}; }), "this release draws other kernels");
    const SessionState state = read_session(folder);
    VERIFY_CONTAINS(apply_schedules(load_workload(request.workload.value(), cpu_).tasks, cpu_, &state)
                        .front()
                        .why_default.c_str(),
                    "that its release drew");
  }

  void show_names_the_fate() {
    const Outcome shown = runnel_with({"show", RUNNEL_TEST_DIR "/releases/dc451e3/sessions/cpu_layer_norm"});
    VERIFY_CONTAINS(shown.output, "this release evaluates means");
  }
};

QTEST_GUILESS_MAIN(RevisionsTest)
#include "revisions_test.moc"
