// The model workspace of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QPushButton>
#include <QSpinBox>

#include "engine/backend/cuda/nvrtc.h"
#include "sessions/charts/session_charts.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/session_tables.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/formula_view.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/launch_picture.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/tile_picture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class ModelWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void overview() {
    user_.go_to("overview_panel");
    const TaskProgress& progress = state().progress(0);
    QCOMPARE(user_.cell("tasks", 0, TaskModel::kTrials).toInt(), cuda_ ? 12 : 48);
    QCOMPARE(user_.cell("tasks", 0, TaskModel::kBest), figure_string(progress.best_ms));
    QCOMPARE(user_.cell("tasks", 0, TaskModel::kShare), "100%");
    QCOMPARE(user_.series("total", "best schedules").points.back().y, progress.best_ms);
    QCOMPARE(user_.series("roofline", "tasks").points.at(0).y, gflops(state().tasks()[0], progress.best_ms));
    QCOMPARE(user_.find<QPushButton>("race_peer").isEnabled(), !cuda_);
    QCOMPARE(user_.label("headline").startsWith("Predicted, not measured"), cuda_);
  }

  void a_matrix_instruction_keeps_its_true_rate_under_a_roof_of_its_own() {
    const RooflinePoint point{.work = {.flops = 8e9, .bytes = 1e7, .rate = 16}, .bound = {}, .best_ms = 2};
    const Chart chart = roofline_chart(state(), {point}, 0);
    const auto first_point_of = [&](const char* name) {
      const auto found = std::ranges::find(chart.series, name, &Series::name);
      return found == chart.series.end() ? ChartPoint() : found->points.front();
    };
    QCOMPARE(first_point_of("tasks"), ChartPoint(800, 4000));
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
    graph.reveal(calls.size() - 1);
    const QPointF last = graph.to_view().map(graph.graph_layout().boxes.back().rect.center());
    QTest::mouseClick(graph.viewport(), Qt::LeftButton, {}, last.toPoint());
    user_.go_to("overview_panel");
    QCOMPARE(user_.find<TableView>("tasks").selected(), calls.back().task);
    user_.go_to("editor_panel");
    QVERIFY(!user_.find<QPushButton>("measure").isVisible());
  }
};

int main(int argc, char** argv) { return test_on_both_devices<ModelWorkspaceTest>(argc, argv); }

#include "model_workspace_test.moc"
