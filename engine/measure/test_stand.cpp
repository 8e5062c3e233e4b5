#include "engine/measure/test_stand.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// A NaN that arithmetic on clean inputs never makes.
constexpr uint32_t kPoison = 0x7fc5a5a5;
constexpr int64_t kGuardElements = 1024;
/// Shorter samples would measure the clock.
constexpr double kShortestSampleMs = 0.2;
constexpr int kMostRunsInSample = 1000;
constexpr int kMostSamples = 25;
/// Setting the caches up for each run can take longer than the run.
constexpr int kMostRunsApart = 4;
/// Copies of a GPU kernel's cold constants.
constexpr int64_t kMostSpares = 15;
constexpr int64_t kMostSpareElements = int64_t{16} << 20;
constexpr int64_t kSpareAlignment = 64;

bool is_poison(float value) { return std::bit_cast<uint32_t>(value) == kPoison; }

}  // namespace

float* TestStand::Guarded::data() const { return memory.get() + kGuardElements; }

TestStand::TestStand(Device& device, TestCase test)
    : device_(device), test_(std::move(test)), actual_(static_cast<size_t>(test_.output_elements)) {
  constexpr int64_t kChunk = 1 << 18;
  std::vector<float> values;
  for (const TestCase::Argument& argument : test_.arguments) {
    poison(arguments_.emplace_back(), argument.elements);
    for (int64_t first = 0; first < argument.elements; first += kChunk) {
      values.resize(static_cast<size_t>(std::min(kChunk, argument.elements - first)));
      for (size_t at = 0; at < values.size(); ++at) {
        values[at] = argument.values.at(arguments_.size() - 1, first + static_cast<int64_t>(at));
      }
      device_.upload(arguments_.back().data() + first, values);
    }
  }
}

// Memory is kept from one candidate to the next, since fresh pages cost more than most kernels.
void TestStand::poison(Guarded& buffer, int64_t elements) {
  const int64_t total = elements + 2 * kGuardElements;
  if (buffer.capacity < total) {
    buffer = {};
    buffer = {device_.allocate(total), total};
  }
  buffer.elements = elements;
  device_.fill(buffer.memory.get(), total, kPoison);
}

bool TestStand::guards_hold(const Guarded& buffer) {
  std::vector<float> zones(2 * kGuardElements);
  device_.download(std::span(zones).first(kGuardElements), buffer.memory.get());
  device_.download(std::span(zones).last(kGuardElements), buffer.data() + buffer.elements);
  return std::ranges::all_of(zones, is_poison);
}

TestStand::Verdict TestStand::mount(size_t slot, const KernelImage& image) {
  slots_.resize(std::max(slots_.size(), slot + 1));
  Mounted& mounted = slots_[slot];
  mounted.batches.clear();
  mounted.kernel = device_.load(image);
  mounted.extras.resize(image.extras.size());
  mounted.parameters.clear();
  mounted.constants.clear();
  const auto pass = [&](const Guarded& buffer, bool constant) {
    mounted.parameters.push_back(buffer.data());
    if (constant) mounted.constants.emplace_back(buffer.data(), static_cast<size_t>(buffer.elements));
  };
  const bool packs = !image.prepare.empty();
  for (size_t a = 0; a < arguments_.size(); ++a) pass(arguments_[a], test_.arguments[a].constant && !packs);
  poison(output_, test_.output_elements);
  pass(output_, false);
  for (size_t e = 0; e < image.extras.size(); ++e) {
    poison(mounted.extras[e], image.extras[e].elements);
    pass(mounted.extras[e], image.extras[e].packed);
  }
  mounted.kernel->prepare(mounted.parameters);
  make_spares(mounted);
  mounted.first_run_ms = sample(mounted, 1);
  return check(mounted);
}

TestStand::Verdict TestStand::check(const Mounted& mounted) {
  if (!guards_hold(output_) ||
      !std::ranges::all_of(mounted.extras, [&](const Guarded& extra) { return guards_hold(extra); })) {
    return {"the kernel wrote outside its buffers"};
  }
  device_.download(actual_, output_.data());
  if (const auto missing = std::ranges::find_if(actual_, is_poison); missing != actual_.end()) {
    return {fmt::format("output element {} was never written, or came from outside an input",
                        missing - actual_.begin())};
  }
  std::vector<float> sampled(test_.sample_offsets.size());
  std::ranges::transform(test_.sample_offsets, sampled.begin(),
                         [&](int64_t offset) { return actual_.at(static_cast<size_t>(offset)); });
  if (baseline_.empty()) baseline_ = actual_;
  if (const std::optional<size_t> at = first_mismatch(actual_, baseline_, test_.tolerance)) {
    return {fmt::format("output element {} is {}, but the default schedule gives {}", *at, actual_[*at],
                        baseline_[*at]),
            sampled};
  }
  return {"", sampled};
}

