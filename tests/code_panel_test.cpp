// The real window's nest, tiles and code, on a CPU session and on a CUDA one that only predicts.

#include <QPushButton>
#include <QSignalSpy>

#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/share_gutter.h"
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
  void initTestCase() { tune(); }
  void init() {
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
