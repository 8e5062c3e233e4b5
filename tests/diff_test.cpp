// Two listings, two trials and two sessions side by side, without any widget.

#include <fmt/format.h>

#include <QJsonArray>
#include <random>

#include "sessions/analysis/alignment.h"
#include "sessions/analysis/duel.h"
#include "sessions/analysis/session_diff.h"
#include "sessions/log/log.h"
#include "sessions/tuning/session.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// A sign for each row: = ~ ! < or >.
QString signs_of(const Alignment& alignment) {
  QString signs;
  for (const Likeness likeness : alignment.rows) signs += "=~!<>"[static_cast<size_t>(likeness)];
  return signs;
}

std::string as_lines(const std::string& letters) {
  std::string text;
  for (const char letter : letters) text += {letter, '\n'};
  return text;
}

qsizetype common_length_by_table(const std::string& first, const std::string& second) {
  std::vector<qsizetype> row(second.size() + 1);
  for (const char letter : first) {
    const std::vector<qsizetype> above = row;
    for (size_t at = 1; at < row.size(); ++at)
      row[at] = letter == second[at - 1] ? above[at - 1] + 1 : std::max(above[at], row[at - 1]);
  }
  return row.back();
}

int add_trial(SessionState& state, const std::string& task, double ms, double spread = 0.002) {
  const int id = state.next_trial_id();
  state.apply(Trial{.id = id,
                    .task = task,
                    .sketch = "tiled",
                    .knobs = {{"tile", id}},
                    .origin = "random",
                    .result = {.samples_ms = {ms * (1 - spread), ms, ms * (1 + spread)}}});
  return id;
}

struct MadeUpCall {
  std::string task;  ///< Its name and its key.
  std::vector<std::string> nodes;
  double ms;
};

SessionState session_of(const std::vector<MadeUpCall>& calls) {
  SessionHeader header{{"model"}, choose_target({"cpu"}), {}};
  for (const MadeUpCall& call : calls) {
    if (!header.task_with(call.task))
      header.tasks.push_back({.name = call.task, .key = call.task, .computation = {}, .label = call.task});
    const size_t task = header.task_with(call.task).value();
    ++header.tasks[task].count;
    header.calls.push_back({task, {}, call.nodes});
  }
  SessionState state(header);
  for (const MadeUpCall& call : calls) add_trial(state, call.task, call.ms);
  return state;
}

QStringList layers_of(const SessionState& first, const SessionState& second) {
  QStringList lines;
  for (const LayerDiff& layer : diff_sessions(first, second).layers) {
    lines << QString::fromStdString(fmt::format("{} | {} | {} | {}", match_name(layer.match),
                                                layer_text(first, second, layer), layer.times.speed_up_text(),
                                                gained_text(layer.gained_ms())));
  }
  return lines;
}

}  // namespace

class DiffTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

 private slots:
  void nests_align_across_extents_and_depths() {
    const Alignment lines =
        align_lines("for m < 6:\n  for k < 128:\n    y[m] += x[k]\n  done\n",
                    "for m < 12:\n  for n < 2:\n    for k < 64:\n      y[m, n] += x[k]\n  done");
    QCOMPARE(signs_of(lines), "~>~!=");
    QCOMPARE(lines.first.c_str(), "for m < 6:\n\n  for k < 128:\n    y[m] += x[k]\n  done");
    QCOMPARE(signs_of(align_lines("", "a\nb")), ">>");
    QCOMPARE(signs_of(align_lines("a\n", "")), "<");
  }

  void assembly_aligns_whatever_its_registers_and_offsets() {
    const auto signs = [](const char* first, const char* second) {
      return signs_of(align_lines(first, second));
    };
    QCOMPARE(signs(".LBB0_3:\n\tvmovups\t-64(%rax,%rcx,4), %zmm1", ".LBB1_12:\n\tvmovups\t(%r8), %zmm20"),
             "~~");
    QCOMPARE(signs("\tvmovups\t(%rax), %zmm1", "\tvmovups\t%zmm1, (%rax)"), "!");
    QCOMPARE(signs("ld.shared.f32 %f1, [%r2+64];\nbar.sync 0;", "ld.shared.f32 %f90, [%r7];\nret;"), "~<>");
    QCOMPARE(signs(" /*00a0*/ FFMA R4, R5, R6, R4 ;", " /*f3c0*/ FFMA R14, R1, R60, R14 ;"), "~");
    QVERIFY(differing_words("for m < 6, n < 4", "for m < 12, n < 4") == std::vector<Stretch>({{8, 1}}));
  }

  void no_alignment_has_more_lines_in_common() {
    std::mt19937 random(7);
    for (int round = 0; round < 150; ++round) {
      std::array<std::string, 2> sides;
      for (std::string& side : sides) {
        side.resize(random() % 300);
        for (char& letter : side)
          letter = static_cast<char>('a' + random() % static_cast<unsigned>(1 + round % 20));
      }
      const Alignment lines = align_lines(as_lines(sides[0]), as_lines(sides[1]));
      QCOMPARE(signs_of(lines).count('='), common_length_by_table(sides[0], sides[1]));
      QCOMPARE(QString::fromStdString(lines.first).remove('\n').toStdString(), sides[0]);
      QCOMPARE(QString::fromStdString(lines.second).remove('\n').toStdString(), sides[1]);
    }
  }

  void timings_taken_side_by_side_decide_a_duel() {
    SessionState state = session_of({{"task", {}, 1.0}});
    const int second = add_trial(state, "task", 2.0);
    const auto verdict = [&] {
      const Duel duel = duel_of(state, {0, {"tiled", {{"tile", 1}}}}, {1, {"tiled", {{"tile", second}}}});
      return QString::fromStdString(winner_text(duel)) + (duel.is_side_by_side ? ", side by side" : "");
    };
    QCOMPARE(verdict(), "A is 2.00x as fast as B");
    state.apply(Race{"task", 0, {{1, 1.0}, {second, 1.25}}});
    QCOMPARE(verdict(), "A is 1.25x as fast as B, side by side");
    state.apply(Retiming{"task", 0, {{1, 1.5}, {second, 1.0}}});
    QCOMPARE(verdict(), "B is 1.50x as fast as A, side by side");
    const Retiming noisy{"task", 0, {{1, 1.1}, {second, 1.0}}, {{1, {1.0, 1.2}}, {second, {0.9, 1.05}}}};
    state.apply(parse_record(to_line(noisy)).value());
    QCOMPARE(verdict(), "It is a tie, side by side");
  }

  void layers_match_by_key_and_then_by_nodes() {
    const SessionState first = session_of({{"conv", {"c1"}, 1},
                                           {"pool", {"p"}, 2},
                                           {"conv", {"c2"}, 1},
                                           {"conv", {"c3"}, 1},
                                           {"dense", {"d"}, 4},
                                           {"cast", {"x"}, 1}});
    const SessionState second = session_of({{"chain", {"c1", "p"}, 1.5},
                                            {"conv", {"c2"}, 2},
                                            {"conv", {"c3"}, 2},
                                            {"dense", {"d"}, 4.004},
                                            {"pack", {"y"}, 3}});
    QCOMPARE(layers_of(first, second),
             QStringList({"nodes | conv; pool; in B: chain | 0.50x | -1.50 ms",
                          "key | conv (2 calls) | 2.00x | +2.00 ms", "key | dense | a tie | +4.00 µs",
                          "only A | cast | - | -1.00 ms", "only B | pack | - | +3.00 ms"}));
    QCOMPARE(diff_sessions(first, second).verdict().c_str(),
             "A is 1.25x as fast as B in the sum of the kernels");
    QCOMPARE(layers_of(session_of({{"float", {}, 2}}), session_of({{"half", {}, 1}})),
             QStringList("nodes | float; in B: half | 0.50x | -1.00 ms"));
  }

  void the_whole_model_decides_where_both_have_timed_it() {
    SessionState first = session_of({{"conv", {"c"}, 1}, {"pool", {"p"}, 1}});
    SessionState second = session_of({{"conv", {"c"}, 2}, {"pool", {"p"}, 2}});
    first.apply(Confirmation{.began_ms = 9, .ended_ms = 6});
    QCOMPARE(diff_sessions(first, second).verdict().c_str(),
             "A is 2.00x as fast as B in the sum of the kernels");
    second.apply(Confirmation{.began_ms = 9, .ended_ms = 4});
    QCOMPARE(diff_sessions(first, second).verdict().c_str(), "B is 1.50x as fast as A on the whole model");
  }

  void the_command_compares_a_network_on_two_devices() {
    const std::string model = model_folder("resnet50_dynamo") / "model.onnx";
    const QString timed = scratch_.filePath("timed");
    const QString predicted = scratch_.filePath("predicted");
    for (const QString& folder : {timed, predicted}) {
      const bool predicts = folder == predicted;
      LogWriter log(folder.toStdString(), header_for({folder.toStdString(),
                                                      Workload{model},
                                                      {predicts ? "cpu:sse2" : "cpu", predicts ? 64 : 1},
                                                      predicts},
                                                     {}));
      for (const Task& task : log.state().tasks()) {
        const Measurement result =
            predicts ? Measurement{TrialStatus::Predicted} : Measurement{.samples_ms = {1.9, 2, 2.1}};
        log.append(
            Trial{log.state().next_trial_id(), task.name, "tiled", {{"tile", 4}}, "default", 0, 1, result});
      }
    }
    const QJsonObject json = runnel_with({"diff", timed, predicted, "--json"}).json();
    double gained_ms = 0;
    for (const QJsonValue layer : json["layers"].toArray()) {
      QVERIFY(layer["a"]["ms"].isDouble() && layer["b"]["predicted_ms"].isDouble() &&
              layer["b"]["ms"].isUndefined());
      QCOMPARE(layer["a_tasks"][0]["knobs"]["tile"].toInt(), 4);
      gained_ms += layer["gained_ms"].toDouble();
    }
    QCOMPARE(gained_ms,
             json["kernels"]["b"]["predicted_ms"].toDouble() - json["kernels"]["a"]["ms"].toDouble());
    QVERIFY(gained_ms < 0);
    const QString text = runnel_with({"diff", timed, predicted}).output;
    for (const char* part :
         {"B is predicted to be", "The devices differ", "B only predicts", " ±", "tiled tile=4"})
      VERIFY_CONTAINS(text, part);
    const Outcome refused = runnel_with({"diff", timed, scratch_.path()});
    QCOMPARE(refused.status, 2);
    VERIFY_CONTAINS(refused.errors, "is not a session");
    QCOMPARE(runnel_with({"diff", timed}).status, 2);
  }
};

QTEST_GUILESS_MAIN(DiffTest)
#include "diff_test.moc"
