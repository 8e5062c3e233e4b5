#include <QComboBox>

#include "engine/backend/backend.h"
#include "engine/loops/print.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/compare/aligned_view.h"
#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {
namespace {

/// The buffers go last, since their list would fill the pane.
std::string nest_text_of(const SchedulePair::Side& side) {
  if (!side.subject) return {};
  const std::string printed = to_string(side.subject->nest());
  const size_t gap = printed.find("\n\n");
  return gap == std::string::npos ? printed : printed.substr(gap + 2) + "\n" + printed.substr(0, gap);
}

class AlignedNestsPanel : public PairPanel {
 public:
  AlignedNestsPanel(Selection& selection, Pairing& pairing) : PairPanel(selection, pairing) {
    set_content(view_);
  }

 private:
  void show_pair(const SchedulePair& pair) override {
    jobs().start([pair] { return align_lines(nest_text_of(pair.first), nest_text_of(pair.second)); },
                 [this, pair](Alignment lines) {
                   view_->show_alignment(pair.first.title, pair.second.title, std::move(lines));
                 });
  }

  AlignedView* view_ = new AlignedView("nest");
};

/// Two kinds of device have other listings, so they are counted from the one that is nearest to the machine.
std::string listing_of(const SchedulePair::Side& side, size_t from_machine) {
  if (!side.subject) return {};
  const size_t last = backend_of(side.subject->target).listings.size() - 1;
  return source_of(side.subject->nest(), side.subject->target, last - std::min(from_machine, last));
}

class AlignedCodePanel : public PairPanel {
 public:
  AlignedCodePanel(Selection& selection, Pairing& pairing) : PairPanel(selection, pairing) {
    listing_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    set_content(view_);
    connect(listing_, &QComboBox::activated, this, [this] {
      is_chosen_ = true;
      load();
    });
    connect(&compiler_, &Jobs::failed, this, [this](const QString& message) {
      // SASS needs a tool that PTX does not.
      if (is_chosen_ || listing_->currentIndex() > 0) return view_->show_fault(message);
      listing_->setCurrentIndex(1);
      load();
    });
  }

  bool busy() const override { return compiler_.busy(); }

 private:
  void show_pair(const SchedulePair& pair) override {
    pair_ = pair;
    const std::vector<Backend::Listing>& listings = backend_of(state().header().target).listings;
    if (listing_->itemText(0) != listings.back().title) {
      listing_->clear();
      for (const Backend::Listing& listing : listings) listing_->insertItem(0, listing.title);
      listing_->setCurrentIndex(0);
      is_chosen_ = false;
    }
    load();
  }

  void load() {
    compiler_.start(
        [pair = pair_, chosen = static_cast<size_t>(listing_->currentIndex())] {
          return align_lines(listing_of(pair.first, chosen), listing_of(pair.second, chosen));
        },
        [this](Alignment lines) {
          view_->show_alignment(pair_.first.title, pair_.second.title, std::move(lines));
        });
  }

  QComboBox* listing_ =
      with_tip(named<QComboBox>("aligned_listing"), tr("Which form of the kernels to show."));
  AlignedView* view_ = new AlignedView("listing", listing_);
  SchedulePair pair_;
  bool is_chosen_ = false;  ///< Whether the user has chosen the listing.
  Jobs compiler_;
};

}  // namespace

Panel* aligned_nests_panel(Selection& selection, Pairing& pairing) {
  return new AlignedNestsPanel(selection, pairing);
}
Panel* aligned_code_panel(Selection& selection, Pairing& pairing) {
  return new AlignedCodePanel(selection, pairing);
}

}  // namespace runnel::ui
