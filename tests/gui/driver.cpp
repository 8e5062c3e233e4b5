#include "tests/gui/driver.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QSpinBox>
#include <QTest>

#include "engine/support/stopwatch.h"
#include "ui/views/new_session_dialog.h"
#include "ui/widgets/knob_slider.h"
#include "ui/widgets/theme.h"
#include "ui/workspaces/panel.h"

namespace runnel::testing {
namespace {

/// Generous, since no test is about speed.
constexpr double kPatienceS = 240;

template <class Dialog>
Dialog* open_dialog(const QWidget& window) {
  const QList<Dialog*> all = window.findChildren<Dialog*>();
  const auto found = std::ranges::find_if(all, [](const Dialog* dialog) { return dialog->isVisible(); });
  return found == all.end() ? nullptr : *found;
}

}  // namespace

Driver::Driver() {
  QCoreApplication::setOrganizationName("Runnel");
  QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);

  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, path("settings"));
  ui::apply_theme(ui::Theme::Light);
  restart();
}

void Driver::restart() {
  window_.reset();
  window_ = std::make_unique<ui::MainWindow>();
  window_->show();
  ensure(QTest::qWaitForWindowExposed(window_.get()), "the window does not show");
}

QString Driver::label(const char* name) const { return find<QLabel>(name).text(); }
QString Driver::code(const char* name) const { return find<QPlainTextEdit>(name).toPlainText(); }

QString Driver::cell(const char* table, int row, int column) const {
  return find<ui::TableView>(table).model()->index(row, column).data().toString();
}

QString Driver::cell(const char* table, int row, const QString& title) const {
  const QAbstractItemModel& model = *find<ui::TableView>(table).model();
  for (int column = 0; column < model.columnCount(); ++column) {
    if (model.headerData(column, Qt::Horizontal).toString().trimmed().startsWith(title))
      return cell(table, row, column);
  }
  throw std::runtime_error("no column is called " + title.toStdString());
}

Series Driver::series(const char* plot, const QString& name) const {
  const std::vector<Series>& all = find<ui::Plot>(plot).chart().series;
  const auto found = std::ranges::find(all, name.toStdString(), &Series::name);
  return found == all.end() ? Series{} : *found;
}

// The loop sleeps between looks, so that it takes no core from a kernel that is being timed.
void Driver::wait_for(const std::function<bool()>& done, std::source_location where) {
  const Stopwatch watch;
  QEventLoop loop;
  QTimer looks;
  QObject::connect(&looks, &QTimer::timeout, &loop, [&] {
    if (done() || watch.seconds() > kPatienceS) loop.quit();
  });
  looks.start(2);
  loop.exec();
  ensure(watch.seconds() <= kPatienceS, "the wait is over, in vain", where);
}

void Driver::settle() const {
  wait_for([this] { return !window_->busy(); });
  QCoreApplication::processEvents();
}

void Driver::settle_drag() const {
  const auto is_busy = [this](const char* dock) {
    return find<QWidget>(dock).findChild<ui::Panel*>()->busy();
  };
  wait_for([&] {
    return std::ranges::none_of(std::array{"knobs_panel", "nest_panel", "formulas_panel"}, is_busy);
  });
  QCoreApplication::processEvents();
}

void Driver::finish() const {
  settle();
  wait_for([this] { return phase() == ui::SessionController::Phase::Idle; });
  settle();
}

void Driver::trigger(const char* action) const {
  ensure(find<QAction>(action).isEnabled(), std::string(action) + " is disabled");
  find<QAction>(action).trigger();
}

void Driver::go_to(const char* name) const {
  emit selection().panel_wanted(name);
  ensure(find<QWidget>(name).isVisible(), std::string(name) + " does not show");
  settle();
}

void Driver::click(const char* button) const {
  auto& widget = find<QAbstractButton>(button);
  ensure(widget.isEnabled() && widget.isVisible(), std::string(button) + " cannot be clicked");
  QTest::mouseClick(&widget, Qt::LeftButton, {}, {8, widget.height() / 2});
}

void Driver::click_point(const char* plot, ChartPoint point) const {
  const QPoint pixel = find<ui::Plot>(plot).pixel_of(point).toPoint();
  QTest::mouseClick(find<ui::Plot>(plot).childAt(pixel), Qt::LeftButton, {}, pixel);
}

void Driver::click_row(const char* table, int row) const {
  auto& view = find<ui::TableView>(table);
  const QModelIndex index = view.model()->index(row, 0);
  view.scrollTo(index);
  QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(index).center());
}

void Driver::drag(const std::string& knob, int64_t value) const {
  auto& slider = find<ui::KnobSlider>(QString::fromStdString("slider_" + knob));
  ensure(slider.isVisible(), knob + " has no slider on show");
  if (!slider.isSliderDown())
    QTest::mousePress(&slider, Qt::LeftButton, {}, slider.pixel_of(slider.shown_value()));
  const QPoint place = slider.pixel_of(static_cast<double>(value));
  QMouseEvent move(QEvent::MouseMove, place, slider.mapToGlobal(place), Qt::NoButton, Qt::LeftButton, {});
  QCoreApplication::sendEvent(&slider, &move);
}

void Driver::release(const std::string& knob) const {
  QTest::mouseRelease(&find<ui::KnobSlider>(QString::fromStdString("slider_" + knob)), Qt::LeftButton);
}

void Driver::type(const char* field, const QString& text) const {
  auto& edit = find<QLineEdit>(field);
  edit.selectAll();
  QTest::keyClick(&edit, Qt::Key_Delete);
  QTest::keyClicks(&edit, text);
}

void Driver::set_number(const QString& field, int64_t value) const {
  find<QSpinBox>(field).setValue(static_cast<int>(value));
}

void Driver::choose(const char* box, const QString& start_of_text) const {
  auto& choice = find<QComboBox>(box);
  const int wanted = choice.findText(start_of_text, Qt::MatchStartsWith);
  ensure(wanted >= 0, "no such entry: " + start_of_text.toStdString());
  for (int left = choice.count(); left > 0 && choice.currentIndex() != wanted; --left) {
    QTest::keyClick(&choice, choice.currentIndex() < wanted ? Qt::Key_Down : Qt::Key_Up);
  }
}

void Driver::give_path(const QString& chosen) const {
  QDialog* chooser = open_dialog<QFileDialog>(*window_);
  ensure(chooser != nullptr, "no file dialog is open");
  chooser->findChild<QLineEdit*>("fileNameEdit")->setText(chosen);
  chooser->accept();
  settle();
}

QString Driver::dismiss_message() const {
  wait_for([this] { return open_dialog<QMessageBox>(*window_) != nullptr; });
  auto* box = open_dialog<QMessageBox>(*window_);
  QString text = box->text();
  box->reject();
  return text;
}

void Driver::start_session(const QString& workload, const QString& folder, const QString& target,
                           int trials) const {
  if (open_dialog<ui::NewSessionDialog>(*window_) == nullptr) trigger("new");
  type("workload", workload);
  type("folder", path(folder));
  choose("target", target);
  set_number("time", trials > 0 ? 0 : 3600);
  set_number("trials", trials);
  settle();
  ensure(find<QPushButton>("start").isEnabled(), label("check").toStdString());
  click("start");
  wait_for([&] { return window_->session().folder() == path(folder).toStdString(); });
}

}  // namespace runnel::testing
