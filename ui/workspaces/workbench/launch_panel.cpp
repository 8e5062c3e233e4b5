#include <fmt/format.h>

#include <QStackedWidget>

#include "ui/models/text.h"
#include "ui/widgets/launch_picture.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// How the draft's threads are spread over a GPU.
class LaunchPanel : public Panel {
 public:
  explicit LaunchPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    auto* table = new TableView("launch_figures", &figures_, {1});
    table->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    QLabel* note = wrapped_label("no_launch");
    note->setText(tr("Only a GPU's kernels have blocks and warps."));
    note->setAlignment(Qt::AlignCenter);
    note->setForegroundRole(QPalette::PlaceholderText);
    pages_->addWidget(note);
    pages_->addWidget(split("launch_panes", Qt::Vertical, {{picture_, 2}, {table, 3}}));
    set_content(pages_);
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kTask | kSubject | kDraft | kSize)) return;
    const std::optional<GpuLaunch> launch = gpu_launch_of(selection().draft());
    pages_->setCurrentIndex(launch ? 1 : 0);
    if (!launch) return;
    picture_->show_launch(*launch);
    RowsModel::Rows rows;
    for (const auto& [name, value, meaning, share] : figures_of(*launch)) {
      rows.push_back({Cell::text(name, meaning), Cell::text(value, fmt::format("{}\n{}", value, meaning)),
                      Cell::number(share, Cell::Form::Bar)});
    }
    figures_.set_rows(std::move(rows));
  }

  RowsModel figures_{{{tr("Figure"), false, tr("A row's tooltip says what it means.")},
                      {tr("Estimate"), false, tr("It follows from the loops. Nothing here is measured.")},
                      {tr("Of limit"), true, tr("Its share of what the device allows.")}}};
  LaunchPicture* picture_ = new LaunchPicture;
  QStackedWidget* pages_ = new QStackedWidget;
};

}  // namespace

Panel* launch_panel(Selection& selection) { return new LaunchPanel(selection); }

}  // namespace runnel::ui
