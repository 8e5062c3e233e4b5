#pragma once

#include <QMenu>

#include "sessions/exports/apply.h"
#include "ui/models/selection.h"

namespace runnel::ui {

/// Writes the session in each format, off the GUI thread, and the plot on show as a picture.
class ExportMenu : public QMenu {
  Q_OBJECT

 public:
  /// Plots are looked for in `window`.
  ExportMenu(const Selection& selection, QWidget* window);
  bool busy() const { return jobs_.busy(); }

 signals:
  /// For the status line.
  void told(const QString& news);

 private:
  /// Gets the session's folder and the destination.
  using Writer = std::function<void(const std::filesystem::path&, const std::filesystem::path&)>;

  QAction* add_format(const char* name, const QString& text, const std::function<QString()>& ending,
                      const Writer& write);
  bool is_ready();
  void export_library();
  void copy_python();
  void export_plot(const QString& suffix);

  const Selection& selection_;
  QWidget* window_;
  std::map<std::filesystem::path, LibraryRequest>
      libraries_;  ///< The last entries for each session, so that a refused one can be corrected.
  Jobs jobs_;
};

}  // namespace runnel::ui
