#include "engine/graph/given_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/support/front_end.h"
#include "engine/support/hash.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

/// Indices are spread over their range. Any other integer is 1, which suits a mask and a divisor alike.
Constant made_up(const Graph& graph, ValueId input, const GraphValue& value, const SizeValues& sizes,
                 uint64_t seed) {
  if (is_floating(value.type)) return Constant::seeded(element_count(value.shape), seed, value.type);
  double choices = INFINITY;
  for (const RangeCheck& check : graph.checks) {
    if (graph.storage_of(check.value) == input) {
      choices = std::min(choices, at_sizes(check.high, sizes).value() + 1);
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

std::optional<Size> GivenInputs::find_size(const std::string& dimension, const DimensionBindings& flags,
                                           const std::optional<Dimension>& own, int depth) const {
  constexpr int kMaxDepth = 8;
  if (depth > kMaxDepth)
    throw InputError(fmt::format("the dimension '{}' is a sum that contains itself", dimension));
  const auto sum = [&](const std::string& text) {
    return sum_of_sizes(text, [&](const std::string& name) { return find_size(name, flags, {}, depth + 1); });
  };
  std::vector<Dimension> sources;
  if (flags.contains(dimension)) sources.push_back(flags.at(dimension));
  if (own) sources.push_back(*own);
  if (fallback_sizes_.contains(dimension)) sources.push_back(fallback_sizes_.at(dimension));
  const auto fixed = std::ranges::find_if(sources, &Dimension::is_fixed);
  const auto open = std::ranges::find_if_not(sources, &Dimension::is_fixed);
  const bool has_fixed = fixed != sources.end();

  if (open == sources.end()) {
    const std::optional<Size> named =
        dimension.find_first_of("+-*") != std::string::npos ? sum(dimension) : std::nullopt;
    const bool follows_name = named && (!has_fixed || named->varies());
    return follows_name ? named : has_fixed ? std::optional<Size>(fixed->range.low) : std::nullopt;
  }
  const bool is_asked = fixed < open || own == std::optional(has_fixed ? *fixed : *open);
  if (has_fixed && is_asked &&
      (ranges_ == RangeUse::Drop || (ranges_ == RangeUse::AsFlagged && fixed < open)))
    return fixed->range.low;
  if (!open->sum.empty()) {
    if (std::optional<Size> total = sum(open->sum)) return total;
    throw InputError(fmt::format("the dimension '{}' is '{}', and not each name in that has a size",
                                 dimension, open->sum));
  }
  if (ranges_ == RangeUse::Drop) {
    if (asked_.contains(dimension)) return asked_.at(dimension);
    const std::vector<SizeValues> points = typical_points({{dimension, open->range}}, {});
    return points[points.size() / 2].at(dimension);
  }
  if (has_fixed && is_asked) asked_.emplace(dimension, fixed->range.low);
  has_met_range_ = true;
  return Size(Formula::size(printable(dimension), open->range));
}

Size GivenInputs::size_for(const std::string& dimension, const DimensionBindings& flags,
                           const std::optional<Dimension>& own) const {
  if (const std::optional<Size> size = find_size(dimension, flags, own, 0)) return *size;
  if (std::ranges::count(missing_sizes_, dimension) == 0) missing_sizes_.push_back(dimension);
  return 1;
}

SizeValues GivenInputs::sizes_for(const Graph& graph, SizeValues values) const {
  for (const auto& [name, value] : asked_) {
    if (graph.sizes.contains(name)) values[name] = value;
  }
  std::map<std::string, std::string> origins;
  for (const ValueId input : graph.inputs) {
    const GraphValue& value = graph.values[input];
    const HostTensor* tensor = find(value.name);
    for (size_t d = 0;
         tensor != nullptr && tensor->shape.size() == value.shape.size() && d < value.shape.size(); ++d) {
      const Formula size = value.shape[d];
      if (size.op() != Op::Size) continue;
      const auto [origin, is_first] = origins.emplace(size.name(), value.name);
      const int64_t found = tensor->shape[d];
      if (is_first && !asked_.contains(size.name())) values[size.name()] = found;
      if (values[size.name()] == found) continue;
      throw InputError(fmt::format("the size '{}' is {} in input '{}', but {} {}", size.name(), found,
                                   value.name, values[size.name()],
                                   is_first ? "is asked for" : "in input '" + origin->second + "'"));
    }
  }
  for (const auto& [name, range] : graph.sizes) {
    if (values[name] >= range.low && values[name] <= range.high) continue;
    asked_ = values;  // For another attempt without ranges.
    throw OutsideRange(name, values[name], range);
  }
  return values;
}

void GivenInputs::refuse_missing_sizes() const {
  if (missing_sizes_.empty()) return;
  const bool is_one = missing_sizes_.size() == 1;
  const std::string how =
      worded({.command_line = fmt::format(", as in --dim {}=1", fmt::join(missing_sizes_, "=1 --dim ")),
              .window = " under Workload, in a new session"});
  throw InputError(fmt::format("the symbolic dimension{} '{}' {} no value; give {}{}", is_one ? "" : "s",
                               fmt::join(missing_sizes_, "', '"), is_one ? "has" : "have",
                               is_one ? "its size" : "their sizes", how));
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
  if (tensor->shape != value.shape && !varies(value.shape)) {
    throw InputError(fmt::format("'{}' has shape {}, but '{}' needs {}", origin, shape_text(tensor->shape),
                                 value.name, shape_text(value.shape)));
  }
  return Constant::stored(
      element_count(tensor->shape), value.type,
      [source = given.tensor](std::span<char> to) { source.get().bytes.copy(to.data(), to.size()); });
}

std::vector<Constant> GivenInputs::for_inputs(const Graph& graph, const SizeValues& sizes) const {
  std::vector<Constant> all;
  for (const ValueId input : graph.inputs) {
    GraphValue value = graph.values[input];
    value.shape = at_sizes(value.shape, sizes);
    const std::optional<Constant> given = elements_for(value);
    all.push_back(given ? *given : made_up(graph, input, value, sizes, all.size()));
  }
  return all;
}

}  // namespace runnel
