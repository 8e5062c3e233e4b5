#include <QCheckBox>
#include <QComboBox>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/replay_panel.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// The predicted cost over two knobs, and the descent's way through it.
class LandscapePanel : public Panel {
 public:
  explicit LandscapePanel(Selection& selection) : Panel(selection, Needs::Subject) {
    for (QComboBox* choice : {across_, up_}) choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    caption_->setForegroundRole(QPalette::PlaceholderText);
    QWidget* map = column(
        {row({label_for(across_, tr("&Across")), across_, label_for(up_, tr("&Up")), up_, nullptr, droplet_}),
         plot_, caption_},
        plot_);
    set_content(split("landscape_panes", Qt::Horizontal, {{map, 2}, {replay_, 1}}));
    plot_->set_describer([this](size_t position) { return describe_trial(position); });
    connect(plot_, &Plot::clicked, &selection, &Selection::select_trial);
    connect(across_, &QComboBox::textActivated, this,
            [&selection](const QString& name) { selection.select_knob(name.toStdString()); });
    connect(up_, &QComboBox::activated, this, [this] { refresh(kKnob); });
    connect(droplet_, &QCheckBox::toggled, this, &LandscapePanel::draw);
    connect(replay_, &ReplayPanel::moved, this, &LandscapePanel::draw);
  }

  bool busy() const override { return Panel::busy() || replay_->busy(); }

 private:
  void refresh(Changes changes) override {
    if (changes.testFlag(kTask)) land_.reset();
    if (changes.testAnyFlags(kSubject | kKnob | kModel)) {
      list_knobs();
      survey();
    }
    if (changes.testFlag(kSubject)) {
      replay_->follow_selection();
    } else if (changes.testAnyFlags(kRecords | kTrial)) {
      replay_->catch_up();
    }
  }

  void list_knobs() {
    QStringList names;
    for (const Knob& knob : selection().subject()->knobs()) names << qt(knob.name);
    const QString across = qt(selection().knob());
    QString up = up_->currentText() == across ? across_->currentText() : up_->currentText();
    across_->clear();
    across_->addItems(names);
    across_->setCurrentText(across);
    names.removeAll(across);
    up_->clear();
    up_->addItems(names);
    // The same level of another axis makes the most telling picture.
    if (!names.contains(up)) up = names.filter(across.section('_', -1).prepend('_')).value(0, names.value(0));
    up_->setCurrentText(up);
  }

  void survey() {
    const Subject& subject = selection().subject().value();
    const std::optional<size_t> across = subject.knob_named(across_->currentText().toStdString());
    const std::optional<size_t> up = subject.knob_named(up_->currentText().toStdString());
    if (!across || !up) {
      jobs().drop();
      land_.reset();
      return plot_->show_chart({.note = "This sketch has fewer than two knobs."});
    }
    if (!land_) plot_->show_chart({.note = "Working out the landscape…"});
    jobs().start(
        [subject, across, up] { return landscape_of(subject, *across, *up); },
        [this, view = LandscapeView{subject.sketch().name, subject.knobs(), *across, *up}](Landscape land) {
          land_ = std::move(land);
          view_ = view;
          draw();
        });
  }

  void draw() {
    if (!land_ || !isVisible() || !selection().subject()) return;
    view_.shows_droplet = droplet_->isChecked();
    const bool is_current = view_.sketch == selection().subject()->sketch().name;
    plot_->show_chart(landscape_chart(*land_, state(), selection().task().value(), selection().trial(), view_,
                                      is_current ? replay_->frame() : ReplayFrame{}));
    caption_->setText(tr("Sketch %1, smoothed, by %2. The other knobs are as in the selected trial; the "
                         "descent and the trials move those too.")
                          .arg(qt(view_.sketch), qt(selection().subject()->predictor->name)));
  }

  QComboBox* across_ = with_tip(named<QComboBox>("knob_across"), tr("The knob along the horizontal axis."));
  QComboBox* up_ = with_tip(named<QComboBox>("knob_up"), tr("The knob along the vertical axis."));
  QCheckBox* droplet_ =
      with_tip(named<QCheckBox>("droplet", tr("&Droplet's steps")),
               tr("Droplet moves one knob at a time from the best trial, and goes by measured time."));
  QLabel* caption_ = wrapped_label("caption");
  Plot* plot_ = new Plot("landscape");
  ReplayPanel* replay_ = new ReplayPanel(selection());
  std::optional<Landscape> land_;
  LandscapeView view_{};
};

}  // namespace

Panel* landscape_panel(Selection& selection) { return new LandscapePanel(selection); }

}  // namespace runnel::ui
