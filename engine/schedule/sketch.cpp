#include "engine/schedule/sketch.h"

#include <algorithm>
#include <ranges>

#include "engine/support/error.h"

namespace runnel {

Formula Sketch::add_choice(const std::string& knob, const std::string& meaning,
                           const std::vector<int64_t>& values, int64_t preferred) {
  knobs.push_back({knob, meaning, values.back(), {}, values.back(), preferred, false, values});
  return Formula::symbol(knob);
}

std::vector<std::string> Sketch::knob_names() const {
  std::vector<std::string> names(knobs.size());
  std::ranges::transform(knobs, names.begin(), &Knob::name);
  return names;
}

Bindings Sketch::bind(const KnobValues& values) const {
  ensure(knobs_in_range(knobs, values), "a knob is out of range");
  Bindings bindings;
  for (size_t k = 0; k < knobs.size(); ++k) bindings[knobs[k].name] = values[k];
  return bindings;
}

std::vector<std::string> words_in(const std::string& sketch) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(sketch, '_')) words.emplace_back(word.begin(), word.end());
  return words;
}

}  // namespace runnel
