// The search workspace of the real window, on a CPU session and on a CUDA one that only predicts.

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

class SearchWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void convergence() {
    user_.go_to("convergence_panel");
    const auto& plot = user_.find<Plot>("convergence");
    size_t dots = 0;
    for (const Series& series : plot.chart().series) dots += series.ids.size();
    QCOMPARE(dots, state().trials().size());
    const std::optional<double> best_ms = state().progress(0).best_ms;
    QCOMPARE(user_.series("convergence", "the best").points.back().y, best_ms);
    QCOMPARE(plot.chart().y.label.starts_with("predicted"), cuda_);
    QCOMPARE(user_.find<Plot>("accuracy").chart().note.empty(), !cuda_);

    const Series gradient = user_.series("convergence", "gradient");
    user_.click_point("convergence", gradient.points.back());
    QCOMPARE(user_.selection().trial(), gradient.ids.back());
    VERIFY_CONTAINS(user_.label("heading"), QString("Trial %1,").arg(selected().id));
    QVERIFY(!user_.find<QCheckBox>("follow").isChecked());

    const QPointF before = plot.pixel_of(gradient.points.front());
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Plus);
    user_.trigger("previous");
    QVERIFY(plot.pixel_of(gradient.points.front()).x() < before.x() - 5);

    // A drag moves the picture with the pointer, and selects nothing.
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Home);
    const QPoint grip = plot.pixel_of(gradient.points.front()).toPoint(), way(30, -20);
    const std::optional<size_t> trial = user_.selection().trial();
    QWidget* canvas = plot.childAt(grip);
    QTest::mousePress(canvas, Qt::LeftButton, {}, grip);
    QTest::mouseMove(canvas, grip + way);
    QTest::mouseRelease(canvas, Qt::LeftButton, {}, grip + way);
    QVERIFY(QLineF(plot.pixel_of(gradient.points.front()), grip + way).length() < 15);
    QCOMPARE(user_.selection().trial(), trial);

    user_.choose("up", "GFLOP/s");
    user_.choose("across", "by time");
    QCOMPARE(user_.series("convergence", "the best").points.back().y, gflops(state().tasks()[0], best_ms));
    user_.click("overlay");
    user_.give_path(user_.path("other"));
    QCOMPARE(user_.series("convergence", cuda_ ? "other (predicted)" : "other").points.back().y,
             gflops(state().tasks()[0], read_session(user_.path("other").toStdString()).progress(0).best_ms));
  }

  void landscape() {
    const Descent& descent = state().progress(0).descents.begin()->second;
    user_.selection().select_trial(static_cast<size_t>(
        std::ranges::find(state().trials(), descent.sketch, &Trial::sketch) - state().trials().begin()));
    user_.go_to("landscape_panel");
    // At their largest, these two need too many threads or registers.
    const std::string across = cuda_ ? "m_thread" : "m_reg";
    user_.choose("knob_across", qt(across));
    user_.choose("knob_up", cuda_ ? "n_thread" : "n_reg");
    user_.set_number("round", 1);
    user_.set_number("seed_number", 1);
    user_.settle();
    QCOMPARE(user_.selection().knob(), across);
    const HeatMap heat = user_.find<Plot>("landscape").chart().heat.value();
    QVERIFY(!heat.shaded.front() && heat.shaded.back() && heat.range.low < heat.range.high);
    const std::vector<ChartPoint> path = user_.series("landscape", "descent").points;
    const auto column = static_cast<size_t>(std::ranges::find(descent.names, across) - descent.names.begin());
    QCOMPARE(path.size(), descent.paths.front().size());
    QCOMPARE(path.back().x, descent.paths.front().back()[column]);
    QVERIFY(!user_.series("landscape", "rounded").points.empty());

    user_.click("replay");
    Driver::wait_for([&] { return user_.series("landscape", "descent").points.size() < path.size(); });
    VERIFY_CONTAINS(user_.label("story"), "the smoothed cost is");
    QCOMPARE(user_.cell("replay_knobs", 0, "Trial"), "-");
    Driver::wait_for([&] { return user_.label("story").contains("Trial ", Qt::CaseInsensitive); });
    QVERIFY(user_.cell("replay_knobs", 0, "Trial").toInt() > 0);
    const Series trials = user_.series("landscape", "trials");
    user_.click_point("landscape", trials.points.front());
    QCOMPARE(selected().knobs.at(across), trials.points.front().x);
  }

  void trials() {
    user_.go_to("trials_panel");
    QCOMPARE(user_.rows("trials"), std::ssize(state().trials()));
    user_.find<TableView>("trials").sortByColumn(TrialModel::kForecast, Qt::AscendingOrder);
    user_.click_row("trials", 0);
    QCOMPARE(selected().predicted_ms,
             std::ranges::min(state().trials(), {}, &Trial::predicted_ms).predicted_ms);
    QCOMPARE(user_.cell("trials", 0, TrialModel::kInterval).contains(" to "), !cuda_);
    user_.type("trial_filter", "DEFAULT " + qt(tile()));
    Driver::wait_for([&] { return user_.rows("trials") == 1; });
    QCOMPARE(user_.cell("trials", 0, TrialModel::kNumber), "1");
  }

  void exports() {
    user_.go_to("convergence_panel");
    const auto exported = [&](const char* action, const QString& name) {
      user_.trigger(action);
      user_.give_path(user_.path(name));
      return read_file(user_.path(name).toStdString());
    };
    QCOMPARE(exported("export", "log.jsonl"), read_file(log_path(user_.path("own").toStdString())));
    QCOMPARE(std::ranges::count(exported("export_csv", "trials.csv"), '\n'),
             std::ssize(state().trials()) + 1);
    QVERIFY(exported("export_png", "plot.png").starts_with("\x89PNG"));
    QVERIFY(exported("export_pdf", "plot.pdf").starts_with("%PDF"));
    VERIFY_CONTAINS(qt(exported("export_html", "report.html")), "<svg");
    user_.trigger("export_library");
    user_.type("library_folder", user_.path("library"));
    user_.click("library_export");
    VERIFY_CONTAINS(user_.dismiss_message(), "kernel");
    VERIFY_CONTAINS(qt(read_file(user_.path("library/model.h").toStdString())), "model_run");
    if (!cuda_) {
      VERIFY_CONTAINS(qt(exported("export_t4", "t4.json")), "configuration");
      return;
    }
    user_.trigger("export_t4");
    user_.give_path(user_.path("t4.json"));
    VERIFY_CONTAINS(user_.dismiss_message(), "predict");
  }
};

int main(int argc, char** argv) { return test_on_both_devices<SearchWorkspaceTest>(argc, argv); }

#include "search_workspace_test.moc"
