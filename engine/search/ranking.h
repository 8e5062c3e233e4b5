#pragma once

#include "engine/cost/cost_model.h"
#include "engine/search/history.h"

namespace runnel {

struct Ranked {
  double cost;  ///< Lower is better.
  Schedule schedule;
};

/// The predicted ln(ms) of schedules of any sketches, from their exact features.
std::vector<double> predict_schedules(const SearchSpace& space, const CostModel& model,
                                      const std::vector<Schedule>& schedules);

/// The distinct points of one sketch that are legal and new to `history`, the predicted fastest first.
std::vector<Ranked> rank_new_points(const SearchSpace& space, CostModel& model, const History& history,
                                    size_t sketch, std::vector<KnobValues> points);

/// Both are in order of cost, and `ranked` stays so. A schedule that both have is kept once.
void merge_into(std::vector<Ranked>& ranked, std::vector<Ranked> more);

/// The `count` schedules of lowest cost. Equal ones keep their order.
std::vector<Schedule> cheapest(std::vector<Ranked> ranked, size_t count);

}  // namespace runnel
