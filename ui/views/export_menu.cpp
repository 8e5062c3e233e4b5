#include "ui/views/export_menu.h"

#include <fmt/format.h>

#include <QDir>

#include "engine/deploy/export_library.h"
#include "sessions/exports/apply.h"
#include "sessions/exports/tables.h"
#include "ui/models/text.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/plot.h"

namespace runnel::ui {
namespace {

using Path = std::filesystem::path;

std::string write_log(const Path& folder, const Path& destination) {
  export_jsonl(folder, destination);
  return {};
}

template <auto Write>
std::string write_table(const Path& folder, const Path& destination) {
  Write(folder, read_session(folder), destination, {});
  return {};
}

std::string write_library(const Path& folder, const Path& destination) {
  const SessionState session = read_session(folder);
  const Target& target = session.header().target;
  const Partition partition = load_workload(workload_of(session.header()), target);
  const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, target, &session);
  export_library(partition, schedules, target, "model", destination);
  const auto tuned = std::ranges::count(schedules, std::string(), &AppliedSchedule::why_default);
  const std::string warning = seeded_weights_warning(partition.graph);
  return fmt::format("; {} of its {} tasks have a measured schedule{}{}", tuned, schedules.size(),
                     warning.empty() ? "" : ". ", warning);
}

}  // namespace

ExportMenu::ExportMenu(const Workbench& bench, QWidget* window)
    : QMenu(tr("&Export"), window), bench_(bench), window_(window) {
  add_format(
      "export", tr("&Log as JSON Lines…"), [] { return ".jsonl"; }, write_log)
      ->setShortcut(Qt::CTRL | Qt::Key_E);
  add_format("export_csv", tr("Trials as &CSV…"), [] { return ".csv"; }, write_table<export_csv>);
  add_format(
      "export_t4", tr("Trials as &T4, for Kernel Tuner and KTT…"),
      [this] { return bench_.state().tasks().size() == 1 ? ".json" : "-t4"; }, write_table<export_t4>);
  add_format("export_library", tr("C li&brary…"), [] { return "-library"; }, write_library);
  addSeparator();
  addAction(tr("Plot as &PNG…"), this, [this] { export_plot("png"); })->setObjectName("export_png");
  addAction(tr("Plot as P&DF…"), this, [this] { export_plot("pdf"); })->setObjectName("export_pdf");
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    emit told({});
    show_error(window_, tr("Cannot export"), message);
  });
}

QAction* ExportMenu::add_format(const char* name, const QString& text, const std::function<QString()>& ending,
                                const Writer& write) {
  QAction* action = addAction(text, this, [this, ending, write] {
    if (!bench_.session().has_session()) return;
    if (busy()) return emit told(tr("Another export is still being written."));
    const Path folder = bench_.session().folder();
    ask_to_save(
        window_, tr("Export"), QDir(folder).dirName().replace('.', '_') + ending(),
        [this, folder, write](const QString& path) {
          emit told(tr("Writing %1…").arg(path));
          jobs_.start(
              [folder, write, destination = path.toStdString()] { return write(folder, destination); },
              [this, path](const std::string& more) { emit told(tr("Wrote %1%2").arg(path, qt(more))); });
        });
  });
  action->setObjectName(name);
  return action;
}

void ExportMenu::export_plot(const QString& suffix) {
  Plot* chosen = nullptr;
  for (Plot* plot : window_->findChildren<Plot*>()) {
    if (!plot->isVisible()) continue;
    if (plot->hasFocus()) return plot->ask_to_export(suffix);
    if (chosen == nullptr || plot->width() > chosen->width()) chosen = plot;
  }
  if (chosen == nullptr) return emit told(tr("This page has no plot."));
  chosen->ask_to_export(suffix);
}

}  // namespace runnel::ui
