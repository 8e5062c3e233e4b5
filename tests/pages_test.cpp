// Each page of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QAbstractItemModelTester>
#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QPushButton>
#include <QSpinBox>

#include "engine/backend/cuda/nvrtc.h"
#include "sessions/charts/session_charts.h"
#include "tests/gui/driver.h"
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

class PagesTest : public QObject {
  Q_OBJECT

 public:
  explicit PagesTest(bool cuda) : cuda_(cuda) {}

 private:
  bool cuda_;
  Driver user_;

  const SessionState& state() const { return user_.state(); }
  const Trial& selected() const { return state().trials()[user_.bench().trial().value()]; }
  QString workload() const { return "dense:m=60,n=90,k=128"; }
  QString target() const { return cuda_ ? "A100" : "CPU"; }
  /// A knob of the register tile, and one of the other axis.
  std::string tile() const { return cuda_ ? "m_virtual" : "m_reg"; }
  std::string other_tile() const { return cuda_ ? "n_thread" : "n_reg"; }

  void paste(const std::string& text) const {
    QGuiApplication::clipboard()->setText(qt(text));
    user_.click("paste");
    user_.settle();
  }

  NamedSchedule draft() const {
    user_.click("copy");
    Subject subject = user_.bench().subject().value();
    subject.schedule = parse_schedule(QGuiApplication::clipboard()->text().toStdString(), *subject.space);
    return subject.named();
  }

 private slots:
  void initTestCase() {
    if (cuda_ && !why_cuda_cannot_compile(80).empty()) QSKIP("This build has no NVRTC.");
    for (const char* page : kSessionPages) {
      user_.go_to(page);
    }
    for (const TableView* table : user_.window().findChildren<TableView*>()) {
      new QAbstractItemModelTester(qobject_cast<QSortFilterProxyModel*>(table->model())->sourceModel(),
                                   table->model());
    }
    user_.start_session(workload(), "other", target(), 3);
    user_.finish();
    user_.start_session(workload(), "own", target(), cuda_ ? 12 : 48);
    user_.finish();
  }

  void init() { user_.bench().select_trial(0); }

  void overview() {
    user_.go_to("overview_page");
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

  void diagnosis() {
    user_.go_to("diagnosis_page");
    VERIFY_CONTAINS(user_.label("diagnosis"), cuda_ ? "It is predicted to take" : "It takes");
    double sum_ms = 0;
    for (int row = 0; row < user_.rows("time_split"); ++row)
      sum_ms += user_.cell("time_split", row, "ms").toDouble();
    QVERIFY(std::abs(sum_ms / state().standing_ms(0).value() - 1) < 0.01);
    const auto& picture = static_cast<LaunchPicture&>(user_.find<QWidget>("launch"));
    QCOMPARE(picture.isVisible(), cuda_);
    if (cuda_)
      QCOMPARE(picture.launch().block.count() %
                   (selected().knobs.at("m_thread") * selected().knobs.at("n_thread")),
               0);
  }

  void convergence() {
    user_.go_to("convergence_page");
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
    QCOMPARE(user_.bench().trial(), gradient.ids.back());
    VERIFY_CONTAINS(user_.label("heading"), QString("Trial %1,").arg(selected().id));
    QVERIFY(!user_.find<QCheckBox>("follow").isChecked());

    const QPointF before = plot.pixel_of(gradient.points.front());
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Plus);
    user_.trigger("previous");
    QVERIFY(plot.pixel_of(gradient.points.front()).x() < before.x() - 5);

    // A drag moves the picture with the pointer, and selects nothing.
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Home);
    const QPoint grip = plot.pixel_of(gradient.points.front()).toPoint(), way(30, -20);
    const std::optional<size_t> trial = user_.bench().trial();
    QWidget* canvas = plot.childAt(grip);
    QTest::mousePress(canvas, Qt::LeftButton, {}, grip);
    QTest::mouseMove(canvas, grip + way);
    QTest::mouseRelease(canvas, Qt::LeftButton, {}, grip + way);
    QVERIFY(QLineF(plot.pixel_of(gradient.points.front()), grip + way).length() < 15);
    QCOMPARE(user_.bench().trial(), trial);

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
    user_.bench().select_trial(static_cast<size_t>(
        std::ranges::find(state().trials(), descent.sketch, &Trial::sketch) - state().trials().begin()));
    user_.go_to("landscape_page");
    // At their largest, these two need too many threads or registers.
    const std::string across = cuda_ ? "m_thread" : "m_reg";
    user_.choose("knob_across", qt(across));
    user_.choose("knob_up", cuda_ ? "n_thread" : "n_reg");
    user_.set_number("round", 1);
    user_.set_number("seed_number", 1);
    user_.settle();
    QCOMPARE(user_.bench().knob(), across);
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
    user_.go_to("trials_page");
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