// Starting a GPU from the host takes as long as a small kernel does, so even cold runs must share a launch.
void TestStand::make_spares(Mounted& mounted) {
  mounted.spare_parameters.clear();
  if (device_.shares_host_memory() || !runs_apart(mounted) || mounted.constants.empty()) return;
  const auto room_for = [](std::span<const float> constant) {
    return (std::ssize(constant) / kSpareAlignment + 1) * kSpareAlignment;
  };
  int64_t elements = 0;
  for (const std::span<const float> constant : mounted.constants) elements += room_for(constant);
  mounted.spare_parameters.assign(static_cast<size_t>(std::min(kMostSpares, kMostSpareElements / elements)),
                                  mounted.parameters);
  poison(mounted.spares, elements * std::ssize(mounted.spare_parameters));
  float* next = mounted.spares.data();
  for (std::vector<float*>& parameters : mounted.spare_parameters) {
    for (const std::span<const float> constant : mounted.constants) {
      device_.copy(next, constant);
      std::ranges::replace(parameters, constant.data(), next);
      next += room_for(constant);
    }
  }
}

bool TestStand::runs_apart(const Mounted& mounted) const {
  return test_.follows_others || (test_.cold_constants && !mounted.constants.empty());
}

void TestStand::set_caches_up(const Mounted& mounted) {
  if (test_.cold_constants) device_.evict(mounted.constants);
  if (!test_.follows_others) return;
  std::vector<std::span<float>> inputs;
  for (size_t a = 0; a < arguments_.size(); ++a) {
    if (!test_.arguments[a].constant)
      inputs.emplace_back(arguments_[a].data(), static_cast<size_t>(arguments_[a].elements));
  }
  device_.hand_over(inputs);
}

double TestStand::sample(Mounted& mounted, int runs) {
  const bool apart = runs_apart(mounted);
  // Started one by one, short GPU kernels would wait for the host.
  const int together = apart ? std::min(runs, 1 + static_cast<int>(mounted.spare_parameters.size())) : runs;
  std::function<double()>& batch = mounted.batches[together];
  if (!batch) {
    std::vector<std::vector<float*>> turns = mounted.spare_parameters;
    turns.insert(turns.begin(), mounted.parameters);
    batch = device_.record_timed([kernel = mounted.kernel.get(), turns, together] {
      for (int run = 0; run < together; ++run) kernel->run(turns[static_cast<size_t>(run) % turns.size()]);
    });
    if (together > 1 && apart) set_caches_up(mounted);
    if (together > 1) batch();  // A graph's first launch also uploads it.
  }
  if (!apart) return batch() / runs;
  double total = 0;
  int done = 0;
  for (; done < runs; done += together) {
    set_caches_up(mounted);
    total += batch();
  }
  return total / done;
}

int TestStand::runs_for(const Mounted& mounted, double estimate_ms) const {
  const int apart = std::max(kMostRunsApart, 1 + static_cast<int>(mounted.spare_parameters.size()));
  return static_cast<int>(std::min<double>(std::ceil(kShortestSampleMs / estimate_ms),
                                           runs_apart(mounted) ? apart : kMostRunsInSample));
}

std::vector<std::vector<double>> TestStand::time(size_t slots, const TimingSettings& settings) {
  ensure(slots >= 1 && slots <= slots_.size(), "a slot is empty");
  std::vector<std::vector<double>> samples(slots);
  // The first run met cold caches, so it rules a kernel out only by a wide margin of time as well.
  constexpr double kWarmUpAllowanceMs = 10;
  const double first_run_ms = slots_.front().first_run_ms;
  const bool may_give_up = settings.repeat == 0 && settings.hopeless_ms > 0 && slots == 1;
  if (may_give_up && first_run_ms > settings.hopeless_ms + kWarmUpAllowanceMs) return {{first_run_ms}};

  double estimate_ms = first_run_ms;
  if (first_run_ms < kWarmUpAllowanceMs) estimate_ms = std::max(sample(slots_.front(), 1), 1e-6);
  // On a GPU, a lone short run is mostly its launch.
  if (!device_.shares_host_memory() && estimate_ms < kShortestSampleMs) {
    estimate_ms = std::max(sample(slots_.front(), runs_for(slots_.front(), estimate_ms)), 1e-6);
  }
  const int runs = settings.number > 0 ? settings.number : runs_for(slots_.front(), estimate_ms);
  const auto affordable =
      static_cast<int>(std::min<double>(settings.budget_ms / (estimate_ms * runs), kMostSamples));
  const int rounds = settings.repeat > 0 ? settings.repeat : std::max(affordable, settings.fewest_samples);
  for (int round = 0; round < rounds; ++round) {
    for (size_t slot = 0; slot < slots; ++slot) {
      // A rival has just pushed this kernel's constants out of the caches.
      if (slots > 1 && !test_.cold_constants && estimate_ms < kWarmUpAllowanceMs) sample(slots_[slot], 1);
      samples[slot].push_back(sample(slots_[slot], runs));
    }
    if (may_give_up && std::min(estimate_ms, std::ranges::min(samples.front())) > settings.hopeless_ms) break;
  }
  return samples;
}

}  // namespace runnel
