// A tolerance in the real window: from the dialog to the slider, and on to another one.

#include <QCheckBox>
#include <QDoubleSpinBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSlider>

#include "engine/support/files.h"
#include "tests/gui/driver.h"
#include "tests/support/rounded_models.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/graph_view.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class AccuracyPanelTest : public QObject {
  Q_OBJECT

  Driver user_;

  QStringList methods() const {
    QStringList all;
    for (int row = 0; row < user_.rows("layer_methods"); ++row)
      all << user_.cell("layer_methods", row, "Method");
    return all;
  }

 private slots:
  void a_session_without_one_says_how_to_get_it() {
    user_.start_session("dense:m=8,n=16,k=4", "plain", "CPU", 1);
    user_.finish();
    user_.go_to("accuracy_panel");
    VERIFY_CONTAINS(user_.label("accuracy_summary"), "no tolerance");
    QVERIFY(!user_.find<QSlider>("tolerance_slider").isVisible());
  }

  void the_dialog_asks_for_samples_and_then_starts() {
    save_classifier_samples(user_.path("samples").toStdString(), 4);
    write_file(user_.path("model.rnl").toStdString(),
               "input x[24, 256]\nconst up[256, 512], down[512, 96]\n"
               "wide[m, k] = relu(sum(c; x[m, c] * up[c, k]))\ny[m, n] = sum(k; wide[m, k] * down[k, n])");
    user_.trigger("new");
    user_.type("workload", user_.path("model.rnl"));
    user_.type("folder", user_.path("rounded"));
    user_.find<QDoubleSpinBox>("tolerance").setValue(0.3);
    user_.settle();
    VERIFY_CONTAINS(user_.label("check"), "Then name that folder under Accuracy");
    user_.type("samples", user_.path("samples"));
    // With a worker, the choice goes by predicted times, and so is the same in every run.
    user_.find<QPlainTextEdit>("worker").setPlainText(qt(beside_executable("runnel-worker")));
    user_.start_session(user_.path("model.rnl"), "rounded", "CPU", 2);
    user_.finish();
    VERIFY_CONTAINS(user_.window().windowTitle(), "within 0.3");
  }

  void the_panel_shows_the_choice_and_the_graph_its_methods() {
    user_.go_to("accuracy_panel");
    QVERIFY(user_.state().header().workload.choice);
    const Choice& choice = *user_.state().header().workload.choice;
    VERIFY_CONTAINS(user_.label("accuracy_summary"), "Within the tolerance 0.3");
    QCOMPARE(user_.series("speed_by_error", "expected").points.size(), choice.steps.size());
    QCOMPARE(user_.series("speed_by_error", "in use, on held-out samples").points.front().x,
             choice.held_out_error());
    QCOMPARE(methods().size(), 2);
    QVERIFY(!methods().contains("exact"));
    const auto share = [&](int row) {
      return user_.cell("layer_methods", row, "Error").remove('%').toDouble();
    };
    QVERIFY(share(0) >= share(1) && std::abs(share(0) + share(1) - 100) <= 1);

    user_.go_to("graph_panel");
    auto& by_method = user_.find<QCheckBox>("by_method");
    QVERIFY(by_method.isChecked());
    const QImage coloured = user_.find<GraphView>().grab().toImage();
    by_method.toggle();
    QVERIFY(user_.find<GraphView>().grab().toImage() != coloured);
  }

  void the_slider_previews_another_and_the_button_takes_it() {
    user_.go_to("accuracy_panel");
    QVERIFY(!user_.find<QPushButton>("retune").isEnabled());
    const QStringList before = methods();
    QTest::keyClick(&user_.find<QSlider>("tolerance_slider"), Qt::Key_Home);
    QCOMPARE(user_.series("speed_by_error", "tolerance").points.front().x, 1e-4);
    QVERIFY(methods() != before);
    QCOMPARE(user_.state().header().workload.choice->tolerance, 0.3);

    user_.click("retune");
    user_.finish();
    QCOMPARE(user_.state().header().workload.choice->tolerance, 1e-4);
    user_.go_to("accuracy_panel");
    VERIFY_CONTAINS(user_.label("accuracy_summary"), "the tolerance 0.0001");
    QVERIFY(!user_.find<QPushButton>("retune").isEnabled());
  }
};

QTEST_MAIN(AccuracyPanelTest)
#include "accuracy_panel_test.moc"
