#include "sessions/analysis/subject.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/support/error.h"
#include "sessions/log/resolution.h"

namespace runnel {
namespace {

/// An equals sign is a word of its own. Bytes outside ASCII, as of a byte-order mark or a no-break space,
/// part words too.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '=') {
      words.insert(words.end(), {"=", ""});
    } else if (byte <= ' ' || byte > '~' || letter == ',') {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

size_t sketch_named(const std::string& name, const SearchSpace& space) {
  std::vector<std::string> names;
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    if (names.emplace_back(space[sketch].sketch().name) == name) return sketch;
  }
  throw InputError(fmt::format("a schedule of this task starts with one of {}, not with '{:.40}'",
                               fmt::join(names, ", "), name));
}

}  // namespace

std::optional<size_t> Subject::knob_named(const std::string& name) const {
  const auto found = std::ranges::find(knobs(), name, &Knob::name);
  if (found == knobs().end()) return {};
  return found - knobs().begin();
}

bool Subject::was_timed_in(const Trial& trial) const {
  return trial.sketch_key == sketch_space().key() && trial.knobs == named().knobs;
}

Subject subject_of(const SessionState& state, const Trial& trial,
                   std::shared_ptr<const SessionModel> predictor, std::shared_ptr<const SearchSpace> space) {
  const Task& task = state.tasks()[state.task_named(trial.task)];
  const Target& target = state.header().target;
  if (!space) space = std::make_shared<const SearchSpace>(space_of(task, target));
  const Resolution stored = resolve(state, trial, *space);
  if (stored.space.sketch_count() > space->sketch_count())
    space = std::make_shared<const SearchSpace>(stored.space);
  return {.space = space,
          .target = target,
          .schedule = stored.schedule,
          .predictor = std::move(predictor),
          .why_adapted = stored.why_adapted};
}

double Subject::predicted_ms() const {
  return std::exp(sketch_space().predict(model(), {schedule.knobs}, space->sizes()).front());
}

Rewriter Subject::evaluation() const {
  Bindings values = sketch().bind(schedule.knobs);
  for (const auto& [name, value] : sizes) values[size_key(name)] = value;
  return substitution(values);
}

Tape Subject::tape_of(std::span<const Formula> formulas, const std::vector<std::string>& further) const {
  Bindings values;
  for (const auto& [name, value] : sizes) values[size_key(name)] = value;
  std::vector<Formula> sized(formulas.begin(), formulas.end());
  if (!values.empty()) std::ranges::transform(formulas, sized.begin(), substitution(values));
  std::vector<std::string> inputs = sketch().knob_names();
  inputs.insert(inputs.end(), further.begin(), further.end());
  return {inputs, sized};
}

std::vector<double> Subject::smoothed_costs(const Matrix& points, double sharpness) const {
  std::vector<double> costs(points.rows());
  Tape::Trace trace{sharpness};
  for (const SizeValues& each : space->sizes()) {
    const std::vector<double> own =
        model().predict(sketch_space().model_tape().forward(sketch_space().with_sizes(points, each), trace));
    for (size_t row = 0; row < costs.size(); ++row)
      costs[row] += own[row] / static_cast<double>(space->sizes().size());
  }
  return costs;
}

Interval range_of(const Knob& knob) {
  return {knob.only.empty() ? 1 : static_cast<double>(knob.only.front()),
          static_cast<double>(std::min(knob.units, knob.largest))};
}

double at_step(const Interval& range, size_t step, size_t steps) {
  return range.low *
         std::pow(range.high / range.low, static_cast<double>(step) / static_cast<double>(steps - 1));
}

std::string schedule_text(const NamedSchedule& schedule) {
  std::string text = schedule.sketch;
  for (const auto& [name, value] : schedule.knobs) text += fmt::format(" {}={}", name, value);
  return text;
}

Schedule parse_schedule(std::string_view text, const SearchSpace& space,
                        const std::optional<Schedule>& base) {
  std::vector<std::string> words = words_of(text);
  if (words.empty()) throw InputError("there is no schedule to read");
  if (base && words.size() > 1 && words[1] == "=")
    words.insert(words.begin(), space[base->sketch].sketch().name);
  Schedule schedule{sketch_named(words.front(), space), {}};
  const std::vector<std::string> names = space[schedule.sketch].sketch().knob_names();
  schedule.knobs.resize(names.size());
  for (size_t at = 1; at < words.size(); at += 3) {
    const auto name = std::ranges::find(names, words[at]);
    if (name == names.end())
      throw InputError(fmt::format("'{}' has no knob '{:.40}'", words.front(), words[at]));
    int64_t& value = schedule.knobs[static_cast<size_t>(name - names.begin())];
    if (value != 0) throw InputError(fmt::format("'{}' is given twice", *name));
    const std::string digits = at + 2 < words.size() && words[at + 1] == "=" ? words[at + 2] : "";
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr != end || value < 1) {
      throw InputError(fmt::format("'{0}' needs a whole number of at least 1, as in {0}=4", *name));
    }
  }
  for (size_t k = 0; k < names.size(); ++k) {
    if (schedule.knobs[k] == 0 && base && base->sketch == schedule.sketch) schedule.knobs[k] = base->knobs[k];
    if (schedule.knobs[k] == 0) throw InputError(fmt::format("the knob '{}' is missing", names[k]));
  }
  return schedule;
}

}  // namespace runnel
