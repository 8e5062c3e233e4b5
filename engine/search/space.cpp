#include "engine/search/space.h"

#include <algorithm>
#include <ranges>

#include "engine/features/features.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/schedule/structure.h"
#include "engine/search/prior_optimum.h"
#include "engine/support/parallel.h"

namespace runnel {
namespace {

std::vector<Constraint> all_constraints(const Sketch& sketch, const NestProfile& profile,
                                        const Target& target) {
  std::vector<Constraint> constraints;
  for (const StatementProfile& statement : profile.statements) {
    for (Constraint limit : backend_of(target).model.limits(statement, target)) {
      limit.used = at_largest(limit.used);
      const auto same = [&](const Constraint& known) {
        return known.name == limit.name && known.used == limit.used;
      };
      if (!limit.used.is_constant() && std::ranges::none_of(constraints, same)) constraints.push_back(limit);
    }
  }
  constraints.insert(constraints.end(), sketch.constraints.begin(), sketch.constraints.end());
  return constraints;
}

Tape make_excess_tape(const Sketch& sketch, const std::vector<Constraint>& constraints) {
  Formula excess = 0;
  for (const Constraint& constraint : constraints) {
    excess += max(log(constraint.used / constraint.allowed), 0);
  }
  return {sketch.knob_names(), {&excess, 1}};
}

std::vector<Formula> log_excesses(const std::vector<Constraint>& constraints,
                                  const std::vector<Knob>& knobs) {
  std::vector<Formula> excesses(constraints.size());
  std::ranges::transform(constraints, excesses.begin(),
                         [](const Constraint& limit) { return log(limit.used / limit.allowed); });
  // The tiles of an axis, multiplied up to each knob, must fit the axis.
  std::vector<Formula> covered;
  for (const Knob& knob : knobs) {
    covered.push_back(Formula::symbol(knob.name) * (knob.inner ? covered[*knob.inner] : 1));
    excesses.push_back(log(covered.back() / knob.units));
  }
  return excesses;
}

/// How many names two lists have in common, over how many they have in all.
double share_in_common(std::ranges::range auto&& some, std::ranges::range auto&& others) {
  const std::set<std::string> first(some.begin(), some.end()), second(others.begin(), others.end());
  std::set<std::string> all = first;
  all.insert(second.begin(), second.end());
  const size_t common = first.size() + second.size() - all.size();
  return all.empty() ? 1 : static_cast<double>(common) / static_cast<double>(all.size());
}

/// What the name of another schedule adds to the share of knobs that it has in common with `sketch`. Knobs
/// alone do not tell one vector axis or one instruction from another.
double hint_in(const std::string& name, const Sketch& sketch) {
  constexpr double kForInstruction = 0.5, kForSameName = 0.2, kForSameWords = 0.05;
  const std::vector<std::string> words = words_in(name);
  const bool names_instruction = std::ranges::any_of(sketch.steps, [&](const Step& step) {
    const auto* use = std::get_if<Tensorize>(&step);
    return use != nullptr && std::ranges::count(words, use->instruction->name) > 0;
  });
  return (names_instruction ? kForInstruction : 0) + (name == sketch.name ? kForSameName : 0) +
         kForSameWords * share_in_common(words, words_in(sketch.name));
}

}  // namespace

Matrix as_matrix(const std::vector<KnobValues>& points, size_t knobs) {
  Matrix matrix(points.size(), knobs);
  for (size_t p = 0; p < points.size(); ++p) std::ranges::copy(points[p], matrix.row(p).begin());
  return matrix;
}

SketchSpace::SketchSpace(const Computation& computation, Sketch sketch, const Target& target,
                         bool cold_constants)
    : sketch_(std::move(sketch)),
      key_(sketch_key(sketch_)),
      pretraining_(sketch_.pretrained ? backend_of(target).networks : Pretraining::None),
      cold_constants_(cold_constants),
      nest_(lower(sketch_.restated.value_or(computation), sketch_.steps)),
      profile_(analyze(nest_, target, backend_of(target).model, cold_constants)),
      constraints_(all_constraints(sketch_, profile_, target)),
      prior_ms_(apply_prior(profile_, target, backend_of(target).model)),
      excess_tape_(make_excess_tape(sketch_, constraints_)),
      limits_tape_(with_size_keys(sketch_.knob_names()), log_excesses(constraints_, sketch_.knobs)) {}

double SketchSpace::prior_ms(const KnobValues& values) const {
  return at_sizes(substitute(prior_ms_, sketch_.bind(values)), largest_of(nest_.sizes)).value();
}

LoopNest SketchSpace::concrete_nest(const KnobValues& values) const {
  return specialize(nest_, sketch_.bind(values));
}

std::vector<double> SketchSpace::excess(const std::vector<KnobValues>& points) const {
  const Matrix results = excess_tape_.forward(as_matrix(points, sketch_.knobs.size()));
  std::vector<double> excesses(points.size());
  for (size_t p = 0; p < points.size(); ++p) excesses[p] = results(p, 0);
  return excesses;
}

bool SketchSpace::is_legal(const KnobValues& values) const {
  return knobs_in_range(sketch_.knobs, values) && excess({values}).front() == 0;
}

KnobValues SketchSpace::repair(KnobValues values) const {
  while (excess({values}).front() > 0) {
    std::vector<KnobValues> smaller;
    for (size_t k = 0; k < values.size(); ++k) {
      const std::vector<int64_t> choices = choices_for(sketch_.knobs, k, values, Snap::EvenSplits);
      const auto current = std::ranges::lower_bound(choices, values[k]);
      if (current == choices.begin()) continue;
      std::vector<double> wanted(values.begin(), values.end());
      wanted[k] = std::min(static_cast<double>(*(current - 1)), wanted[k] * 0.8);
      smaller.push_back(round_knobs(sketch_.knobs, wanted, Snap::EvenSplits));
    }
    if (smaller.empty()) break;
    const std::vector<double> excesses = excess(smaller);
    const double least = std::ranges::min(excesses);
    std::vector<std::pair<double, size_t>> best;
    for (size_t s = 0; s < smaller.size(); ++s) {
      if (excesses[s] == least) best.emplace_back(least > 0 ? 0 : prior_ms(smaller[s]), s);
    }
    values = smaller[std::ranges::min(best).second];
  }
  return values;
}

std::vector<Formula> SketchSpace::model_row() const {
  std::vector<Formula> row{log(prior_ms_), static_cast<int>(pretraining_), profile_.least_share};
  for (const Formula& feature : feature_formulas(profile_)) row.push_back(log(feature + 1));
  return row;
}

std::vector<std::string> SketchSpace::with_size_keys(std::vector<std::string> inputs) const {
  for (const auto& [name, range] : nest_.sizes) inputs.push_back(size_key(name));
  return inputs;
}

Matrix SketchSpace::with_sizes(const Matrix& points, const SizeValues& sizes) const {
  Matrix inputs(points.rows(), points.columns() + nest_.sizes.size());
  for (size_t p = 0; p < points.rows(); ++p) {
    auto column = std::ranges::copy(points.row(p), inputs.row(p).begin()).out;
    for (const auto& [name, range] : nest_.sizes) *column++ = static_cast<double>(sizes.at(name));
  }
  return inputs;
}

const Tape& SketchSpace::model_tape() const {
  std::call_once(model_tape_built_, [&] {
    model_tape_ = std::make_unique<Tape>(with_size_keys(sketch_.knob_names()), model_row());
  });
  return *model_tape_;
}

Matrix SketchSpace::model_inputs(const std::vector<KnobValues>& points, const SizeValues& sizes) const {
  return model_tape().forward(with_sizes(as_matrix(points, sketch_.knobs.size()), sizes));
}

std::vector<double> SketchSpace::predict(const CostModel& model, const std::vector<KnobValues>& points,
                                         const std::vector<SizeValues>& sizes) const {
  std::vector<double> costs(points.size());
  for (const SizeValues& values : sizes) {
    const std::vector<double> own = model.predict(model_inputs(points, values));
    for (size_t p = 0; p < points.size(); ++p) costs[p] += own[p] / static_cast<double>(sizes.size());
  }
  return costs;
}

std::set<std::string> SketchSpace::layout_knobs() const {
  std::set<std::string> knobs;
  for (const Buffer& buffer : nest_.buffers) {
    if (buffer.scope == Scope::Packed) knobs.merge(symbols_of(buffer.size()));
  }
  return knobs;
}

SearchSpace::SearchSpace(const Computation& computation, std::vector<Sketch> sketches, const Target& target,
                         bool cold_constants)
    : computation_(computation), sizes_{largest_of(computation.sizes())} {
  sketches_.resize(sketches.size());
  for_each_on_all_cores(sketches.size(), [&](size_t s) {
    sketches_[s] = std::make_shared<SketchSpace>(computation, std::move(sketches[s]), target, cold_constants);
  });
}

SearchSpace SearchSpace::judged_at(std::vector<SizeValues> sizes) const {
  SearchSpace space = *this;
  space.sizes_ = std::move(sizes);
  return space;
}

SearchSpace SearchSpace::with(Sketch sketch, const Target& target, bool cold_constants) const {
  SearchSpace space = *this;
  space.sketches_.push_back(
      std::make_shared<SketchSpace>(computation_, std::move(sketch), target, cold_constants));
  return space;
}

Schedule SearchSpace::preferred_schedule(size_t sketch) const {
  // Layers are joined for what the prior expects of them at its best knobs, so they start from those.
  if (is_chain_of_products(computation_) && !is_attention(computation_))
    return {sketch, prior_optimum((*this)[sketch]).knobs};
  return {sketch, (*this)[sketch].repair(preferred_knobs((*this)[sketch].sketch().knobs))};
}

Schedule SearchSpace::default_schedule() const {
  Schedule schedule;
  for (size_t s = 0; s < sketch_count(); ++s) {
    schedule = preferred_schedule(s);
    if ((*this)[s].is_legal(schedule.knobs)) break;
  }
  return schedule;
}

std::vector<Schedule> SearchSpace::stand_ins() const {
  std::vector<Schedule> schedules;
  for (size_t s = default_schedule().sketch + 1; s < sketch_count(); ++s) {
    const Schedule schedule = preferred_schedule(s);
    if ((*this)[s].is_legal(schedule.knobs)) schedules.push_back(schedule);
  }
  return schedules;
}

// Rejection keeps the draw even over legal schedules; repair is for spaces where those are rare.
std::optional<Schedule> SearchSpace::random_schedule(size_t sketch, std::mt19937_64& random) const {
  constexpr int kDraws = 200;
  const SketchSpace& space = (*this)[sketch];
  KnobValues values;
  for (int draw = 0; draw < kDraws; ++draw) {
    values = random_knobs(space.sketch().knobs, random);
    if (space.is_legal(values)) return Schedule{sketch, values};
  }
  values = space.repair(values);
  if (!space.is_legal(values)) return {};
  return Schedule{sketch, values};
}

std::optional<size_t> SearchSpace::sketch_named(const std::string& name) const {
  for (size_t s = 0; s < sketch_count(); ++s) {
    if ((*this)[s].sketch().name == name) return s;
  }
  return {};
}

std::optional<Schedule> SearchSpace::find(size_t sketch, const std::map<std::string, int64_t>& knobs) const {
  const std::vector<Knob>& known = (*this)[sketch].sketch().knobs;
  Schedule schedule{sketch, {}};
  for (const Knob& knob : known)
    schedule.knobs.push_back(knobs.contains(knob.name) ? knobs.at(knob.name) : 0);
  if (known.size() != knobs.size() || !knobs_in_range(known, schedule.knobs)) return {};
  return schedule;
}

std::optional<Schedule> SearchSpace::find(const std::string& sketch,
                                          const std::map<std::string, int64_t>& knobs) const {
  const std::optional<size_t> position = sketch_named(sketch);
  return position ? find(*position, knobs) : std::nullopt;
}

std::optional<Schedule> SearchSpace::fitted(size_t sketch,
                                            const std::map<std::string, int64_t>& knobs) const {
  const SketchSpace& space = (*this)[sketch];
  const std::vector<Knob>& known = space.sketch().knobs;
  std::vector<double> wanted(known.size());
  std::ranges::transform(known, wanted.begin(), [&](const Knob& knob) {
    return static_cast<double>(knobs.contains(knob.name) ? knobs.at(knob.name) : knob.preferred);
  });
  const KnobValues values = space.repair(round_knobs(known, wanted, Snap::EvenSplits));
  if (!space.is_legal(values)) return {};
  return Schedule{sketch, values};
}

std::optional<Schedule> SearchSpace::adapt(const std::string& sketch,
                                           const std::map<std::string, int64_t>& knobs,
                                           double least_share) const {
  std::map<double, std::vector<size_t>, std::greater<>> by_fit;
  for (size_t s = 0; s < sketch_count(); ++s) {
    const Sketch& own = (*this)[s].sketch();
    const double share = share_in_common(own.knob_names(), std::views::keys(knobs));
    if (share >= least_share) by_fit[share + hint_in(sketch, own)].push_back(s);
  }
  for (const std::vector<size_t>& equals : std::views::values(by_fit)) {
    std::vector<Schedule> legal;
    for (const size_t s : equals) {
      if (const std::optional<Schedule> schedule = fitted(s, knobs)) legal.push_back(*schedule);
    }
    if (legal.empty()) continue;
    return std::ranges::min(legal, {},
                            [&](const Schedule& each) { return (*this)[each.sketch].prior_ms(each.knobs); });
  }
  return {};
}

std::map<std::string, int64_t> SearchSpace::named_knobs(const Schedule& schedule) const {
  std::map<std::string, int64_t> named;
  const std::vector<Knob>& knobs = (*this)[schedule.sketch].sketch().knobs;
  for (size_t k = 0; k < knobs.size(); ++k) named[knobs[k].name] = schedule.knobs[k];
  return named;
}

}  // namespace runnel
