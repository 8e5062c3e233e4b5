#include "engine/measure/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/support/error.h"
#include "engine/support/stopwatch.h"

namespace runnel {
namespace {

/// A NaN that arithmetic on clean inputs never makes.
constexpr uint32_t kPoison = 0x7fc5a5a5;
constexpr size_t kGuardBytes = 4096;
/// Shorter samples would measure the clock.
constexpr double kMinSampleMs = 0.2;
constexpr int kMaxRunsInSample = 1000;
constexpr int kMaxSamples = 25;
/// A shorter run owes much of its time to cold caches, unless another has just gone before.
constexpr double kWarmUpAllowanceMs = 10;
/// A sample is disturbed if it may have been delayed by more than this share of itself, and an interrupt.
constexpr double kToleratedDelay = 0.1;
constexpr double kInterruptMs = 0.02;
/// A timing spends this long on disturbed samples, and twice its own budget.
constexpr double kLeastPatienceMs = 100;
/// Setting the caches up for each run can take longer than the run.
constexpr int kMaxRunsApart = 4;
/// Copies of a GPU kernel's cold constants.
constexpr size_t kMaxSpares = 15;
constexpr size_t kMaxSpareBytes = size_t{64} << 20;
constexpr size_t kSpareAlignment = 256;

/// The first element that still holds the pattern. A narrow one may do so by right, and is left to the
/// comparisons.
std::optional<size_t> first_unwritten(const HostTensor& output) {
  const size_t width = facts_of(output.type).bytes;
  for (size_t at = 0; width >= sizeof kPoison && at < output.bytes.size(); at += width) {
    if (std::memcmp(&output.bytes[at], &kPoison, sizeof kPoison) == 0) return at / width;
  }
  return {};
}

}  // namespace

Harness::Harness(Device& device, TestCase test, std::unique_ptr<Harness> last)
    : device_(device),
      test_(std::move(test)),
      actual_{{test_.output_elements},
              test_.output_type,
              std::string(test_.output_elements * size_of(test_.output_type), '\0')} {
  constexpr int64_t kChunk = 1 << 18;
  // Only a CPU's cores have caches of their own, which another kernel could leave in some state.
  test_.follows_others &= device.shares_host_memory();
  arguments_.resize(test_.arguments.size());
  for (size_t a = 0; last && a < std::min(arguments_.size(), last->arguments_.size()); ++a) {
    if (test_.arguments[a] == last->test_.arguments[a]) arguments_[a] = std::move(last->arguments_[a]);
  }
  last.reset();
  std::vector<float> values;
  for (size_t a = 0; a < arguments_.size(); ++a) {
    const TestCase::Argument& argument = test_.arguments[a];
    if (arguments_[a].memory) continue;
    poison(arguments_[a], argument.elements * size_of(argument.type));
    for (int64_t first = 0; first < argument.elements; first += kChunk) {
      values.resize(static_cast<size_t>(std::min(kChunk, argument.elements - first)));
      for (size_t at = 0; at < values.size(); ++at) {
        values[at] = argument.values.at(a, first + static_cast<int64_t>(at));
      }
      const std::string bytes = HostTensor::of({}, values, argument.type).bytes;
      device_.upload(&arguments_[a].data[first * size_of(argument.type)], bytes.data(), bytes.size());
    }
  }
}

// Memory is kept from one candidate to the next, since fresh pages cost more than most kernels.
void Harness::poison(Guarded& buffer, size_t bytes) {
  const size_t total = (bytes + sizeof kPoison - 1) / sizeof kPoison * sizeof kPoison + 2 * kGuardBytes;
  if (buffer.capacity < total) {
    buffer = {};
    buffer = {device_.allocate(total), total};
  }
  const Device::Bytes all(static_cast<std::byte*>(buffer.memory.get()), total);
  buffer.data = all.subspan(kGuardBytes, bytes);
  device_.fill(all, kPoison);
}

bool Harness::guards_hold(const Guarded& buffer) {
  std::vector<uint32_t> before(kGuardBytes / sizeof kPoison), after(before.size());
  device_.download(before.data(), buffer.memory.get(), kGuardBytes);
  device_.download(after.data(), std::to_address(buffer.data.end()), kGuardBytes);
  // A buffer of narrow elements may end inside the pattern.
  const uint32_t shifted = std::rotr(kPoison, static_cast<int>(8 * (buffer.data.size() % sizeof kPoison)));
  return std::ranges::count(before, kPoison) + std::ranges::count(after, shifted) == 2 * std::ssize(before);
}

Harness::CheckResult Harness::load(size_t slot, const KernelImage& image) {
  slots_.resize(std::max(slots_.size(), slot + 1));
  LoadedKernel& loaded = slots_[slot];
  loaded.batches.clear();
  loaded.kernel = device_.load(image);
  loaded.extras.resize(image.extras.size());
  loaded.parameters.clear();
  loaded.constants.clear();
  const auto pass = [&](const Guarded& buffer, bool constant) {
    loaded.parameters.push_back(buffer.data.data());
    if (constant) loaded.constants.push_back(buffer.data);
  };
  const bool packs = !image.prepare.empty();
  for (size_t a = 0; a < arguments_.size(); ++a) pass(arguments_[a], test_.arguments[a].constant && !packs);
  poison(output_, actual_.bytes.size());
  pass(output_, false);
  for (size_t e = 0; e < image.extras.size(); ++e) {
    poison(loaded.extras[e], image.extras[e].bytes);
    pass(loaded.extras[e], image.extras[e].packed);
  }
  for (const int64_t size : image.sizes) loaded.parameters.push_back(std::bit_cast<void*>(size));
  loaded.kernel->prepare(loaded.parameters);
  make_spares(loaded);
  loaded.first_run = watched_sample(loaded, 1, CoreWatch(device_));
  return check(loaded);
}

Harness::CheckResult Harness::check(const LoadedKernel& loaded) {
  if (!guards_hold(output_) ||
      !std::ranges::all_of(loaded.extras, [&](const Guarded& extra) { return guards_hold(extra); })) {
    return {"the kernel wrote outside its buffers"};
  }
  device_.download(actual_.bytes.data(), output_.data.data(), output_.data.size());
  if (const std::optional<size_t> missing = first_unwritten(actual_)) {
    return {fmt::format("output element {} was never written, or came from outside an input", *missing)};
  }
  const auto element = [&](const HostTensor& output, auto at) {
    ensure(std::cmp_less(at, test_.output_elements), "a sample lies outside the output");
    return static_cast<double>(load_element(output.bytes.data(), static_cast<int64_t>(at), output.type));
  };
  if (baseline_.bytes.empty()) baseline_ = actual_;
  CheckResult result;
  for (const int64_t offset : test_.sample_offsets) result.sampled.push_back(element(actual_, offset));
  if (actual_.bytes == baseline_.bytes) return result;
  if (const std::optional<int64_t> at = first_unlike_beyond_doubles()) {
    result.problem = fmt::format("output element {} has other low bits than the default schedule gives", *at);
    return result;
  }
  result.disputed = disputed_offsets();
  for (const int64_t offset : result.disputed) result.sampled.push_back(element(actual_, offset));
  return result;
}

// Elements travel as doubles, in which the reference could not see such a difference.
std::optional<int64_t> Harness::first_unlike_beyond_doubles() const {
  for (int64_t at = 0; size_of(actual_.type) == 8 && at < test_.output_elements; ++at) {
    const Exact got = load_element(actual_.bytes.data(), at, actual_.type);
    const Exact wanted = load_element(baseline_.bytes.data(), at, baseline_.type);
    if (got != wanted && static_cast<double>(got) == static_cast<double>(wanted)) return at;
  }
  return {};
}

// Where there are many, the reference gets the largest differences, and as many from all over the output.
std::vector<int64_t> Harness::disputed_offsets() const {
  constexpr int64_t kElementsForEachTipped = 2000;
  constexpr size_t kMaxOfEachKind = 32;
  const std::vector<double> actual = actual_.doubles(), expected = baseline_.doubles();
  const Tolerance allowed(test_.tolerance, expected);
  std::vector<int64_t> unlike;
  for (int64_t at = 0; at < test_.output_elements; ++at) {
    if (!allowed.admits(actual[at], expected[at])) unlike.push_back(at);
  }
  if (test_.has_steps && std::ssize(unlike) <= test_.output_elements / kElementsForEachTipped) return {};
  // The samples are as many as the reference can afford.
  const size_t count = std::clamp<size_t>(test_.sample_offsets.size() / 2, 1, kMaxOfEachKind);
  if (unlike.size() <= 2 * count) return unlike;
  std::vector<int64_t> chosen(count);
  const auto difference = [&](int64_t at) {
    const double gap = std::abs(actual[at] - expected[at]);
    return std::isnan(gap) ? HUGE_VAL : gap;
  };
  std::ranges::partial_sort_copy(unlike, chosen, std::greater{}, difference, difference);
  for (size_t pick = 0; pick < count; ++pick) chosen.push_back(unlike[pick * unlike.size() / count]);
  return chosen;
}

// Starting a GPU from the host takes as long as a small kernel does, so even cold runs must share a launch.
void Harness::make_spares(LoadedKernel& loaded) {
  loaded.spare_parameters.clear();
  if (device_.shares_host_memory() || !runs_apart(loaded) || loaded.constants.empty()) return;
  const auto room_for = [](Device::Bytes constant) {
    return (constant.size() / kSpareAlignment + 1) * kSpareAlignment;
  };
  size_t bytes = 0;
  for (const Device::Bytes constant : loaded.constants) bytes += room_for(constant);
  loaded.spare_parameters.assign(std::min(kMaxSpares, kMaxSpareBytes / bytes), loaded.parameters);
  poison(loaded.spares, bytes * loaded.spare_parameters.size());
  std::byte* next = loaded.spares.data.data();
  for (std::vector<void*>& parameters : loaded.spare_parameters) {
    for (const Device::Bytes constant : loaded.constants) {
      device_.copy(next, constant);
      std::ranges::replace(parameters, static_cast<void*>(constant.data()), next);
      next += room_for(constant);
    }
  }
}

bool Harness::runs_apart(const LoadedKernel& loaded) const {
  return test_.follows_others || (test_.cold_constants && !loaded.constants.empty());
}

void Harness::set_caches_up(const LoadedKernel& loaded) {
  if (test_.cold_constants) device_.evict(loaded.constants);
  if (!test_.follows_others) return;
  std::vector<Device::Bytes> inputs;
  for (size_t a = 0; a < arguments_.size(); ++a) {
    if (!test_.arguments[a].constant) inputs.push_back(arguments_[a].data);
  }
  device_.hand_over(inputs);
}

double Harness::sample(LoadedKernel& loaded, int runs) {
  const bool apart = runs_apart(loaded);
  // Started one by one, short GPU kernels would wait for the host.
  const int together = apart ? std::min(runs, 1 + static_cast<int>(loaded.spare_parameters.size())) : runs;
  std::function<double()>& batch = loaded.batches[together];
  if (!batch) {
    std::vector<std::vector<void*>> turns = loaded.spare_parameters;
    turns.insert(turns.begin(), loaded.parameters);
    batch = device_.record_timed([kernel = loaded.kernel.get(), turns, together] {
      for (int run = 0; run < together; ++run) kernel->run(turns[static_cast<size_t>(run) % turns.size()]);
    });
    if (together > 1 && apart) set_caches_up(loaded);
    if (together > 1) batch();  // A graph's first launch also uploads it.
  }
  if (!apart) return batch() / runs;
  double total = 0;
  int done = 0;
  for (; done < runs; done += together) {
    set_caches_up(loaded);
    total += batch();
  }
  return total / done;
}

int Harness::runs_for(const LoadedKernel& loaded, double estimate_ms) const {
  const int apart = std::max(kMaxRunsApart, 1 + static_cast<int>(loaded.spare_parameters.size()));
  return static_cast<int>(
      std::min<double>(std::ceil(kMinSampleMs / estimate_ms), runs_apart(loaded) ? apart : kMaxRunsInSample));
}

Harness::Sample Harness::watched_sample(LoadedKernel& loaded, int runs, const CoreWatch& cores) {
  const bool needs_helpers = std::ranges::any_of(
      loaded.kernel->launches(), [](const device_launch& launch) { return launch.items > 1; });
  double ms = 0;
  const double delay_ms = cores.delay_of([&] { ms = sample(loaded, runs); }, needs_helpers);
  return {ms, delay_ms > kToleratedDelay * ms * runs + kInterruptMs};
}

// If every attempt is disturbed, the fastest is the nearest to the truth.
Harness::Sample Harness::patient_sample(LoadedKernel& loaded, int runs, const CoreWatch& cores,
                                        Patience& patience) {
  const double spent_before_ms = patience.spent_ms;
  const Stopwatch watch;
  double fastest_ms = HUGE_VAL;
  for (;;) {
    const Sample attempt = watched_sample(loaded, runs, cores);
    if (!attempt.is_disturbed) return attempt;
    fastest_ms = std::min(fastest_ms, attempt.ms);
    patience.spent_ms = spent_before_ms + watch.milliseconds();
    if (patience.spent_ms >= patience.allowed_ms) return {fastest_ms, true};
    cores.await_cores(patience.allowed_ms - patience.spent_ms);
    // The other program has had the caches.
    if (runs > 1 && !runs_apart(loaded)) sample(loaded, 1);
    patience.spent_ms = spent_before_ms + watch.milliseconds();
  }
}

Harness::Sample Harness::estimate(LoadedKernel& loaded, const CoreWatch& cores, Patience& patience) {
  constexpr double kShortestMs = 1e-6;
  Sample found = loaded.first_run;
  const double worth_repeating_ms = found.is_disturbed ? patience.allowed_ms : kWarmUpAllowanceMs;
  if (found.ms < worth_repeating_ms) found = patient_sample(loaded, 1, cores, patience);
  // On a GPU, a lone short run is mostly its launch.
  if (!device_.shares_host_memory() && found.ms < kMinSampleMs)
    found.ms = sample(loaded, runs_for(loaded, std::max(found.ms, kShortestMs)));
  found.ms = std::max(found.ms, kShortestMs);
  return found;
}

Harness::Samples Harness::time(size_t slots, const TimingSettings& settings) {
  ensure(slots >= 1 && slots <= slots_.size(), "a slot is empty");
  const CoreWatch cores(device_);
  Patience patience{kLeastPatienceMs + 2 * settings.budget_ms * static_cast<double>(slots)};
  const Sample guess = estimate(slots_.front(), cores, patience);
  const int runs = settings.number > 0 ? settings.number : runs_for(slots_.front(), guess.ms);
  const auto affordable =
      static_cast<int>(std::min<double>(settings.budget_ms / (guess.ms * runs), kMaxSamples));
  const int fewest = settings.repeat > 0 ? settings.repeat : settings.fewest_samples;
  const int most = settings.repeat > 0 ? settings.repeat : std::max(affordable, fewest);
  const bool looks_hopeless = settings.repeat == 0 && slots == 1 && !guess.is_disturbed &&
                              settings.hopeless_ms > 0 && guess.ms > settings.hopeless_ms;

  Samples samples{std::vector<std::vector<double>>(slots)};
  std::vector<double>& first_ms = samples.by_slot_ms.front();
  // The estimate was such a sample already, and another would take long.
  if (looks_hopeless && runs == 1) first_ms.push_back(guess.ms);
  std::vector<size_t> disturbed(slots);
  for (int round = 0; round < most; ++round) {
    for (size_t slot = 0; slot < slots; ++slot) {
      // A rival has just pushed this kernel's constants out of the caches.
      if (slots > 1 && !test_.cold_constants && guess.ms < kWarmUpAllowanceMs) sample(slots_[slot], 1);
      const Sample taken = patient_sample(slots_[slot], runs, cores, patience);
      samples.by_slot_ms[slot].push_back(taken.ms);
      disturbed[slot] += taken.is_disturbed ? 1 : 0;
    }
    const bool is_hopeless = looks_hopeless && first_ms.size() > 1 && disturbed.front() == 0 &&
                             std::ranges::min(first_ms) > settings.hopeless_ms;
    const bool is_late = patience.spent_ms > settings.budget_ms * static_cast<double>(slots);
    if (is_hopeless || (is_late && round + 1 >= fewest)) break;
  }
  samples.is_disturbed = 2 * std::ranges::max(disturbed) >= first_ms.size();
  return samples;
}

}  // namespace runnel
