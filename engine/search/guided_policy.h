#pragma once

#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {

/// A policy that searches the cost model, and then chooses a round's trials from what it found. Its
/// subclasses differ in the search alone, so a comparison of two is a comparison of their searches.
class GuidedPolicy : public Policy {
 public:
  using Policy::Policy;
  std::optional<size_t> first_round_size() const override { return 4; }
  std::vector<Schedule> propose(size_t count) override;

 protected:
  /// For each of `sketches`, legal points that are new to the history, the predicted fastest first.
  virtual std::vector<std::vector<Ranked>> search(const std::vector<size_t>& sketches) = 0;

  /// Nothing is timed while the first search runs, so a long one should be cut short.
  bool is_first_round() const { return rounds_ == 1; }

 private:
  std::vector<size_t> sketches_in_play() const;
  void climb(size_t sketch, std::vector<Ranked>& ranked) const;

  size_t rounds_ = 0;
};

}  // namespace runnel
