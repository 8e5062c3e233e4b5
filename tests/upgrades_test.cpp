// Sessions under other rules and other kernels than those that tuned them.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/loops/print.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/target/host_cpu.h"
#include "sessions/analysis/advice.h"
#include "sessions/exports/apply.h"
#include "sessions/log/renewal.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/session.h"
#include "sessions/tuning/transfer.h"
#include "tests/support/chain_cases.h"
#include "tests/support/programs.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;
using Json = nlohmann::json;
using Knobs = std::map<std::string, int64_t>;

namespace {

constexpr const char* kDense = "dense:m=48,n=64,k=96";

/// Computations whose sketches have every kind of step.
std::vector<std::pair<Computation, Target>> varied_computations() {
  std::vector<std::pair<Computation, Target>> cases;
  std::mt19937_64 random(0);
  for (const Target& target : {example_cpu(), example_gpu()}) {
    for (const std::string& kind : computation_kinds()) {
      cases.emplace_back(awkward_computation(kind, random), target);
      cases.emplace_back(awkward_range(kind, random), target);
    }
    for (const auto& [name, chain] : awkward_chains()) cases.emplace_back(chain, target);
    for (const char* text : {"conv2d:c=32,h=14,w=14,k=32,r=3,pad=1", "dense:m=512,n=1024,k=512"})
      cases.emplace_back(operator_task(text), target);
    for (const Computation& product : awkward_products({DataType::Uint8, DataType::Int8}, random))
      cases.emplace_back(product, target);
  }
  Target with_adders = example_cpu();
  with_adders.cpu.has_adders = true;
  cases.emplace_back(load_workload({"dense:m=16,n=256,k=100", {}}, with_adders).tasks.front().computation,
                     with_adders);
  return cases;
}

Task task_of(const std::string& name, const Computation& computation) { return {name, name, computation, 1}; }

/// A session in which each task has one trial, with these knobs.
SessionState session_with(const std::vector<std::pair<Task, NamedSchedule>>& winners) {
  SessionHeader header{{"invented"}, example_cpu(), {}};
  for (const auto& [task, schedule] : winners) header.tasks.push_back(task);
  SessionState state(header);
  for (const auto& [task, schedule] : winners) {
    state.apply(Trial{state.next_trial_id(),
                      task.name,
                      schedule.sketch,
                      schedule.knobs,
                      "random",
                      1,
                      1,
                      {.samples_ms = {1}}});
  }
  return state;
}

Knobs carried_knobs(const SessionState& state, const Computation& computation) {
  const SearchSpace space(computation, example_cpu(), false);
  return space.named_knobs(
      winners_for(state, task_of("today", computation), space).schedules.begin()->second);
}

/// `kDense` with other names, and other weights.
Computation product_with(const std::string& weights, const std::string& columns) {
  return chain_of_text(fmt::format(
      "input x[48, 96]\nconst w[{0}, 96]\ny[i, {1}] = sum(d; x[i, d] * w[{1}, d])", weights, columns));
}

}  // namespace

class UpgradesTest : public QObject {
  Q_OBJECT

  const Target cpu_ = probe_host_cpu(1);
  const Task task_ = load_workload({kDense}, cpu_).tasks.front();
  const SearchSpace today_{task_.computation, cpu_, false};
  const Schedule schedule_{0,
                           neighbours_of(today_[0].sketch().knobs, today_.default_schedule().knobs).front()};
  std::unique_ptr<QTemporaryDir> scratch_;

  /// A session with one trial of the sketch in `form`, whatever that holds.
  SessionState session_of(const Json& form) const {
    const std::string key = stored_sketch_key(form);
    SessionState state(SessionHeader{{kDense}, cpu_, {task_}});
    state.apply(StoredSketch{task_.name, 0, key, std::make_shared<const Json>(form)});
    state.apply(Trial{1,
                      task_.name,
                      form.at("name"),
                      today_.named_knobs(schedule_),
                      "random",
                      1,
                      1,
                      {.samples_ms = {1, 1}},
                      {},
                      key});
    return state;
  }

