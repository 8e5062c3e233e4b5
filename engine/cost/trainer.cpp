#include "engine/cost/trainer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/cost/network.h"
#include "engine/features/features.h"
#include "engine/support/json.h"
#include "engine/support/stopwatch.h"
#include "engine/support/text.h"

// The trainer sends an empty frame once it has loaded. Runnel then sends frames of examples, which have no
// header, and one whose header is the plan. The trainer sends empty frames as signs of life, and then the
// weights.
//
// In the Python package a launcher speaks first. Its headers say that it is still compiling the trainer, or
// why there will be none.
namespace runnel {
namespace {

constexpr double kMaxLoadS = 60;
constexpr double kMaxSilenceS = 10;
constexpr double kSignsOfLifeApartS = 0.5;
constexpr size_t kBytesInFrame = size_t{1} << 24;

std::vector<float> floats_in(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
  return values;
}

/// Four numbers for each example, and then the features of all.
std::vector<Frame> frames_of(const std::vector<NetworkExample>& examples) {
  std::vector<Frame> frames(1);
  const auto add = [&](const std::vector<float>& values) {
    if (frames.back().payload.size() > kBytesInFrame) frames.emplace_back();
    frames.back().payload.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  for (const auto& [features, target, weight, group] : examples)
    add({target, weight, static_cast<float>(group), static_cast<float>(features.size())});
  for (const NetworkExample& example : examples) add(example.features);
  return frames;
}

/// The trainer has no JSON parser, so these are bare numbers, in the order of its `Plan`.
Frame frame_of(const TrainingPlan& plan, size_t examples, uint64_t seed) {
  return {fmt::format("{} {} {} {} {} {} {} {} {}", feature_list().size(), share_feature(), kNetworkWidth,
                      kInputScale, seed, examples, plan.steps, plan.level_weight, plan.rate)};
}

/// OpenBLAS would start a thread for each core, each with a buffer of its own, before the trainer's `main`.
std::vector<std::string> trainer_command() {
  return {"/bin/sh", "-c", R"(export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1; exec "$0")",
          beside_executable("runnel-trainer")};
}

/// How long the trainer may stay silent.
class Patience {
 public:
  explicit Patience(double limit_s) : limit_s_(limit_s) {}

  /// A long gap between two looks means that this process was suspended, which is not the trainer's fault.
  bool lasts() {
    silent_s_ += std::min(std::exchange(since_look_, {}).seconds(), kSignsOfLifeApartS);
    return silent_s_ < limit_s_;
  }

  /// Empty while it lasts.
  std::string complaint() const {
    return silent_s_ < limit_s_ ? ""
                                : fmt::format("hung for {:g} s, as it does when memory is short", limit_s_);
  }

 private:
  double limit_s_;
  double silent_s_ = 0;
  Stopwatch since_look_;
};

/// One call's talk with the trainer. Each step throws `SystemError` if that fails.
class Exchange {
 public:
  Exchange(ChildProcess& process, const TrainingPlan& plan) : process_(process), plan_(plan) {}

  /// False if the plan is late, or may become so while the trainer is compiled.
  bool await_loading() {
    while (const std::optional<Frame> greeting = receive(kMaxLoadS)) {
      if (greeting->header.empty()) return true;
      const nlohmann::json news = parse_json(greeting->header, 1);
      if (news.contains("refusal")) throw SystemError(printable(news["refusal"].get<std::string>()));
      if (plan_.is_late) break;
    }
    return false;
  }

  /// Nothing if the plan is late.
  std::vector<float> weights_for(const std::vector<Frame>& request) {
    if (!std::ranges::all_of(request, [&](const Frame& frame) { return send(frame); })) return {};
    while (const std::optional<Frame> reply = receive(kMaxSilenceS)) {
      if (!reply->payload.empty()) return floats_in(reply->payload);
    }
    return {};
  }

 private:
  bool is_late() const { return plan_.is_late && plan_.is_late(); }

  bool send(const Frame& frame) {
    Patience patience(kMaxSilenceS);
    const bool is_sent = process_.channel().send(frame, [&] { return patience.lasts() && !is_late(); });
    if (!is_sent) fail_unless_late(patience);
    return is_sent;
  }

  std::optional<Frame> receive(double limit_s) {
    Patience patience(limit_s);
    std::optional<Frame> frame = process_.channel().receive([&] { return patience.lasts() && !is_late(); });
    if (!frame) fail_unless_late(patience);
    return frame;
  }

  void fail_unless_late(const Patience& patience) {
    if (!is_late()) throw SystemError("it " + process_.end_and_explain(0, patience.complaint()));
  }

  ChildProcess& process_;
  const TrainingPlan& plan_;
};

}  // namespace

std::vector<float> Trainer::train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan) {
  std::vector<Frame> request = frames_of(examples);
  request.push_back(frame_of(plan, examples.size(), seed_));
  std::vector<float> weights;
  try {
    const bool has_loaded = process_.has_value();
    if (!has_loaded) process_.emplace(trainer_command());
    Exchange exchange(*process_, plan);
    if (has_loaded || exchange.await_loading()) weights = exchange.weights_for(request);
  } catch (const SystemError& error) {
    process_.reset();
    throw TrainerFailure(std::string("the cost model's trainer failed: ") + error.what());
  }
  if (weights.empty()) process_.reset();
  return weights;
}

}  // namespace runnel
