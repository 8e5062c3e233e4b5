#pragma once

#include "engine/loops/places.h"
#include "sessions/analysis/subject.h"

namespace runnel {

/// What one pass through a loop touches of a buffer.
struct Touch {
  std::string buffer;
  Scope scope;
  double bytes;
  std::vector<double> shape;
  std::vector<double> sides;       ///< Along each dimension.
  std::vector<double> step_sides;  ///< The same for a single iteration.
};

/// A region or a statement of a loop nest, with all that it encloses.
struct OutlineRow {
  std::string text;
  std::string key{};  ///< Names a loop in every schedule of the sketch. Empty for other rows.
  std::optional<LoopKind> kind{};
  double extent = 1;
  std::set<std::string> knobs{};  ///< Those that the extent depends on.
  std::vector<Touch> touches{};
  std::vector<OutlineRow> children{};
  std::string region{};
  std::set<std::string> variables{};  ///< A loop's own.
  std::set<std::string> labels{};     ///< Of the stores inside a loop, or of the row's own.
  bool is_hot = false;  ///< The innermost real loop around the statement that takes most of the time.
  // Of the kernel's time, with all that it encloses. A region that only prepares has neither.
  std::optional<double> estimated_share{};  ///< By the prior.
  std::optional<double> measured_share{};   ///< See time_shares.h.

  /// `text`, with a loop's kind in the place of "for".
  std::string headline() const;
  /// Whether the code at `place` belongs to this loop.
  bool encloses(const Place& place) const;

  /// Of all buffers that are not registers.
  double bytes() const;
};

/// The lines of `code` that belong to a loop; with a `buffer`, those that also touch it.
std::set<int> lines_of(const OutlineRow& loop, const Code& code, const std::string& buffer = {});

/// The innermost loop around a place, or null.
const OutlineRow* loop_at(const std::vector<OutlineRow>& outline, const Place& place);
/// The loop with that key, or else the knob's loop that says most, or else the hot one. A loop that the knob
/// does not size gives way to one that it does, if `knob_leads`. Null if there is no loop.
const OutlineRow* chosen_loop(const std::vector<OutlineRow>& outline, const std::string& key,
                              const std::string& knob, bool knob_leads);

/// One row for each region. Without `symbolic` it is the specialised nest, with no loops of one iteration.
std::vector<OutlineRow> outline_of(const Subject& subject, bool symbolic);

}  // namespace runnel