  /// What another release's rule might have made: it does not unroll.
  Sketch earlier_sketch(const std::string& name) const {
    Sketch sketch = today_[0].sketch();
    sketch.name = name;
    const auto unrolls = [](const Step& step) {
      const auto* mark = std::get_if<Annotate>(&step);
      return mark != nullptr && mark->kind == LoopKind::Unrolled && mark->loop.starts_with("k");
    };
    ensure(std::erase_if(sketch.steps, unrolls) > 0, "the sketch unrolls its sum");
    return sketch;
  }

  std::string loops_of(const Sketch& sketch) const {
    return to_string(SketchSpace(task_.computation, sketch, cpu_, false).concrete_nest(schedule_.knobs));
  }

  AppliedSchedule applied_from(const SessionState& state) const {
    return apply_schedules({task_}, cpu_, &state).front();
  }

  fs::path stored_with(const std::function<void(Json&)>& edit) const {
    Json header = Json::parse(to_line(SessionHeader{{kDense}, cpu_, {task_}}));
    header.erase("crc");
    edit(header);
    write_file(log_path(path_in(*scratch_, "stored")),
               header.dump() + "\n" +
                   to_line(session_of(sketch_to_json(today_[0].sketch())).trials().front()) + "\n");
    return path_in(*scratch_, "stored");
  }

