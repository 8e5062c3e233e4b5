#include "sessions/analysis/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

std::vector<std::string> range_problems(const Subject& subject) {
  std::vector<std::string> problems;
  const KnobValues& values = subject.schedule.knobs;
  for (size_t k = 0; k < values.size(); ++k) {
    const Knob& knob = subject.knobs()[k];
    const int64_t room = room_for(subject.knobs(), k, values);
    const auto add = [&](const std::string& reason) {
      problems.push_back(fmt::format("{} is {}, but {}", knob.name, values[k], reason));
    };
    if (!knob.only.empty() && !std::ranges::binary_search(knob.only, values[k])) {
      add(fmt::format("must be one of {}", fmt::join(knob.only, ", ")));
    } else if (values[k] > knob.largest) {
      add(fmt::format("may be {} at most", knob.largest));
    } else if (values[k] > room) {
      add(fmt::format("its axis has room for {}{}", room,
                      knob.inner ? " with this " + subject.knobs()[*knob.inner].name : ""));
    } else if (const int64_t whole = exact_room(subject.knobs(), k, values);
               knob.must_divide && whole % values[k] != 0) {
      add(fmt::format("must divide {}", whole));
    }
  }
  return problems;
}

/// The problems and the limits.
Verdict check(const Subject& subject) {
  Verdict verdict{range_problems(subject)};
  if (!verdict.problems.empty()) return verdict;
  Rewriter value_of = substitution(subject.sketch().bind(subject.schedule.knobs));
  for (const Constraint& constraint : subject.sketch_space().constraints()) {
    const Verdict::Limit limit{constraint.name, value_of(constraint.used).value(),
                               value_of(constraint.allowed).value()};
    const auto twin = std::ranges::find(verdict.limits, limit.name, &Verdict::Limit::name);
    if (twin == verdict.limits.end()) {
      verdict.limits.push_back(limit);
    } else if (limit.used / limit.allowed > twin->used / twin->allowed) {
      *twin = limit;
    }
  }
  for (const Verdict::Limit& limit : verdict.limits) {
    if (limit.used <= limit.allowed) continue;
    verdict.problems.push_back(
        fmt::format("{}: it needs {:g}, and the limit is {:g}", limit.name, limit.used, limit.allowed));
  }
  return verdict;
}

}  // namespace

Verdict verdict_on(const Subject& subject) {
  Verdict verdict = check(subject);
  if (!knobs_in_range(subject.knobs(), subject.schedule.knobs)) return verdict;
  verdict.predicted_ms = subject.predicted_ms();
  return verdict;
}

std::vector<Reversion> reversions(const Subject& subject, const Schedule& other) {
  std::vector<Reversion> result;
  for (size_t k = 0; subject.schedule.sketch == other.sketch && k < other.knobs.size(); ++k) {
    if (subject.schedule.knobs[k] == other.knobs[k]) continue;
    Reversion& reversion = result.emplace_back(Reversion{k, subject, {}});
    reversion.subject.schedule.knobs[k] = other.knobs[k];
    const std::vector<std::string> problems = check(reversion.subject).problems;
    if (!problems.empty()) reversion.problem = problems.front();
  }
  return result;
}

}  // namespace runnel
