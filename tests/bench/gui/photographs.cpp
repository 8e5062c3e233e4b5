#include <QDialog>
#include <QDir>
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

/// Of the tasks whose best has the default's sketch, the one that gained most; and of it the fastest other
/// trial.
void select_telling_trial(const Driver& user) {
  const SessionState& state = user.state();
  const auto gain = [&](size_t index) {
    const TaskProgress& progress = state.progress(index);
    const bool fits = progress.best && progress.default_trial &&
                      state.best_trial(index)->sketch == state.trials()[*progress.default_trial].sketch;
    return fits ? state.tasks()[index].count * (progress.default_ms.value() - progress.best_ms.value()) : 0;
  };
  size_t task = 0;
  for (size_t other = 0; other < state.tasks().size(); ++other) {
    if (gain(other) > gain(task)) task = other;
  }
  user.selection().select_task(task);
  const std::vector<size_t>& trials = state.progress(task).trials;
  user.selection().select_trial(std::ranges::min(trials, {}, [&](size_t position) {
    const Trial& trial = state.trials()[position];
    return std::tuple(trial.origin == "default", trial.sketch != state.trials()[trials.front()].sketch,
                      trial.figure_ms().value_or(HUGE_VAL));
  }));
}

void experiment(const Driver& user) {
  user.go_to("compare_panel");
  if (user.find<QPushButton>("why").isEnabled()) user.click("why");
  user.finish();
  const Subject subject = user.selection().subject().value();
  const auto tile =
      std::ranges::find_if(subject.knobs(), [](const Knob& knob) { return knob.name.ends_with("_reg"); });
  if (tile == subject.knobs().end()) return;
  user.go_to("editor_panel");
  user.set_number(QString::fromStdString(tile->name),
                  std::max<int64_t>(subject.named().knobs.at(tile->name) / 2, 1));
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
  user.go_to("overview_panel");
  if (user.find<QPushButton>("race_peer").isEnabled()) {
    user.type("python", QCoreApplication::applicationDirPath() + "/../venv/bin/python");
    user.click("race_peer");
    Driver::wait_for([&] { return user.state().comparison().has_value(); });
    user.finish();
    user.type("python", "python3");
  }
  select_telling_trial(user);
  const size_t telling = user.selection().trial().value();
  const size_t untuned = user.selection().progress().default_trial.value();
  experiment(user);
  for (const auto& [theme, shade] : kThemes) {
    ui::apply_theme(theme);
    for (const QSize size : {QSize(1366, 768), QSize(1920, 1080)}) {
      user.window().resize(size);
      for (const char* page : testing::kWorkspaces) {
        // A tuned kernel has little to be advised on.
        user.selection().select_trial(std::string_view(page) == "diagnosis_page" ? untuned : telling);
        user.go_to(page);
        save(user.window(), QString("%1/%2-%3-%4.png")
                                .arg(folder, QString(page).remove("_workspace"), shade)
                                .arg(size.width()));
        ensure(user.window().size() == size, std::string(page) + " does not fit the screen");
      }
    }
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
  photograph_consent(user, folder);
}

}  // namespace runnel::bench
