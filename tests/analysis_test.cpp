// What the GUI shows of a schedule, and the requests that it sends, without any widget.

#include <nlohmann/json.hpp>

#include "sessions/analysis/formula_sheet.h"
#include "sessions/analysis/outline.h"
#include "sessions/analysis/verdict.h"
#include "sessions/tuning/session.h"
#include "tests/support/testing.h"

using namespace runnel;
using namespace runnel::testing;

class AnalysisTest : public QObject {
  Q_OBJECT

  static constexpr const char* kDense = "dense:m=60,n=96,k=128";
  QTemporaryDir scratch_;

  static Subject subject_for(const std::string& workload, const std::string& target_name) {
    const Target target = choose_target({target_name});
    const Task task = load_workload({workload}, target).tasks.front();
    const auto space = std::make_shared<const SearchSpace>(task.computation, target, false);
    return {space, target, space->default_schedule()};
  }

  static void each_loop(const std::vector<OutlineRow>& rows,
                        const std::function<void(const OutlineRow&)>& visit) {
    for (const OutlineRow& row : rows) {
      if (row.kind) visit(row);
      each_loop(row.children, visit);
    }
  }

 private slots:
  void a_schedule_reads_back_however_it_was_typed() {
    const Subject subject = subject_for(kDense, "cpu");
    const QString text = QString::fromStdString(schedule_text(subject.named()));
    for (const QString& typed :
         {text, "\uFEFF " + text + "\r\n", QString(text).replace(" ", ",\r\n\t").replace("=", " = "),
          QString(text).replace(" ", "\u00A0")}) {
      QVERIFY(parse_schedule(typed.toStdString(), *subject.space) == subject.schedule);
    }
    const QString sketch = text.section(' ', 0, 0);
    for (const auto& [typed, cause] :
         std::vector<std::pair<QString, QString>>{{" \n", "no schedule"},
                                                  {"tiled m_reg=1", "starts with one of"},
                                                  {sketch, "is missing"},
                                                  {text + " m_reg=2", "twice"},
                                                  {text + " width=2", "no knob 'width'"},
                                                  {sketch + " m_reg=0", "at least 1"},
                                                  {sketch + " m_reg=2.5", "whole number"},
                                                  {sketch + " m_reg", "whole number"},
                                                  {sketch + " m_reg=99999999999999999999", "whole number"}}) {
      const std::string words = typed.toStdString();
      VERIFY_CONTAINS(refusal_of([&] { parse_schedule(words, *subject.space); }), cause);
    }
  }

  void a_verdict_names_a_problem_exactly_if_the_schedule_is_illegal() {
    std::mt19937_64 random(0);
    for (const char* target : {"cpu", "cuda:a100"}) {
      Subject subject = subject_for(kDense, target);
      std::set<std::pair<bool, bool>> seen;
      for (int draw = 0; draw < 150; ++draw) {
        KnobValues& values = subject.schedule.knobs = random_knobs(subject.knobs(), random);
        if (draw % 3 == 0) values[random() % values.size()] += static_cast<int64_t>(random() % 9);
        const Verdict verdict = verdict_on(subject);
        QCOMPARE(verdict.problems.empty(), subject.sketch_space().is_legal(values));
        seen.emplace(verdict.problems.empty(), verdict.predicted_ms.has_value());
      }
      QCOMPARE(seen.size(), 3);
    }
  }

  void every_sketch_has_an_outline_and_a_landscape() {
    for (const char* target : {"cpu", "cuda:a100"}) {
      for (const char* workload :
           {kDense, "conv2d:c=16,h=14,w=14,k=24,r=3,pad=1", "softmax:m=30,n=100",
            "max_pool:c=8,h=9,w=9,r=3,stride=2", "conv2d_transpose:c=8,h=5,w=5,k=16,r=4,stride=2,pad=1"}) {
        Subject subject = subject_for(workload, target);
        std::mt19937_64 random(1);
        for (size_t sketch = 0; sketch < subject.space->sketch_count(); ++sketch) {
          subject.schedule = subject.space->random_schedule(sketch, random).value_or(subject.schedule);
          for (const bool symbolic : {false, true}) {
            size_t touches = 0;
            each_loop(outline_of(subject, symbolic), [&](const OutlineRow& row) {
              for (const Touch& touch : row.touches) {
                ++touches;
                QVERIFY2(
                    touch.bytes >= 4 && std::ranges::equal(touch.step_sides, touch.shape, std::less_equal{}),
                    workload);
              }
            });
            QVERIFY2(touches > 0, workload);
          }
        }
        if (subject.knobs().size() > 1) QVERIFY(landscape_of(subject, 0, 1).cost_ms(0, 0) > 0);
      }
    }
  }

  void the_register_tile_has_the_footprint_of_its_knobs() {
    const Subject subject = subject_for(kDense, "cpu");
    const std::map<std::string, int64_t> knobs = subject.named().knobs;
    double widest = 0;
    each_loop(outline_of(subject, false), [&](const OutlineRow& row) {
      for (const Touch& touch : row.touches) {
        if (touch.scope == Scope::Output && row.kind == LoopKind::Unrolled)
          widest = std::max(widest, touch.bytes);
      }
    });
    QCOMPARE(widest, knobs.at("m_reg") * knobs.at("n_reg") * subject.target.isa().lanes * 4);
  }

  void manual_requests_reach_a_follower() {
    const std::filesystem::path folder = path_in(scratch_, "requests");
    Subject subject = subject_for(kDense, "cpu");
    std::vector<NamedSchedule> schedules{subject.named(), subject.named()};
    schedules[1].knobs["m_reg"] = 1;
    {
      Session session({folder, Workload{kDense}, {"cpu"}});
      QVERIFY(is_being_tuned(folder));
      LogFollower follower(folder);
      Control control;
      const std::string task = session.state().tasks().front().name;
      QVERIFY(side_by_side(session.state(), 0, schedules).empty());
      TuneSettings settings;
      settings.manual_requests.push_back({task, schedules});
      session.tune(settings, control);
      QVERIFY(!follower.read_on().empty() && follower.read_on().empty());
      QCOMPARE(follower.state().trials().size(), 3);
      QCOMPARE(side_by_side(follower.state(), 0, schedules).at(1).value().ms,
               session.state().progress(0).retimings.at(0).latency_ms.at(3));
      settings.manual_requests.front().schedules[1].knobs["m_reg"] = 1000;
      VERIFY_CONTAINS(refusal_of([&] { session.tune(settings, control); }), "no such legal schedule");
    }
    QVERIFY(!is_being_tuned(folder));
  }

  void damaged_calls_and_descents_are_named() {
    const std::string line =
        to_line(header_for({path_in(scratch_, "unused"), Workload{kDense}, {"cpu"}}, {}));
    nlohmann::json header = nlohmann::json::parse(line);
    header["calls"][0]["inputs"] = {0};
    header.erase("crc");
    VERIFY_CONTAINS(refusal_of([&] { parse_header(header.dump()); }), "no earlier call");
    SessionState state(parse_header(line));
    VERIFY_CONTAINS(refusal_of([&] {
                      state.apply(Descent{state.tasks().front().name, 0, "any", {"a", "b"}, {{{1.0}}}});
                    }),
                    "each knob");
  }
};

QTEST_GUILESS_MAIN(AnalysisTest)
#include "analysis_test.moc"
