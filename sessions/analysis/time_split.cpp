#include "sessions/analysis/time_split.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/search/descent.h"

namespace runnel {

// Each cause is removed in turn, and gets the time that goes with it. So the parts add up to the prior
// exactly.
TimeSplit::TimeSplit(const Subject& subject) : subject_(subject) {
  const DeviceModel& model = backend_of(subject.target).model;
  NestProfile profile = subject.sketch_space().profile();
  by_statement_.resize(model.causes.size());
  parts_.resize(model.causes.size() + 2, 0);
  std::vector<Cycles> left = model.cycles(profile, subject.target);
  for (size_t c = 0; c < model.causes.size(); ++c) {
    for (StatementProfile& statement : profile.statements) model.causes[c].remove(statement, subject.target);
    const std::vector<Cycles> before = std::exchange(left, model.cycles(profile, subject.target));
    for (size_t s = 0; s < left.size(); ++s)
      parts_[c] += by_statement_[c].emplace_back(before[s].total - left[s].total);
  }
  for (const Cycles& rest : left) parts_.back() += rest.total;
  parts_[model.causes.size()] = static_cast<double>(profile.regions) * model.launch_cycles;
  for (const Cause& cause : model.causes) names_.emplace_back(cause.name);
  names_.insert(names_.end(), {"Launch", "Arithmetic"});
}

Matrix TimeSplit::cycles(const std::vector<KnobValues>& points) const {
  return subject_.tape_of(parts_).forward(as_matrix(points, subject_.knobs().size()));
}

Matrix TimeSplit::gradients() const {
  std::vector<Formula> smoothed(parts_.size());
  Rewriter smooth = smoothing(DescentSettings{}.first_sharpness);
  std::ranges::transform(parts_, smoothed.begin(), std::ref(smooth));
  const Tape tape = subject_.tape_of(smoothed);
  const KnobValues& knobs = subject_.schedule.knobs;
  Tape::Trace trace;
  tape.forward(as_matrix(std::vector(parts_.size(), knobs), knobs.size()), trace);
  Matrix weights(parts_.size(), parts_.size());
  for (size_t part = 0; part < parts_.size(); ++part) weights(part, part) = 1;
  Matrix gradient = tape.backward(trace, weights);
  for (size_t part = 0; part < parts_.size(); ++part) {
    for (size_t k = 0; k < knobs.size(); ++k) gradient(part, k) *= static_cast<double>(knobs[k]);
  }
  return gradient;
}

std::string TimeSplit::explain(size_t part) const {
  const NestProfile& profile = subject_.sketch_space().profile();
  if (part + 1 == parts_.size())
    return "This is what the operations take with every lane of every thread at work.";
  if (part == by_statement_.size()) {
    return fmt::format("The kernel has {} launch{}, and each takes a fixed time however small its work is.",
                       profile.regions, profile.regions == 1 ? "" : "es");
  }
  Rewriter bound = subject_.evaluation();
  const Cause::ValueOf value = [&](const Formula& formula) { return bound(formula).value(); };
  const std::vector<Formula>& shares = by_statement_[part];
  const auto most = static_cast<size_t>(std::ranges::max_element(shares, {}, value) - shares.begin());
  return backend_of(subject_.target)
      .model.causes[part]
      .explain(profile.statements[most], subject_.target, value);
}

}  // namespace runnel