  /// A copy of the first release's session of BERT, which had no chains, as if this CPU had tuned it.
  fs::path first_release_s_bert() const {
    const std::string log =
        read_file(RUNNEL_TEST_DIR "/releases/dc451e3/sessions/bert_base_dynamo/log.jsonl");
    Json header = Json::parse(log.substr(0, log.find('\n')));
    header.erase("crc");
    header["target"]["name"] = cpu_.name;
    header["workload_path"] = model_folder("bert_base_dynamo") / "model.onnx";
    write_file(log_path(path_in(*scratch_, "bert")), header.dump() + log.substr(log.find('\n')));
    return path_in(*scratch_, "bert");
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void every_sketch_lowers_alike_from_its_stored_form() {
    std::set<size_t> kinds_of_step;
    for (const auto& [computation, target] : varied_computations()) {
      for (const Sketch& sketch : generate_sketches(computation, target)) {
        const Json form = Json::parse(sketch_to_json(sketch).dump());
        const Sketch read = sketch_from_json(form);
        QCOMPARE(sketch_to_json(read).dump(), form.dump());
        QCOMPARE(to_string(lower(read.restated.value_or(computation), read.steps)),
                 to_string(lower(sketch.restated.value_or(computation), sketch.steps)));
        for (const Step& step : sketch.steps) kinds_of_step.insert(step.index());
      }
    }
    QCOMPARE(kinds_of_step.size(), std::variant_size_v<Step>);
  }

  void a_log_has_each_tried_sketch_once() {
    const SessionRequest request{
        path_in(*scratch_, "new"), Workload{"matmul:b=2,m=19,n=40,k=33"}, {"cpu", 1}};
    Control control;
    for (int run = 0; run < 2; ++run) Session(request).tune({.trials = 5, .cost_model = "analytic"}, control);
    const SessionState state = read_session(request.folder);
    std::set<std::string> keys;
    for (const Trial& trial : state.trials()) {
      QCOMPARE(why_adapted(state, trial), "");
      QVERIFY(state.sketch_of(trial) != nullptr && trial.origin != kCarriedOrigin);
      keys.insert(trial.sketch_key);
    }
    const QString log = read_file(log_path(request.folder)).c_str();
    QCOMPARE(log.count(R"("kind":"sketch")"), keys.size());
    QVERIFY(!log.contains(R"("kind":"renewal")"));
  }

  void a_sketch_is_known_by_its_steps_and_not_its_name() {
    Sketch renamed = today_[0].sketch();
    renamed.name = "other";
    const SessionState state = session_of(sketch_to_json(renamed));
    QCOMPARE(schedule_of(state.trials()[0], today_), schedule_);
    QCOMPARE(why_adapted(state, state.trials()[0]), "");
    QCOMPARE(applied_from(state).why_adapted, "");
    QCOMPARE(to_string(applied_from(state).nest), loops_of(renamed));
  }

  void a_trial_is_shown_and_run_without_its_rule() {
    const Sketch gone = earlier_sketch("gone");
    QVERIFY(loops_of(gone) != loops_of(today_[0].sketch()));
    const SessionState state = session_of(sketch_to_json(gone));
    const Subject subject = subject_of(state, state.trials()[0], std::make_shared<const SessionModel>());
    QCOMPARE(to_string(subject.nest()), loops_of(gone));
    QCOMPARE(advise(subject, evidence_for(state, 0)).timing.ms, 1);
    const AppliedSchedule applied = applied_from(state);
    QCOMPARE(applied.why_default, "");
    VERIFY_CONTAINS(applied.why_adapted.c_str(), "runs as it was stored");
    QCOMPARE(to_string(applied.nest), loops_of(gone));
  }

  void a_changed_rule_serves_runs_and_the_stored_one_is_shown() {
    const Sketch earlier = earlier_sketch(today_[0].sketch().name);
    const SessionState state = session_of(sketch_to_json(earlier));
    QCOMPARE(to_string(subject_of(state, state.trials()[0], nullptr).nest()), loops_of(earlier));
    const AppliedSchedule applied = applied_from(state);
    VERIFY_CONTAINS(applied.why_adapted.c_str(), "carried");
    QCOMPARE(to_string(applied.nest), loops_of(today_[0].sketch()));
  }

  void a_stored_sketch_that_computes_something_else_never_runs() {
    Sketch spoilt = earlier_sketch("gone");
    spoilt.restated = spoilt.restated.value_or(task_.computation);
    spoilt.restated->stages.back().result = spoilt.restated->stages.back().result + 1;
    const SessionState state = session_of(sketch_to_json(spoilt));
    QVERIFY(resolve(state, state.trials()[0], today_).is_as_timed);
    const AppliedSchedule applied = applied_from(state);
    QCOMPARE(applied.why_default, "");
    VERIFY_CONTAINS(applied.why_adapted.c_str(), "carried");
    QCOMPARE(to_string(applied.nest), loops_of(today_[0].sketch()));
  }

  void an_edited_sketch_is_a_damaged_line() {
    const SessionState state = session_of(sketch_to_json(earlier_sketch("gone")));
    Json line = Json::parse(to_line(*state.sketch_of(state.trials()[0])));
    line.erase("crc");
    line["sketch"]["steps"].erase(0);
    write_file(log_path(path_in(*scratch_, "edited")),
               fmt::format("{}\n{}\n{}\n", to_line(state.header()), line.dump(), to_line(state.trials()[0])));
    const SessionState edited = read_session(path_in(*scratch_, "edited"));
    QCOMPARE(edited.damage().at(0), "line 2: a sketch's steps do not match its key");
    QVERIFY(!resolve(edited, edited.trials().at(0), today_).is_as_timed);
  }

  // The key is made anew each time, as by a script or a faulty release.
  void no_field_of_a_sketch_can_crash_its_lowering() {
    const Json whole = sketch_to_json(earlier_sketch("gone"));
    std::set<Json::json_pointer> places;
    const Json leaves = whole.flatten();
    for (const auto& [path, value] : leaves.items()) {
      for (Json::json_pointer place(path); !place.empty(); place = place.parent_pointer())
        places.insert(place);
    }
    places.erase(Json::json_pointer("/name"));
    size_t refused = 0;
    for (const Json::json_pointer& place : places) {
      for (const Json& value : {Json("other"), Json(-1), Json::array(), Json::object()}) {
        Json form = whole;
        form[place] = value;
        const SessionState state = session_of(form);
        const Resolution shown = resolve(state, state.trials()[0], today_);
        QVERIFY(!to_string(shown.space.concrete_nest(shown.schedule)).empty());
        if (!shown.is_as_timed) VERIFY_CONTAINS(shown.why_adapted.c_str(), "cannot be lowered (");
        refused += shown.is_as_timed ? 0 : 1;
      }
    }
    QVERIFY(refused > 2 * places.size());
  }

  void a_step_of_a_newer_release_is_named() {
    Json form = sketch_to_json(earlier_sketch("gone"));
    form["steps"][0][1]["depth"] = 2;
    VERIFY_CONTAINS(refusal_of([&] { sketch_from_json(form); }), "with the field \"depth\"");
    form["steps"][0][0] = "skew";
    VERIFY_CONTAINS(refusal_of([&] { sketch_from_json(form); }), "knows no step \"skew\"");
  }

  void a_timing_without_steps_is_not_that_of_today_s_loops() {
    const SessionState state = read_session(RUNNEL_TEST_DIR "/releases/dc451e3/sessions/cpu_dense");
    const Subject subject = subject_of(state, *state.best_trial(0), std::make_shared<const SessionModel>());
    VERIFY_CONTAINS(subject.why_adapted.c_str(), "today's nearest schedule stands in");
    QCOMPARE(advise(subject, evidence_for(state, state.progress(0).best.value())).timing.ms,
             subject.predicted_ms());
  }

  void tiles_follow_a_stage_under_other_names_and_into_a_stack() {
    const Knobs found{{"m_reg", 4},   {"m_cache", 3}, {"m_task", 2},   {"n_reg", 1},
                      {"n_cache", 2}, {"n_task", 1},  {"k_unroll", 2}, {"k_panel", 12}};
    Knobs decoy = found;
    decoy["m_reg"] = 2;
    const SessionState state =
        session_with({{task_of("wider", operator_task("dense:m=48,n=160,k=96")), {"vector_n", decoy}},
                      {task_of("twin", operator_task(kDense)), {"vector_n", found}}});
    // The same loops, and three siblings side by side.
    for (const Computation& product : {product_with("64", "j"), product_with("192", "j")}) {
      const Knobs carried = carried_knobs(state, product);
      for (const auto& [name, value] : Knobs{{"i_reg", 4}, {"i_cache", 3}, {"d_unroll", 2}, {"d_panel", 12}})
        QCOMPARE(carried.at(name), value);
    }
    // The siblings have an axis of their own, which the result keeps apart.
    const Knobs stacked = carried_knobs(
        state,
        chain_of_text("input x[48, 96]\nconst w[3, 64, 96]\ny[s, i, j] = sum(d; x[i, d] * w[s, j, d])"));
    QVERIFY(stacked.at("i_reg") == 4 && stacked.at("j_cache") == 2 && stacked.at("d_panel") == 12);
  }

  void tiles_follow_a_stage_into_a_chain_and_out_of_it() {
    const Computation chain = chain_of_text(
        "input x[48, 96]\nconst v[64, 96], w[32, 64]\n"
        "t[i, j] = sum(d; x[i, d] * v[j, d])\ny[i, o] = sum(j; t[i, j] * w[o, j])\n");
    const Computation first = operator_task(kDense), second = operator_task("dense:m=48,n=32,k=64");
    const auto tiles = [](int64_t rows, int64_t unroll) {
      return Knobs{{"m_reg", rows}, {"m_cache", 2}, {"m_task", 1},        {"n_reg", 1},
                   {"n_cache", 2},  {"n_task", 1},  {"k_unroll", unroll}, {"k_panel", 8}};
    };
    const Knobs joined = carried_knobs(session_with({{task_of("second", second), {"vector_n", tiles(3, 8)}},
                                                     {task_of("first", first), {"vector_n", tiles(8, 2)}}}),
                                       chain);
    QCOMPARE(std::pair(joined.at("i_reg"), joined.at("d_unroll")), (std::pair<int64_t, int64_t>(8, 2)));
    QCOMPARE(std::pair(joined.at("y_i_reg"), joined.at("y_j_unroll")), (std::pair<int64_t, int64_t>(3, 8)));
    QCOMPARE(joined.at("i_cache"), 2);  // Only a sketch that cuts the chain has such a tile.

    const SessionState of_chain = session_with({{task_of("chain", chain), {"unfused", joined}}});
    QCOMPARE(carried_knobs(of_chain, first), tiles(8, 2));
    QCOMPARE(carried_knobs(of_chain, second), tiles(3, 8));
  }

  void another_model_takes_nothing_from_a_session() {
    const SessionHeader bert = read_header(first_release_s_bert());
    const auto is_its_model = [&](const Workload& workload) {
      return is_session_of(bert, workload, load_workload(workload, bert.target).tasks);
    };
    const std::string own = model_folder("bert_base_dynamo") / "model.onnx";
    QVERIFY(is_its_model({own}));
    QVERIFY(!is_its_model({own, {}, Precision::Bfloat16}));
    QVERIFY(!is_its_model({model_folder("vit_b_32_dynamo") / "model.onnx"}));
    QVERIFY(!is_its_model({"dense:m=13,n=48,k=48"}));
  }

  void a_resumed_session_stays_tuned_wherever_it_is_cut_off() {
    if (std::ranges::count(host_instruction_sets(), "avx2") == 0) QSKIP("the stored session is for AVX2");
    const fs::path folder = first_release_s_bert();
    const std::string before = read_file(log_path(folder));
    const SessionState earlier = read_session(folder);
    Control control;
    Session({folder}).tune({.trials = 20, .cost_model = "analytic"}, control);

    const SessionState state = read_session(folder);
    const Workload workload = workload_of(state.header());
    const std::vector<Task> tasks = load_workload(workload, state.header().target).tasks;
    QCOMPARE(state.current_tasks().size(), tasks.size());
    QVERIFY(state.tasks().size() > tasks.size() && state.total_ms(&TaskProgress::best_ms));
    QCOMPARE(state.trials().size(), earlier.trials().size() + 20);
    QVERIFY(std::ranges::count(state.trials(), kCarriedOrigin, &Trial::origin) > 0);
    for (const size_t task : state.current_tasks()) QCOMPARE(why_adapted(state, *state.best_trial(task)), "");

    const std::string after = read_file(log_path(folder));
    QVERIFY(after.starts_with(before));
    std::vector<SearchSpace> spaces;
    for (const Task& task : tasks) {
      const Task& stored = state.tasks()[state.header().task_with(task.key).value()];
      spaces.emplace_back(stored.computation, state.header().target, false);
    }
    // In the middle of each line in turn. A task has what was carried, until that has had its trial.
    for (size_t end = before.size(); end < after.size(); end = after.find('\n', end) + 1) {
      write_file(log_path(path_in(*scratch_, "cut")), after.substr(0, end + 9));
      const SessionState cut = read_session(path_in(*scratch_, "cut"));
      QCOMPARE(cut.damaged_lines(), 0);
      QVERIFY(is_session_of(cut.header(), workload, tasks));
      for (size_t t = 0; t < tasks.size(); ++t) {
        const Winners winners = winners_for(cut, tasks[t], spaces[t]);
        QVERIFY(cut.progress(winners.source).trials.size() > 1 && !winners.schedules.empty());
      }
    }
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

  void show_names_the_fate() {
    const Outcome shown = runnel_with({"show", RUNNEL_TEST_DIR "/releases/dc451e3/sessions/cpu_layer_norm"});
    VERIFY_CONTAINS(shown.output, "is adapted: the log has no steps of its sketch");
  }
};

QTEST_GUILESS_MAIN(UpgradesTest)
#include "upgrades_test.moc"
