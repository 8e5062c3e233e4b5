// The model workspace of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QPainterPath>
#include <QPen>
#include <QPushButton>
#include <QSlider>
#include <random>

#include "engine/support/files.h"
#include "sessions/charts/session_charts.h"
#include "sessions/log/size_times.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/task_model.h"
#include "ui/models/text.h"
#include "ui/widgets/graph_view.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class ModelWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  QString cell(int row, TaskModel::ColumnId column) const { return user_.cell("tasks", row, column); }

  /// Says what is wrong with the arrows, if anything.
  static QString fault_in(const GraphLayout& layout, const std::vector<KernelCall>& calls) {
    std::set<std::pair<size_t, size_t>> drawn;
    for (const GraphLayout::Arrow& arrow : layout.arrows) {
      drawn.emplace(arrow.from, arrow.to);
      const auto touches = [&](size_t box, QPointF end) {
        return (layout.boxes[box].rect + QMarginsF(1, 1, 1, 1)).contains(end);
      };
      if (!touches(arrow.from, arrow.path.front()) || !touches(arrow.to, arrow.path.back()))
        return "a loose end";
      if (!layout.bounds.contains(arrow.bounds())) return "out of bounds";
      QPainterPath path;
      path.addPolygon(arrow.path);
      const QPainterPath line =
          QPainterPathStroker(QPen(Qt::black, 1, Qt::SolidLine, Qt::FlatCap)).createStroke(path);
      for (const GraphLayout::Box& box : layout.boxes) {
        if (line.intersects(box.rect - QMarginsF(2, 2, 2, 2)))
          return QString("the arrow from %1 to %2 crosses call %3")
              .arg(arrow.from)
              .arg(arrow.to)
              .arg(box.call);
      }
    }
    for (size_t call = 0; call < calls.size(); ++call) {
      for (const size_t input : calls[call].inputs) {
        if (!drawn.contains({layout.box_of_call[input], layout.box_of_call[call]})) return "a missing edge";
      }
    }
    return {};
  }

 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void the_first_screen_has_the_figures() {
    user_.go_to("layers_panel");
    const TaskProgress& progress = state().progress(0);
    QCOMPARE(cell(0, TaskModel::kTrials).toInt(), cuda_ ? 12 : 48);
    QCOMPARE(cell(0, TaskModel::kBest), qt(timing_text(best_timing(state(), 0))));
    QCOMPARE(cell(0, TaskModel::kShare), "100%");
    VERIFY_CONTAINS(user_.label("kernel_sum"), qt(time_text(progress.best_ms)));
    QCOMPARE(user_.label("kernel_sum_remark") == "predicted, not measured", cuda_);
    QCOMPARE(user_.label("whole_model"), "-");
    QCOMPARE(user_.find<QPushButton>("race_peer").isEnabled(), !cuda_);
    QVERIFY(user_.find<TableView>("tasks").isColumnHidden(TaskModel::kPeer));
    VERIFY_CONTAINS(qt(user_.find<Plot>("timeline").chart().note), cuda_ ? "only predicts" : "No whole run");
    user_.go_to("progress_panel");
    QCOMPARE(user_.series("total", "best schedules").points.back().y, progress.best_ms);
    user_.go_to("roofline_panel");
    QCOMPARE(user_.series("roofline", "tasks").ids, std::vector<size_t>{0});
  }

  void no_edge_crosses_a_box() {
    if (cuda_) return;
    for (unsigned seed = 0; seed < 40; ++seed) {
      std::mt19937 random(seed);
      std::vector<KernelCall> calls;
      for (size_t call = 0; call < 30; ++call) {
        std::set<size_t> inputs;
        for (size_t left = call == 0 ? 0 : random() % 4; left > 0; --left)
          inputs.insert(call - 1 - random() % std::min<size_t>(call, 9));
        calls.push_back({call >= 8 && call < 23 ? call % 5 : call + 5, {inputs.begin(), inputs.end()}});
      }
      const std::vector<RepeatedBlock> blocks = repeated_blocks(calls);
      QCOMPARE(blocks.size(), 1);
      for (const std::set<size_t>& unfolded : {std::set<size_t>{}, std::set<size_t>{0}}) {
        const QString fault = fault_in(lay_out(calls, blocks, unfolded, 16), calls);
        QVERIFY2(fault.isEmpty(), qPrintable(QString("seed %1: %2").arg(seed).arg(fault)));
      }
    }
  }

  void a_matrix_instruction_keeps_its_true_rate_under_a_roof_of_its_own() {
    const RooflinePoint point{.work = {.flops = 8e7, .bytes = 1e5, .rate = 16}, .bound = {}, .best_ms = 2};
    const Chart chart = roofline_chart(state(), {point}, 0);
    const auto first_point_of = [&](const char* name) {
      const auto found = std::ranges::find(chart.series, name, &Series::name);
      return found == chart.series.end() ? ChartPoint() : found->points.front();
    };
    QCOMPARE(first_point_of("tasks"), ChartPoint(800, 40));
    QCOMPARE(first_point_of("arithmetic").y, state().limits().gflops);
    QCOMPARE(first_point_of("matrix, 16x").y, 16 * state().limits().gflops);
  }

  void the_graph_of_a_model_selects_its_tasks() {
    user_.start_session(QString::fromStdString(model_folder("resnet50_dynamo") / "model.onnx"), "model",
                        target(), 2);
    user_.finish();
    user_.go_to("graph_panel");
    auto& graph = user_.find<GraphView>();
    const std::vector<KernelCall>& calls = state().header().calls;
    QCOMPARE(graph.graph_layout().boxes.size(), calls.size());
    QVERIFY(std::ranges::any_of(calls, [](const KernelCall& call) { return call.inputs.size() == 2; }));
    QCOMPARE(fault_in(graph.graph_layout(), calls), "");
    graph.reveal(calls.size() - 1);
    const QPointF last = graph.to_view().map(graph.graph_layout().boxes.back().rect.center());
    QTest::mouseClick(graph.viewport(), Qt::LeftButton, {}, last.toPoint());
    QCOMPARE(user_.find<TableView>("tasks").selected(), calls.back().task);
    QTest::keyClick(&graph, Qt::Key_Up);
    QCOMPARE(user_.selection().task(), calls[calls.size() - 2].task);
  }

  void a_comparison_puts_onnx_runtime_beside_each_layer() {
    if (cuda_ || !QFile::exists(RUNNEL_PYTHON)) QSKIP("It needs a session that runs, and ONNX Runtime.");
    user_.start_session(QString::fromStdString(model_folder("dcgan_dynamo") / "model.onnx"), "raced",
                        target(), 24);
    user_.finish();
    user_.go_to("layers_panel");
    user_.type("python", RUNNEL_PYTHON);
    user_.click("race_peer");
    Driver::wait_for([&] { return state().comparison().has_value(); });
    user_.finish();
    const Comparison comparison = state().comparison().value();
    VERIFY_CONTAINS(user_.label("whole_model"), qt(time_text(comparison.race.latency_ms)) + " ±");
    VERIFY_CONTAINS(user_.label("peer"), qt(time_text(comparison.race.peer_ms)) + " ±");
    QCOMPARE(user_.label("peer_ratio_remark"), "the outputs agree");
    VERIFY_CONTAINS(user_.label("layer_sums"), "ONNX Runtime's");
    for (int row = 0; row < user_.rows("tasks"); ++row) {
      VERIFY_CONTAINS(cell(row, TaskModel::kPeer), " ±");
      const auto share = [&](int at) { return cell(at, TaskModel::kShare).remove('%').toDouble(); };
      QVERIFY(row == 0 || share(row) <= share(row - 1));
    }

    const auto longest = std::ranges::max_element(comparison.timeline.calls, {},
                                                  [](const Timeline::Call& call) { return call.time.ms; });
    double middle_ms = longest->time.ms / 2;
    for (auto call = comparison.timeline.calls.begin(); call != longest; ++call) middle_ms += call->time.ms;
    const size_t task = state().task_named(longest->task);
    user_.selection().select_task((task + 1) % state().tasks().size());
    user_.settle();
    user_.click_point("timeline", {middle_ms, 1});
    QCOMPARE(user_.selection().task(), task);

    auto& table = user_.find<TableView>("tasks");
    user_.click_row("tasks", 0);
    QTest::mouseDClick(table.viewport(), Qt::LeftButton, {}, table.visualRect(table.currentIndex()).center());
    QVERIFY(user_.find<QWidget>("workbench_workspace").isVisible());
  }

  void one_size_serves_every_panel_and_every_task() {
    if (cuda_) QSKIP("A session that predicts has no times by size.");
    const QString file = user_.path("ranged.rnl");
    write_file(file.toStdString(),
               "size N = 1..64\ninput a[N, 24]\ninput b[24, 40]\ninput c[7, 9]\n"
               "y[i, j] = sum(k; a[i, k] * b[k, j])\nz[i] = sum(k; c[i, k])\noutput y, z\n");
    user_.start_session(file, "ranged", target(), 6);
    user_.finish();
    QCOMPARE(state().tasks().size(), 2);
    user_.go_to("sizes_panel");
    const std::vector<double> times_ms = times_by_size(state(), 0).best_ms;
    for (const auto& [size, ms] : {std::pair{64, times_ms.back()}, std::pair{1, times_ms.front()}}) {
      user_.find<QSlider>("size_N").setValue(size);
      user_.selection().select_task(1);
      user_.selection().select_task(0);
      user_.go_to("sizes_panel");
      QCOMPARE(user_.series("model_by_size", "chosen size").points.at(0).x, size);
      QCOMPARE(user_.find<TableView>("tasks").currentIndex().siblingAtColumn(TaskModel::kBest).data(),
               qt(time_text(ms)));
      const std::vector<SizeValues>& timed = state().header().typical_sizes;
      QCOMPARE(user_.label("kernel_sum_remark"),
               "at " + qt(sizes_text(size == 1 ? timed.front() : timed.back())));
      user_.go_to("graph_panel");
      QCOMPARE(user_.find<GraphView>().figures().at(0).best->ms, ms);
    }
  }
};

int main(int argc, char** argv) { return test_on_both_devices<ModelWorkspaceTest>(argc, argv); }

#include "model_workspace_test.moc"
