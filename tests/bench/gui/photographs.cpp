#include <QDialog>
#include <QDir>
#include <QDockWidget>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTabWidget>
#include <QTest>

#include "tests/bench/gui/commands.h"
#include "tests/gui/driver.h"
#include "ui/widgets/theme.h"

namespace runnel::bench {
namespace {

using testing::Driver;

constexpr std::array kThemes{std::pair{ui::Theme::Light, "light"}, std::pair{ui::Theme::Dark, "dark"}};

void save(QWidget& widget, const QString& path) {
  QTest::qWait(60);
  ensure(widget.grab().save(path), "cannot write " + path.toStdString());
}

/// The one whose tuning saved most time.
size_t telling_task(const SessionState& state) {
  return std::ranges::max(state.current_tasks(), {}, [&](size_t task) {
    const TaskProgress& progress = state.progress(task);
    return state.tasks()[task].count * (progress.default_ms.value_or(0) - progress.best_ms.value_or(0));
  });
}

/// Leaves measured trials on a slider, and a profile in the nest.
void experiment(const Driver& user) {
  user.go_to("workbench_workspace");
  for (const Knob& knob : std::vector(user.selection().draft().knobs())) {
    const std::string sweep = "sweep_" + knob.name;
    if (!knob.name.ends_with("_reg") || !user.find<QWidget>(QString::fromStdString(sweep)).isEnabled())
      continue;
    user.click(sweep.c_str());
    user.finish();
  }
  user.selection().follow_best(true);
  user.settle();
  if (user.find<QPushButton>("profile").isVisible()) {
    user.click("profile");
    QTest::qSleep(2000);  // The driver's polling would disturb the samples.
  }
  user.finish();
}

/// A descent from the smallest tiles, frame by frame.
void film_descent(const Driver& user, const QString& folder) {
  user.window().resize(1200, 720);
  user.go_to("workbench_workspace");
  Schedule smallest = user.selection().draft().schedule;
  smallest.knobs = round_knobs(user.selection().draft().knobs(), std::vector(smallest.knobs.size(), 1.0),
                               Snap::EvenSplits);
  user.selection().commit_draft(smallest);
  user.finish();
  std::vector<QPixmap> frames{user.window().grab()};
  QTimer shutter;
  QObject::connect(&shutter, &QTimer::timeout, [&] {
    if (user.selection().is_previewing()) frames.push_back(user.window().grab());
  });
  shutter.start(60);
  user.click("descend");
  user.finish();
  frames.push_back(user.window().grab());
  for (size_t at = 0; at < frames.size(); ++at) {
    const QString path = QString("%1/descent-%2.png").arg(folder).arg(at, 3, 10, QChar('0'));
    ensure(frames[at].save(path), "cannot write " + path.toStdString());
  }
}

/// Each workspace as it opens, and at the middle size also each panel that lies behind a tab.
void photograph_workspaces(const Driver& user, const QString& folder, const char* shade) {
  for (const QSize size : {QSize(1024, 600), QSize(1366, 768), QSize(1920, 1080)}) {
    user.window().resize(size);
    const auto take = [&](const QString& name) {
      user.go_to(qPrintable(name));
      save(user.window(), QString("%1/%2-%3-%4.png")
                              .arg(folder, QString(name).remove("_workspace"), shade)
                              .arg(size.width()));
      ensure(user.window().size() == size, name.toStdString() + " does not fit the screen");
    };
    for (const char* workspace : testing::kWorkspaces) {
      user.go_to(workspace);
      user.trigger("reset_panels");
      take(workspace);
      QStringList hidden;
      for (const QDockWidget* dock : user.find<QWidget>(workspace).findChildren<QDockWidget*>()) {
        if (size.width() == 1366 && dock->widget()->isHidden()) hidden << dock->objectName();
      }
      for (const QString& panel : hidden) take(panel);
    }
  }
}

/// The question that a session with workers asks before it resumes.
void photograph_consent(Driver& user, const QString& folder) {
  user.trigger("new");
  user.find<QPlainTextEdit>("worker").setPlainText(
      QString("env '%1/runnel-worker'").arg(QCoreApplication::applicationDirPath()));
  user.start_session("dense:m=8,n=16,k=4", "remote", "CPU", 2);
  user.finish();
  user.restart();
  user.window().open_argument(user.path("remote"));
  user.finish();
  user.trigger("start");
  for (const auto& [theme, shade] : kThemes) {
    ui::apply_theme(theme);
    save(user.find<QMessageBox>(), QString("%1/consent-%2.png").arg(folder, shade));
  }
  user.dismiss_message();
}

}  // namespace

void look_at(const QString& session, const QString& place, const QString& stem) {
  const Driver user;
  user.window().open_argument(session);
  user.finish();
  for (const QSize size : {QSize(1366, 768), QSize(1024, 600)}) {
    user.window().resize(size);
    user.go_to(qPrintable(place));
    for (const auto& [theme, shade] : kThemes) {
      ui::apply_theme(theme);
      user.settle();
      save(user.window(), QString("%1-%2-%3.png").arg(stem, shade).arg(size.width()));
    }
  }
}

void photograph(const QString& model, const QString& target, int trials, const QString& folder) {
  Driver user;
  QDir().mkpath(folder);
  user.start_session(model, "session", target, trials);
  user.finish();
  user.go_to("model_workspace");
  if (user.find<QPushButton>("race_peer").isEnabled()) {
    user.type("python", QCoreApplication::applicationDirPath() + "/../venv/bin/python");
    user.click("race_peer");
    Driver::wait_for([&] { return user.state().comparison().has_value(); });
    user.finish();
    user.type("python", "python3");
  }
  user.selection().select_task(telling_task(user.state()));
  experiment(user);
  for (const auto& [theme, shade] : kThemes) {
    ui::apply_theme(theme);
    photograph_workspaces(user, folder, shade);
    user.trigger("new");
    user.settle();
    auto* tabs = user.find<QDialog>().findChild<QTabWidget*>();
    for (int tab = 0; tab < tabs->count(); ++tab) {
      tabs->setCurrentIndex(tab);
      save(user.find<QDialog>(), QString("%1/dialog-%2-%3.png").arg(folder, shade).arg(tab + 1));
    }
    user.find<QDialog>().reject();
    user.settle();
    user.trigger("export_library");
    user.type("library_folder", "library");
    save(user.find<QDialog>("library_dialog"), QString("%1/library-%2.png").arg(folder, shade));
    user.find<QDialog>("library_dialog").reject();
    user.trigger("manual");
    save(*user.find<QWidget>("manual_text").window(), QString("%1/manual-%2.png").arg(folder, shade));
    user.find<QWidget>("manual_text").window()->close();
  }
  ui::apply_theme(ui::Theme::Light);
  film_descent(user, folder);
  photograph_consent(user, folder);
}

}  // namespace runnel::bench
