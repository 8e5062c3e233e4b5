#include "ui/views/export_menu.h"

#include <fmt/format.h>

#include <QClipboard>
#include <QDir>
#include <QGuiApplication>
#include <nlohmann/json.hpp>

#include "engine/deploy/export_library.h"
#include "engine/support/json.h"
#include "sessions/exports/apply.h"
#include "sessions/exports/tables.h"
#include "ui/models/text.h"
#include "ui/views/library_dialog.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/plot.h"

namespace runnel::ui {
namespace {

using Path = std::filesystem::path;

template <auto Write>
void write_table(const Path& folder, const Path& destination) {
  Write(folder, read_session(folder), destination, {});
}

/// A string of JSON is also one of Python.
std::string python_code_for(const Path& folder, const SessionHeader& header) {
  return fmt::format("import runnel\n\nmodel = runnel.Model({}, session={})\n",
                     dump_json(workload_of(header).text), dump_json(absolute(folder).string()));
}

}  // namespace

ExportMenu::ExportMenu(const Selection& selection, QWidget* window)
    : QMenu(tr("&Export"), window), selection_(selection), window_(window) {
  add_format(
      "export", tr("&Log as JSON Lines…"), [] { return ".jsonl"; }, export_jsonl)
      ->setShortcut(Qt::CTRL | Qt::Key_E);
  add_format("export_csv", tr("Trials as &CSV…"), [] { return ".csv"; }, write_table<export_csv>);
  add_format(
      "export_t4", tr("Trials as &T4, for Kernel Tuner and KTT…"),
      [this] { return selection_.state().tasks().size() == 1 ? ".json" : "-t4"; }, write_table<export_t4>);
  add_format("export_html", tr("&Report as HTML…"), [] { return ".html"; }, write_table<export_html>);
  addAction(tr("C li&brary…"), this, &ExportMenu::export_library)->setObjectName("export_library");
  addAction(tr("Copy as P&ython code"), this, &ExportMenu::copy_python)->setObjectName("copy_python");
  addSeparator();
  addAction(tr("Plot as &PNG…"), this, [this] { export_plot("png"); })->setObjectName("export_png");
  addAction(tr("Plot as P&DF…"), this, [this] { export_plot("pdf"); })->setObjectName("export_pdf");
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    emit told({});
    show_error(window_, tr("Cannot export"), message);
  });
}

bool ExportMenu::is_ready() {
  if (busy()) emit told(tr("Another export is still being written."));
  return !busy() && selection_.session().has_session();
}

void ExportMenu::export_library() {
  if (!is_ready()) return;
  const Path folder = selection_.session().folder();
  const LibraryRequest& earlier =
      libraries_.try_emplace(folder, LibraryRequest{QDir(folder).absolutePath().toStdString() + "-library"})
          .first->second;
  ask_for_library(window_, earlier, [this, folder](const LibraryRequest& request) {
    libraries_[folder] = request;
    emit told(tr("Writing %1…").arg(qt(request.folder)));
    const auto write = [folder, request] {
      LibraryReport report = export_session_library(read_session(folder), request);
      return std::pair(std::move(report), needs_text(request.folder));
    };
    jobs_.start(write, [this, request](const std::pair<LibraryReport, std::string>& written) {
      const auto& [report, needs] = written;
      emit told({});
      show_news(window_, tr("The library is written"),
                tr("Wrote %1.\n%2.\n%3.\n%4\n\n%5")
                    .arg(qt(request.folder), qt(needs), qt(kernel_counts_text(report.kernels)),
                         qt(report.warning), qt(report.untuned)));
    });
  });
}

void ExportMenu::copy_python() {
  if (!is_ready()) return;
  const Path folder = selection_.session().folder();
  jobs_.start([folder, header = selection_.state().header()] { return python_code_for(folder, header); },
              [this](const std::string& code) {
                QGuiApplication::clipboard()->setText(qt(code));
                emit told(tr("Copied the lines that load this session's model in Python."));
              });
}

QAction* ExportMenu::add_format(const char* name, const QString& text, const std::function<QString()>& ending,
                                const Writer& write) {
  QAction* action = addAction(text, this, [this, ending, write] {
    if (!is_ready()) return;
    const Path folder = selection_.session().folder();
    ask_to_save(window_, tr("Export"), QDir(folder).dirName().replace('.', '_') + ending(),
                [this, folder, write](const QString& path) {
                  emit told(tr("Writing %1…").arg(path));
                  jobs_.start(
                      [folder, write, destination = path.toStdString()] {
                        write(folder, destination);
                        return destination;
                      },
                      [this](const std::string& written) { emit told(tr("Wrote %1").arg(qt(written))); });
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
