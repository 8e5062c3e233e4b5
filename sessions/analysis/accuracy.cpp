#include "sessions/analysis/accuracy.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/graph/rounding.h"
#include "engine/support/text.h"

namespace runnel {

std::vector<LayerShare> layer_shares(const Choice& choice, size_t steps) {
  const double total_ms = choice.ms_after(steps);
  std::vector<LayerShare> shares;
  double squares = 0;
  for (const size_t position : choice.options_after(steps)) {
    const Choice::Layer& layer = choice.layers[shares.size()];
    const Choice::Option& option = layer.options[position];
    shares.push_back({&layer, &option, option.ms / total_ms, option.error * option.error});
    squares += shares.back().of_error;
  }
  for (LayerShare& share : shares) share.of_error = squares > 0 ? share.of_error / squares : 0;
  return shares;
}

std::string methods_text(const Choice& choice, size_t steps) {
  std::map<std::string, int> counts;
  for (const LayerShare& share : layer_shares(choice, steps)) ++counts[share.option->method];
  std::vector<std::pair<std::string, int>> most_first(counts.begin(), counts.end());
  std::ranges::stable_sort(most_first, std::greater{}, &std::pair<std::string, int>::second);
  std::string text;
  for (size_t left = most_first.size(); const auto& [method, count] : most_first) {
    const char* noun = count == 1 ? " layer" : " layers";
    text += fmt::format("{}{} {}{}", count, text.empty() ? noun : "", method == kExact ? "" : "in ", method);
    if (--left > 0) text += left == 1 ? " and " : ", ";
  }
  return text;
}

std::string accuracy_text(const SessionHeader& header) {
  if (!header.workload.choice) return {};
  const Choice& choice = *header.workload.choice;
  if (choice.steps.empty()) {
    return fmt::format("No method is faster on {}, so the model stays exact under the tolerance {}.",
                       choice.layers.empty() ? "a model without products of floats" : "this device",
                       choice.tolerance);
  }
  if (choice.taken == 0)
    return fmt::format("No faster method meets the tolerance {}, so the model stays exact.",
                       choice.tolerance);
  std::string text =
      fmt::format("Within the tolerance {}, the model has {}. Its error is {:.2g} on {}.", choice.tolerance,
                  methods_text(choice, choice.taken), choice.held_out_error(),
                  choice.held_out_samples == 1
                      ? "the held-out sample"
                      : fmt::format("{} held-out samples, and {:.2g} on the worst", choice.held_out_samples,
                                    choice.held_out_error(&Choice::Output::worst)));
  for (const Choice::Output& output : choice.outputs) {
    if (output.is_whole)
      text += fmt::format(" Of the elements of '{}', {:.3g}% change.", output.name, 100 * output.error);
  }
  if (choice.has_predicted_times) text += " A CPU ran the samples, and the choice goes by predicted times.";
  return text;
}

std::string accuracy_suffix(const Workload& workload) {
  if (workload.choice) return fmt::format(", within {}", workload.choice->tolerance);
  const Precision precision = workload.chosen_precision();
  return precision == Precision::Full ? "" : ", at precision " + name_of(precision);
}

// The kernels that round its input carry its name too, and come before it.
std::optional<size_t> task_of_layer(const SessionHeader& header, const Choice::Layer& layer) {
  for (const KernelCall& call : std::views::reverse(header.calls)) {
    if (std::ranges::count(call.nodes, layer.products.front(), printable) > 0) return call.task;
  }
  return {};
}

}  // namespace runnel
