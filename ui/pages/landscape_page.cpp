#include <QComboBox>
#include <QSpinBox>

#include "ui/charts/landscape_chart.h"
#include "ui/models/text.h"
#include "ui/pages/page.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"

namespace runnel::ui {
namespace {

constexpr int kFrames = 32;

constexpr int kFrameMilliseconds = 90;

/// The predicted cost over two knobs, and the search's way through it.
class LandscapePage : public Page {
 public:
  explicit LandscapePage(Workbench& bench) : Page(bench, Needs::Subject) {
    for (QComboBox* choice : {across_, up_}) choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    round_->setSpecialValueText(tr("All"));
    round_->setMinimumWidth(70);
    caption_->setForegroundRole(QPalette::PlaceholderText);
    frames_.setInterval(kFrameMilliseconds);
    set_content(column({row({label_for(across_, tr("&Across")), across_, label_for(up_, tr("&Up")), up_,
                             nullptr, label_for(round_, tr("&Round")), round_, replay_}),
                        plot_, caption_},
                       plot_));
    plot_->set_describer([this](size_t position) { return describe_trial(position); });
    connect(plot_, &Plot::clicked, &bench, &Workbench::select_trial);
    connect(across_, &QComboBox::textActivated, this,
            [&bench](const QString& name) { bench.select_knob(name.toStdString()); });
    connect(up_, &QComboBox::activated, this, [this] { refresh(kKnob); });
    connect(round_, &QSpinBox::valueChanged, this, &LandscapePage::draw);
    connect(&frames_, &QTimer::timeout, this, [this] {
      view_.replayed = std::min(view_.replayed + 1.0 / kFrames, 1.0);
      if (view_.replayed == 1) frames_.stop();
      draw();
    });
  }

 private:
  void refresh(Changes changes) override {
    if (changes.testFlag(kTask)) {
      land_.reset();
      round_->setValue(0);
    }
    if (changes.testAnyFlags(kSubject | kKnob)) {
      list_knobs();
      survey();
    } else if (changes.testAnyFlags(kRecords | kTrial)) {
      draw();
    }
  }

  void list_knobs() {
    QStringList names;
    for (const Knob& knob : bench().subject()->knobs()) names << qt(knob.name);
    const QString across = qt(bench().knob());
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
    const Subject& subject = bench().subject().value();
    const std::optional<size_t> across = subject.knob_named(across_->currentText().toStdString());
    const std::optional<size_t> up = subject.knob_named(up_->currentText().toStdString());
    if (!across || !up) {
      jobs().drop();
      land_.reset();
      return plot_->show_chart({.note = tr("This sketch has fewer than two knobs.")});
    }
    if (!land_) plot_->show_chart({.note = tr("Working out the landscape…")});
    jobs().start(
        [subject, across, up] { return landscape_of(subject, *across, *up); },
        [this, view = LandscapeView{subject.sketch().name, subject.knobs(), *across, *up}](Landscape land) {
          frames_.stop();
          land_ = std::move(land);
          view_ = view;
          draw();
        });
  }

  void draw() {
    if (!land_ || !isVisible() || !bench().subject()) return;
    const size_t task = bench().task().value();
    rounds_ = rounds_of(state(), task, view_.sketch);
    const QSignalBlocker quiet(round_);
    round_->setMaximum(static_cast<int>(rounds_.size()));
    replay_->setEnabled(!rounds_.empty());
    view_.round =
        round_->value() > 0 ? std::optional(rounds_[static_cast<size_t>(round_->value() - 1)]) : std::nullopt;
    plot_->show_chart(landscape_chart(*land_, state(), task, bench().trial(), view_));
    caption_->setText(tr("Sketch %1, by the shipped model, with the other knobs as in the selected trial. "
                         "Paths and trials move those too.")
                          .arg(qt(view_.sketch)));
  }

  void replay() {
    view_.replayed = 0;
    frames_.start();
    if (round_->value() == 0) round_->setValue(1);
  }

  QComboBox* across_ = named<QComboBox>("knob_across");
  QComboBox* up_ = named<QComboBox>("knob_up");
  QSpinBox* round_ = with_tip(named<QSpinBox>("round"), tr("Counts the rounds that tried this sketch."));
  QPushButton* replay_ = button("replay", tr("Replay"), tr("Plays the round's descent, and then its trials."),
                                [this] { replay(); });
  QLabel* caption_ = plain_label("caption");
  Plot* plot_ = new Plot("landscape");
  std::optional<Landscape> land_;
  LandscapeView view_{};
  std::vector<size_t> rounds_;
  QTimer frames_;
};

}  // namespace

Page* landscape_page(Workbench& bench) { return new LandscapePage(bench); }

}  // namespace runnel::ui
