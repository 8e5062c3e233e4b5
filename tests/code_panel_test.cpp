// The real window's nest, tiles and code, on a CPU session and on a CUDA one that only predicts.

#include <QDockWidget>
#include <QPushButton>
#include <QSignalSpy>

#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/share_gutter.h"
#include "ui/widgets/theme.h"
#include "ui/widgets/tile_picture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class CodePanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  NestTree& tree() const { return user_.find<NestTree>(); }
  QList<QTreeWidgetItem*> rows_with(const QString& text, int column) const {
    return tree().findItems(text, Qt::MatchContains | Qt::MatchRecursive, column);
  }
  const LineShares& shares_in(const char* gutter) const {
    return dynamic_cast<ShareGutter&>(user_.find<QWidget>(gutter)).shares();
  }
  static double percent_in(const QTreeWidgetItem* row, int column) {
    return row->text(column).remove('%').toDouble();
  }

 private slots:
  void tmp() {
    user_.window().resize(1366, 768);
    user_.selection().session().open({qEnvironmentVariable(cuda_ ? "G" : "C").toStdString()}, std::nullopt);
    Driver::wait_for([&] { return user_.selection().subject().has_value(); });
    if (!cuda_) user_.selection().select_task(2);
    for (const char* panel : {"nest_panel", "tiles_panel", "code_panel"}) user_.go_to(panel);
    user_.settle();
    QWidget sheet;
    for (auto [name, r] :
         {std::pair("nest_panel", QRect(0, 0, 480, 300)), std::pair("tiles_panel", QRect(0, 305, 480, 200)),
          std::pair("code_panel", QRect(490, 0, 400, 300)),
          std::pair("source_panel", QRect(490, 305, 400, 200))}) {
      QWidget* w = user_.find<QDockWidget>(name).widget();
      w->setParent(&sheet);
      w->setGeometry(r);
      w->show();
    }
    sheet.resize(890, 505);
    sheet.show();
    if (!cuda_) {
      user_.selection().select_task(4);
      QTest::qWait(2000);
      user_.selection().select_task(2);
      QTest::qWait(4000);
    }
    for (int dark : {0, 1}) {
      apply_theme(dark ? Theme::Dark : Theme::Light);
      QTest::qWait(500);
      sheet.grab().save(QString("/tmp/profile_%1_%2.png").arg(cuda_).arg(dark));
    }
    for (QWidget* w : sheet.findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) w->setParent(&user_.window());
    auto cpu = [] {
      timespec t;
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
      return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
    };
    for (size_t k = 0; k < 4; ++k) {
      const Subject s = user_.selection()
                            .subject_of(user_.selection().progress().trials[std::min(
                                k, user_.selection().progress().trials.size() - 1)])
                            .value();
      const double z = cpu();
      {
        auto v = s.evaluation();
        for (auto& st : s.sketch_space().profile().statements) v(st.time_share);
      }
      qDebug() << "shares" << cpu() - z;
      const double a = cpu();
      s.nest();
      const double b = cpu();
      auto rows = outline_of(s, false);
      const double c = cpu();
      tree().show_outline(rows, s.target);
      tree().show_selection("", "");
      const double d = cpu();
      tree().viewport()->repaint();
      qDebug() << s.sketch().name.c_str() << "nest" << b - a << "outline" << c - b << "tree" << d - c
               << "paint" << cpu() - d;
    }
  }
  void ini() {
    user_.selection().select_trial(0);
    for (const char* panel : {"nest_panel", "tiles_panel", "code_panel"}) user_.go_to(panel);
  }

  void a_loop_shows_its_knob_and_its_tiles() {
    QVERIFY(!rows_with(cuda_ ? "threads" : "vector", NestTree::kText).empty());
    QVERIFY(rows_with(qt(tile()), NestTree::kText).empty());
    user_.click("symbolic");
    user_.settle();
    tree().setCurrentItem(rows_with("< " + qt(tile()), NestTree::kText).at(0));
    QCOMPARE(user_.selection().knob(), tile());
    QCOMPARE(tree().currentItem()->text(NestTree::kExtent).toInt(), selected().knobs.at(tile()));
    user_.selection().select_knob(other_tile());
    VERIFY_CONTAINS(tree().currentItem()->text(NestTree::kText), qt(other_tile()));
    tree().setCurrentItem(tree().topLevelItem(0)->child(0));
    const std::vector<Touch>& touches = user_.find<TilePicture>().touches();
    QCOMPARE(std::ranges::find(touches, Scope::Output, &Touch::scope)->bytes, 60 * 90 * 4);
    user_.click("symbolic");
  }

  void a_buffer_narrows_the_tinted_code() {
    user_.go_to("source_panel");
    VERIFY_CONTAINS(user_.code("source"), cuda_ ? "__global__" : "define");
    tree().setCurrentItem(tree().topLevelItem(0)->child(0));
    const std::set<int>& marked = user_.find<CodeView>("source").marked_lines();
    const size_t of_loop = marked.size();
    QTest::keyClick(&user_.find<TilePicture>(), Qt::Key_Right);
    QVERIFY(!marked.empty() && marked.size() < of_loop);
    QTest::keyClick(&user_.find<TilePicture>(), Qt::Key_Left);
    QCOMPARE(marked.size(), of_loop);
  }

  void the_code_waits_until_the_schedule_rests() {
    const QString code = user_.code("machine");
    const QTreeWidgetItem* region = tree().topLevelItem(0);
    for (const size_t trial : {1, 2, 0}) user_.selection().select_trial(trial);
    QSignalSpy rewritten(&user_.find<CodeView>("machine"), &CodeView::textChanged);
    user_.settle();
    QCOMPARE(rewritten.count(), 0);
    user_.selection().select_trial(1);
    user_.settle();
    QVERIFY(user_.code("machine") != code);
    QCOMPARE(tree().topLevelItem(0), region);
  }

  void a_profile_shows_beside_the_estimate() {
    const QTreeWidgetItem* region = tree().topLevelItem(0);
    QVERIFY(percent_in(region, NestTree::kEstimated) > 0 && region->text(NestTree::kMeasured).isEmpty());
    QCOMPARE(user_.find<QPushButton>("profile").isVisible(), !cuda_);
    QCOMPARE(tree().isColumnHidden(NestTree::kMeasured), cuda_);
    if (cuda_) {
      VERIFY_CONTAINS(user_.label("sampling"), "no sampled profile on a GPU");
      return;
    }
    user_.click("profile");
    Driver::wait_for([&] { return user_.label("sampling").contains("samples"); });
    user_.finish();
    const QTreeWidgetItem* waiting = rows_with("waiting", NestTree::kText).at(0);
    QVERIFY(std::abs(percent_in(region, NestTree::kMeasured) + percent_in(waiting, NestTree::kMeasured) -
                     100) < 0.2);
    QVERIFY(!user_.label("counters").isEmpty());

    QVERIFY(shares_in("machine_shares").is_by_instruction);
    user_.click("machine_hottest");
    const auto& assembly = user_.find<CodeView>("machine");
    QCOMPARE(assembly.textCursor().blockNumber(), shares_in("machine_shares").hottest().front());
    user_.go_to("source_panel");
    QVERIFY(!shares_in("source_shares").is_by_instruction && !shares_in("source_shares").hottest().empty());

    user_.selection().select_trial(1);
    user_.go_to("code_panel");
    QVERIFY(region->text(NestTree::kMeasured).isEmpty() && shares_in("machine_shares").shares.empty());
  }

  void every_pass_can_be_shown() {
    user_.go_to("source_panel");
    user_.choose("source_listing", "After each pass");
    user_.settle();
    VERIFY_CONTAINS(user_.code("source"), "-- specialize: ");
  }
};

int main(int argc, char** argv) { return test_on_both_devices<CodePanelTest>(argc, argv); }

#include "code_panel_test.moc"
