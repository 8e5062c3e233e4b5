#include "engine/backend/cuda/nvrtc.h"
#include "engine/search/space.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

class RankingTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  /// Three invented schedules of one layer: well spread, on few threads, and on a single thread.
  Outcome rank(const QStringList& times, const QStringList& flags = {}) {
    const QStringList tiles{"8x1x8x2x1,14x1x2x1x1,2x1x14x1x1", "2x1x4x2x8,7x1x1x2x2,2x1x7x1x2",
                            "1x8x1x2x8,1x1x1x4x7,1x1x1x4x7"};
    QString table =
        "c,h,w,k,r,s,stride,pad,relu,tile_k,tile_y,tile_x,tile_c,tile_r,tile_s,fetch_input,fetch_weight,"
        "unroll,us\n";
    for (int row = 0; row < tiles.size(); ++row) {
      table += "96,28,28,128,3,3,1,1,1," + tiles[row] + ",12x4x2,1x3x1,1x1x3,1,1,64," + times[row] + "\n";
    }
    write_file(path_in(scratch_, "table.csv"), table.toStdString());
    return run_program("runnel-bench", QStringList{"gpu-ranking", scratch_.filePath("table.csv")} + flags);
  }

  /// The prior's microseconds for each row of a table.
  std::vector<double> predicted(const std::string& table) {
    write_file(path_in(scratch_, "table.csv"), table);
    const Outcome outcome = run_program(
        "runnel-bench", {"gpu-ranking", scratch_.filePath("table.csv"), "--analytic", "--predictions"});
    std::vector<double> times;
    for (const QString& line : outcome.output.split('\n', Qt::SkipEmptyParts))
      times.push_back(line.toDouble());
    return times;
  }

 private slots:
  void the_shipped_model_prefers_a_busy_gpu_and_ignores_the_given_times() {
    const QString predicted = rank({"1", "2", "3"}, {"--predictions"}).output;
    const QStringList lines = predicted.split('\n', Qt::SkipEmptyParts);
    QCOMPARE(lines.size(), 3);
    QVERIFY(0 < lines[0].toDouble() && lines[0].toDouble() < lines[1].toDouble() &&
            lines[1].toDouble() < lines[2].toDouble());
    QCOMPARE(rank({"9", "5", "1"}, {"--predictions"}).output, predicted);
    QVERIFY(rank({"1", "2", "3"}, {"--predictions", "--analytic"}).output != predicted);
  }

  void the_prior_knows_tensor_cores_stages_and_reuse() {
    const std::vector<double> us = predicted(
        "type,m,n,k,block_m,block_n,block_k,stages,warps\n"
        "float16,4096,4096,4096,128,128,64,3,4\ntf32,4096,4096,4096,128,128,32,3,4\n"
        "float32,4096,4096,4096,128,128,16,3,8\nfloat16,4096,4096,4096,32,32,64,3,4\n"
        "float16,64,64,8192,32,32,32,2,2\nfloat16,64,64,8192,32,32,32,5,2\n"
        "float16,64,64,131072,32,32,32,5,2\n");
    QCOMPARE(us.size(), 7);
    // An A100's peaks in TFLOP/s. A good tile reaches half of each.
    for (size_t row = 0; const double peak : {312.0, 156.0, 19.5}) {
      const double share = 2 * 4096.0 * 4096 * 4096 / us[row++] / 1e6 / peak;
      QVERIFY2(0.5 < share && share < 1, qPrintable(QString::number(share)));
    }
    QVERIFY(us[3] > 2 * us[0]);
    QVERIFY(us[5] < 0.8 * us[4]);
    QVERIFY(us[6] > 12 * us[5]);
  }

  void the_prior_knows_bank_conflicts_and_each_card() {
    const std::vector<double> us = predicted(
        "gpu,m,n,k,block_m,block_n,block_k,threads_m,threads_n,width_m,width_n\n"
        "rtx_3090,4096,4096,4096,128,64,32,32,16,4,4\nrtx_3090,4096,4096,4096,128,64,32,32,16,1,4\n"
        "rtx_2080_ti,4096,4096,4096,128,64,32,32,16,4,4\n");
    QCOMPARE(us.size(), 3);
    QVERIFY(us[1] > 1.5 * us[0]);
    QVERIFY(us[2] > 1.5 * us[0]);
  }

  void no_prediction_beats_the_peak_rates() {
    const CostModel model(CostModelKind::Neural, 0);
    std::mt19937_64 random(1);
    for (const char* preset : {"a100", "h100", "l4", "rtx5090"}) {
      const Target gpu = gpu_preset(preset);
      for (const int64_t rows : {1, 24, 4096}) {
        const double weights = 14336 * 4096;
        const double least_ms = std::max(4 * weights / gpu.gpu.bandwidth_gb_s,
                                         2 * weights * static_cast<double>(rows) / gpu.nominal_gflops()) /
                                1e6;
        Computation dense = operators::dense(rows, 14336, 4096);
        dense.tensor("w").role = Role::Constant;
        const SearchSpace space(canonicalize(dense), gpu, true);
        for (size_t s = 0; s < space.sketch_count(); ++s) {
          std::vector<KnobValues> points;
          for (int draw = 0; draw < 200; ++draw) {
            if (const auto schedule = space.random_schedule(s, random)) points.push_back(schedule->knobs);
          }
          for (const double log_ms : space[s].predict(model, points, space.sizes()))
            QVERIFY2(std::exp(log_ms) >= least_ms, (preset + (" " + space[s].sketch().name)).c_str());
        }
      }
    }
  }

  void one_row_times_a_matrix_goes_to_the_warps() {
    if (!why_cuda_cannot_compile(90).empty()) QSKIP("there is no NVRTC");
    const Outcome outcome =
        runnel_with({"tune", "dense:m=1,n=14336,k=4096", "--target", "cuda:h100", "--predict-only",
                     "--session", scratch_.filePath("row"), "--trials", "8", "--json"});
    QCOMPARE(outcome.json()["tasks"][0]["sketch"].toString(), "warp_rows");
  }

  void the_scores_follow_their_definitions() {
    VERIFY_CONTAINS(rank({"1", "2", "3"}).output.simplified(), "average 1.000 1.000");
    VERIFY_CONTAINS(rank({"4", "2", "1"}).output.simplified(), "average -1.000 0.250");
    VERIFY_CONTAINS(rank({"2", "1", "3"}).output.simplified(), "average 0.500 0.500");
  }

  void a_bad_cell_is_named() {
    const Outcome outcome = rank({"1", "fast", "3"});
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.errors, "line 3");
  }
};

QTEST_GUILESS_MAIN(RankingTest)
#include "ranking_test.moc"