  void loop_nest() {
    if (cuda_) user_.bench().select_trial(0);  // The GPU's sketches differ in their knobs.
    user_.go_to("nest_page");
    auto& tree = user_.find<NestTree>();
    const auto with = [&](const QString& text, int column) {
      return tree.findItems(text, Qt::MatchContains | Qt::MatchRecursive, column);
    };
    QVERIFY(!with(cuda_ ? "threads" : "vector", NestTree::kKind).empty());
    QVERIFY(with(qt(tile()), NestTree::kText).empty());
    VERIFY_CONTAINS(user_.code("source"), cuda_ ? "__global__" : "define");
    user_.click("symbolic");
    user_.settle();
    tree.setCurrentItem(with("< " + qt(tile()), NestTree::kText).at(0));
    QCOMPARE(user_.bench().knob(), tile());
    QCOMPARE(tree.currentItem()->text(NestTree::kExtent).toInt(), selected().knobs.at(tile()));
    tree.setCurrentItem(tree.topLevelItem(0)->child(0));
    const std::vector<Touch>& touches = static_cast<TilePicture&>(user_.find<QWidget>("tiles")).touches();
    QCOMPARE(std::ranges::find(touches, Scope::Output, &Touch::scope)->bytes, 60 * 90 * 4);
    if (cuda_) return;
    user_.choose("source_listing", "After each pass");
    user_.settle();
    VERIFY_CONTAINS(user_.code("source"), "-- specialize: ");
    VERIFY_CONTAINS(user_.code("machine"), ".globl");
  }

  void formulas() {
    user_.go_to("formulas_page");
    QVERIFY(user_.rows("formulas") <= 12 && user_.cell("formulas", 0, "Sensitivity").toDouble() != 0);
    user_.type("formula_filter", "accumulators y.update");
    QCOMPARE(user_.rows("formulas"), 1);
    user_.click_row("formulas", 0);
    user_.settle();
    VERIFY_CONTAINS(static_cast<FormulaView&>(user_.find<QWidget>("exact")).plain_text(), qt(tile()));
    const int row = static_cast<int>(user_.bench().subject()->knob_named(tile()).value());
    user_.click_row("derivatives", row);
    user_.settle();
    // The accumulators are in proportion to each side of the register tile.
    const double each =
        user_.cell("formulas", 0, "Value").toDouble() / static_cast<double>(selected().knobs.at(tile()));
    QCOMPARE(user_.cell("derivatives", row, 2).toDouble(), each);
    for (const char* curve : {"exact", "smoothed"}) {
      const ChartPoint end = user_.series("response", curve).points.back();
      QCOMPARE(end.y, each * end.x);
    }
  }

