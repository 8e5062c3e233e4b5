#pragma once

#include "sessions/log/state.h"

/// What people are told of a session's tolerance.
namespace runnel {

/// What a layer has after some steps of the descent.
struct LayerShare {
  const Choice::Layer* layer;
  const Choice::Option* option;
  double of_time;   ///< Of the whole model's, before tuning.
  double of_error;  ///< Of its square, since that is what adds up.
};
std::vector<LayerShare> layer_shares(const Choice& choice, size_t steps);

/// Such as "18 layers in int16, 6 in int8_blocks and 1 exact".
std::string methods_text(const Choice& choice, size_t steps);
/// The tolerance, what it was spent on, and the errors that were measured. Empty without one.
std::string accuracy_text(const SessionHeader& header);
/// For a title: ", at precision tf32", ", within 0.02", or nothing.
std::string accuracy_suffix(const Workload& workload);

/// The task that runs a layer's first product, if the model names that.
std::optional<size_t> task_of_layer(const SessionHeader& header, const Choice::Layer& layer);

}  // namespace runnel
