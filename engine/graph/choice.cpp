#include "engine/graph/choice.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice::Option, method, ms, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice::Layer, products, label, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice::Step, layer, option, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice::Check, steps, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice::Output, name, error, is_whole, worst)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Choice, tolerance, weights, samples_folder,
                                                samples_fingerprint, priced_samples, held_out_samples,
                                                pricing_s, has_predicted_times, other_ms, layers, steps,
                                                checks, taken, outputs, margin)

std::vector<size_t> Choice::options_after(size_t count) const {
  std::vector<size_t> options(layers.size());
  for (const Step& step : std::span(steps).first(count)) options[step.layer] = step.option;
  return options;
}

double Choice::ms_after(size_t count) const {
  double ms = other_ms;
  for (size_t layer = 0; const size_t option : options_after(count)) ms += layers[layer++].options[option].ms;
  return ms;
}

size_t Choice::steps_within(double error) const {
  size_t count = steps.size();
  while (count > 0 && !(error_after(count) <= error)) --count;
  return count;
}

std::map<std::string, std::string> Choice::methods() const {
  std::map<std::string, std::string> by_product;
  const std::vector<size_t> options = options_after(taken);
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (options[layer] == 0) continue;
    for (const std::string& product : layers[layer].products)
      by_product[product] = layers[layer].options[options[layer]].method;
  }
  return by_product;
}

double Choice::held_out_error(double Output::* figure) const {
  double worst = 0;
  for (const Output& output : outputs) worst = std::max(worst, output.is_whole ? 0 : output.*figure);
  return worst;
}

nlohmann::json choice_to_json(const Choice& choice) { return choice; }

Choice choice_from_json(const nlohmann::json& stored) {
  auto choice = stored.get<Choice>();
  const auto is_layer = [](const Choice::Layer& layer) {
    return !layer.products.empty() && !layer.options.empty() &&
           std::ranges::all_of(layer.options, [](const Choice::Option& option) { return option.ms > 0; });
  };
  const auto is_step = [&](const Choice::Step& step) {
    return step.layer < choice.layers.size() && step.option < choice.layers[step.layer].options.size();
  };
  const auto is_check = [&](const Choice::Check& check) { return check.steps <= choice.steps.size(); };
  if (!(choice.tolerance > 0) || choice.taken > choice.steps.size() ||
      !std::ranges::all_of(choice.layers, is_layer) || !std::ranges::all_of(choice.steps, is_step) ||
      !std::ranges::all_of(choice.checks, is_check))
    throw InputError("the choices for its tolerance do not fit each other");
  for (Choice::Output& output : choice.outputs) output.name = printable(output.name);
  for (Choice::Layer& layer : choice.layers) {
    layer.label = printable(layer.label);
    for (std::string& product : layer.products) product = printable(product);
    for (Choice::Option& option : layer.options) option.method = printable(option.method);
  }
  return choice;
}

}  // namespace runnel
