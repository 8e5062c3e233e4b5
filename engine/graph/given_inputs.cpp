#include "engine/graph/given_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/support/hash.h"

namespace runnel {
namespace {

/// Indices are spread over their range. Any other integer is 1, which suits a mask and a divisor alike.
Constant made_up(const Graph& graph, ValueId input, uint64_t seed) {
  const GraphValue& value = graph.values[input];
  if (is_floating(value.type)) return Constant::seeded(element_count(value.shape), seed, value.type);
  double choices = INFINITY;
  for (const RangeCheck& check : graph.checks) {
    if (graph.storage_of(check.value) == input) {
      choices = std::min(choices, check.high + 1);
    }
  }
  std::vector<double> elements(static_cast<size_t>(element_count(value.shape)), 1);
  for (size_t at = 0; std::isfinite(choices) && at < elements.size(); ++at) {
    elements[at] = std::fmod(hash_combine(seed, at) >> 32U, choices);
  }
  return Constant::held(elements, value.type);
}

}  // namespace

void GivenInputs::add(const std::string& name, const std::string& origin, std::function<HostTensor()> read) {
  const Given given{origin, std::async(std::launch::deferred, std::move(read))};
  if (name.empty()) return unnamed_.push_back(given);
  if (!named_.emplace(name, given).second) throw InputError(fmt::format("input '{}' is given twice", name));
}

void GivenInputs::assign(const std::vector<std::string>& inputs,
                         const std::function<bool(const std::string&)>& is_constant) {
  const std::string choices = inputs.empty() ? "none" : fmt::format("{}", fmt::join(inputs, ", "));
  bool any = !unnamed_.empty();
  for (const auto& [name, given] : named_) {
    const bool is_input = std::ranges::find(inputs, name) != inputs.end();
    if (!is_input && !is_constant(name)) {
      throw InputError(fmt::format("the model has no input '{}'; it has {}", name, choices));
    }
    any |= is_input;
  }
  for (const std::string& name : inputs) {
    if (!any || named_.contains(name)) continue;
    if (unnamed_.empty()) {
      throw InputError(fmt::format("input '{}' is missing; the model has {}", name, choices));
    }
    named_.emplace(name, unnamed_.front());
    unnamed_.erase(unnamed_.begin());
  }
  if (!unnamed_.empty()) {
    throw InputError(
        fmt::format("'{}' is one input too many; the model has {}", unnamed_.front().origin, choices));
  }
}

const HostTensor* GivenInputs::find(const std::string& name) const {
  return named_.contains(name) ? &named_.at(name).tensor.get() : nullptr;
}

std::vector<std::string> GivenInputs::names() const {
  const auto keys = std::views::keys(named_);
  return {keys.begin(), keys.end()};
}

int64_t GivenInputs::size_for(const std::string& dimension) const {
  if (fallback_sizes_.contains(dimension)) return fallback_sizes_.at(dimension);
  if (std::ranges::count(missing_sizes_, dimension) == 0) missing_sizes_.push_back(dimension);
  return 1;
}

void GivenInputs::refuse_missing_sizes() const {
  if (missing_sizes_.empty()) return;
  const bool is_one = missing_sizes_.size() == 1;
  throw InputError(fmt::format("the symbolic dimension{} '{}' {} no value; give {}, as in --dim {}=1",
                               is_one ? "" : "s", fmt::join(missing_sizes_, "', '"), is_one ? "has" : "have",
                               is_one ? "its size" : "their sizes", fmt::join(missing_sizes_, "=1 --dim ")));
}

std::optional<Constant> GivenInputs::elements_for(const GraphValue& value) const {
  if (!named_.contains(value.name)) return {};
  const Given& given = named_.at(value.name);
  const std::string& origin = given.origin;
  const HostTensor* tensor = &given.tensor.get();
  if (tensor->type != value.type) {
    throw InputError(fmt::format("'{}' has type {}, but '{}' needs {}", origin, facts_of(tensor->type).name,
                                 value.name, facts_of(value.type).name));
  }
  if (tensor->shape != value.shape) {
    throw InputError(fmt::format("'{}' has shape {}, but '{}' needs {}", origin, shape_text(tensor->shape),
                                 value.name, shape_text(value.shape)));
  }
  return Constant::stored(
      element_count(value.shape), value.type,
      [source = given.tensor](std::span<char> to) { source.get().bytes.copy(to.data(), to.size()); });
}

std::vector<Constant> GivenInputs::for_inputs(const Graph& graph) const {
  std::vector<Constant> all;
  for (const ValueId input : graph.inputs) {
    const std::optional<Constant> given = elements_for(graph.values[input]);
    all.push_back(given ? *given : made_up(graph, input, all.size()));
  }
  return all;
}

}  // namespace runnel