  void editor() {
    user_.go_to("editor_page");
    const NamedSchedule start = draft();
    QCOMPARE(start.knobs, selected().knobs);
    const QString nest = user_.code("draft");
    user_.set_number(qt(tile()), 1000);
    user_.settle();
    VERIFY_CONTAINS(user_.label("verdict"), "Not legal: " + qt(tile()) + " is 1000");
    QVERIFY(!user_.find<QPushButton>("measure").isEnabled());
    user_.click("undo");
    user_.settle();
    QCOMPARE(user_.code("draft"), nest);
    QVERIFY(user_.find<CodeView>("draft").marked_lines().empty());

    paste(start.sketch + " " + tile() + "=2");
    VERIFY_CONTAINS(user_.dismiss_message(), "is missing");
    NamedSchedule edited = start;
    edited.knobs[tile()] = 1;
    edited.knobs[other_tile()] = 1;
    paste(schedule_text(edited));
    VERIFY_CONTAINS(user_.label("verdict"), "Predicted");
    QVERIFY(user_.code("draft") != nest);
    QVERIFY(!user_.find<CodeView>("draft").marked_lines().empty());
    user_.click("measure");
    user_.finish();
    const Trial measured = state().trials().back();
    QVERIFY(measured.origin == kManualOrigin && measured.knobs == edited.knobs);
    QCOMPARE(measured.result.status, cuda_ ? TrialStatus::Predicted : TrialStatus::Ok);
    VERIFY_CONTAINS(user_.label("standing"), QString("rial %1").arg(measured.id));

    user_.click(("lock_" + tile()).c_str());
    const size_t before = state().trials().size();
    user_.click("search");
    Driver::wait_for([&] { return state().trials().size() >= before + 6; });
    user_.bench().session().stop();
    user_.finish();
    for (const Trial& trial : std::span(state().trials()).subspan(before)) {
      QVERIFY(trial.origin == "nearby" && trial.knobs.at(tile()) == 1);
    }
  }

  void compare() {
    user_.go_to("compare_page");
    QVERIFY(!user_.find<QPushButton>("why").isEnabled());
    const auto manual = std::ranges::find(state().trials(), kManualOrigin, &Trial::origin);
    QVERIFY(manual != state().trials().end());
    user_.click("pin");
    user_.bench().select_trial(static_cast<size_t>(manual - state().trials().begin()));
    user_.settle();
    QVERIFY(user_.code("first_nest") != user_.code("second_nest") && user_.rows("feature_differences") > 0);
    const size_t before = state().trials().size();
    user_.click("why");
    user_.finish();
    VERIFY_CONTAINS(user_.label("finding"), cuda_ ? "By prediction" : "Side by side");
    QStringList explained;
    for (int row = 0; row < user_.rows("knob_differences"); ++row) {
      if (user_.cell("knob_differences", row, "Slowdown") != "-")
        explained << user_.cell("knob_differences", row, "Knob");
    }
    QCOMPARE(explained, QStringList({qt(tile()), qt(other_tile())}));
    QCOMPARE(state().trials().size(), before + 4);
  }

  void exports() {
    user_.go_to("convergence_page");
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

  void the_graph_of_a_model_selects_its_tasks() {
    user_.start_session(QString::fromStdString(model_folder("resnet50_dynamo") / "model.onnx"), "model",
                        target(), 2);
    user_.finish();
    user_.go_to("graph_page");
    auto& graph = user_.find<GraphView>();
    const std::vector<KernelCall>& calls = state().header().calls;
    QCOMPARE(graph.graph_layout().boxes.size(), calls.size());
    QVERIFY(std::ranges::any_of(calls, [](const KernelCall& call) { return call.inputs.size() == 2; }));
    graph.reveal(calls.size() - 1);
    const QPointF last = graph.to_view().map(graph.graph_layout().boxes.back().rect.center());
    QTest::mouseClick(graph.viewport(), Qt::LeftButton, {}, last.toPoint());
    user_.go_to("overview_page");
    QCOMPARE(user_.find<TableView>("tasks").selected(), calls.back().task);
    user_.go_to("editor_page");
    QVERIFY(!user_.find<QPushButton>("measure").isVisible());
  }
};

int main(int argc, char** argv) {
  const QApplication app(argc, argv);
  int failures = 0;
  for (const bool cuda : {false, true}) {
    PagesTest test(cuda);
    failures += QTest::qExec(&test, argc, argv);
  }
  return failures;
}

#include "pages_test.moc"
