#include "tests/bench/advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/support/draft_folder.h"
#include "engine/support/error.h"
#include "sessions/analysis/advice.h"
#include "sessions/analysis/verdict.h"
#include "sessions/tuning/session.h"

namespace runnel::bench {
namespace {

/// A smaller gain may be noise.
constexpr double kClearGain = 1.03;

struct Spoiling {
  const char* workload;
  const char* fault;
  std::map<std::string, int64_t> knobs;
};

std::vector<Spoiling> spoilings() {
  return {
      {"dense:m=128,n=768,k=768", "one accumulator", {{"m_reg", 1}, {"n_reg", 1}}},
      {"dense:m=50,n=3072,k=768", "two accumulators", {{"m_reg", 2}, {"n_reg", 1}}},
      {"dense:m=128,n=768,k=768", "a panel of one step", {{"k_panel", 1}, {"k_unroll", 1}}},
      {"matmul:b=12,m=128,n=128,k=64",
       "one thread",
       {{"b_task", 12}, {"m_task", 3}, {"n_task", 4}, {"n_cache", 2}}},
      {"conv2d:c=1024,h=14,w=14,k=256,r=1", "no reuse of weights", {{"hw_reg", 1}}},
      {"conv2d:c=3,h=224,w=224,k=64,r=7,stride=2,pad=3", "one accumulator", {{"w_reg", 1}, {"k_reg", 1}}},
      {"conv2d:c=128,h=28,w=28,k=128,r=3,stride=2,pad=1",
       "a short panel and a small tile",
       {{"c_panel", 1}, {"w_reg", 2}}},
      {"conv2d:c=144,h=56,w=56,k=144,r=3,pad=1,groups=144", "one thread", {{"g_task", 144}, {"w_task", 4}}},
      {"conv2d_transpose:c=256,h=8,w=8,k=128,r=4,stride=2,pad=1", "no reuse of weights", {{"w_reg", 1}}},
      {"softmax:m=1536,n=128", "one thread", {{"i_task", 768}}}};
}

void time_in_turn(Session& session, std::vector<NamedSchedule> schedules) {
  TuneSettings settings;
  settings.manual_requests.push_back({session.state().tasks().front().name, std::move(schedules)});
  Control control;
  session.tune(settings, control);
}

/// Prints the row, and says whether the advice made the schedule faster.
bool helps(const Spoiling& spoiling) {
  const DraftFolder scratch(std::filesystem::temp_directory_path());
  Session session({scratch / "session", Workload{spoiling.workload}, {"cpu"}});
  const SessionState& state = session.state();
  const Target& target = state.header().target;
  const auto space = std::make_shared<const SearchSpace>(state.tasks().front().computation, target, false);
  Subject subject{space, target, space->default_schedule()};
  for (const auto& [name, value] : spoiling.knobs) {
    ensure(subject.knob_named(name).has_value(), "on this CPU the default sketch has no knob " + name);
    subject.schedule.knobs[subject.knob_named(name).value()] = value;
  }
  const KnobValues wanted = subject.schedule.knobs;
  subject.schedule.knobs =
      round_knobs(subject.knobs(), std::vector<double>(wanted.begin(), wanted.end()), Snap::EvenSplits);
  time_in_turn(session, {subject.named()});

  const Advice advice = advise(subject, evidence_for(state, state.trials().size() - 1));
  fmt::print("| {} | {} | {} | ", spoiling.workload, spoiling.fault, advice.findings.at(0).cause);
  const std::optional<Remedy>& remedy = advice.findings.at(0).remedy;
  if (!remedy) {
    fmt::print("none | - | - |\n");
    return false;
  }
  const std::vector<NamedSchedule> pair{subject.named(), remedy->schedule};
  time_in_turn(session, pair);
  const std::vector<std::optional<Timing>> figures = side_by_side(state, 0, pair);
  const double speed_up = figures.at(0).value().ms / figures.at(1).value().ms;
  fmt::print("{} from {} to {} | {:.2f} | {:.2f} |\n", remedy->knob, pair[0].knobs.at(remedy->knob),
             pair[1].knobs.at(remedy->knob), 1 / (1 - remedy->gain), speed_up);
  return speed_up > kClearGain;
}

}  // namespace

int try_advice() {
  fmt::print(
      "| workload | fault | first finding | its advice | predicted speed-up | measured |\n| --- | --- | --- "
      "| --- | --- | --- |\n");
  const std::vector<Spoiling> all = spoilings();
  const auto helped = std::ranges::count_if(all, helps);
  fmt::print("\nThe advice made {} of {} faster by more than {:.0f}%.\n", helped, all.size(),
             100 * (kClearGain - 1));
  return 0;
}

}  // namespace runnel::bench
