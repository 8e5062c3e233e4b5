#include "engine/cost/trainer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/cost/network.h"
#include "engine/features/features.h"
#include "engine/support/json.h"
#include "engine/support/stopwatch.h"

// Runnel sends frames of examples, which have no header, and then the plan. The trainer sends empty frames as
// signs of life, and then the weights, or else a frame whose header says why it has no PyTorch.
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

}  // namespace

std::vector<float> Trainer::train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan) {
  const auto is_late = [&] { return plan.is_late && plan.is_late(); };
  double patience_s = process_ ? kMaxSilenceS : kMaxLoadS;
  double silent_s = 0;
  Stopwatch since_look;
  const auto keep_waiting = [&] {
    // A long gap between two looks means that this process was suspended, which is not the trainer's fault.
    silent_s += std::min(std::exchange(since_look, {}).seconds(), kSignsOfLifeApartS);
    return silent_s < patience_s && !is_late();
  };
  const std::string python = python_or(RUNNEL_TRAINER_PYTHON);
  const auto lacks_torch = [&](const std::string& cause) {
    process_.reset();
    return TrainerFailure(fmt::format(
        "PyTorch trains the cost model, and it is missing ({}); `{} -m pip install torch` brings it", cause,
        python));
  };
  try {
    if (!process_) process_.emplace(std::vector<std::string>{python, beside_executable("runnel_trainer.py")});
  } catch (const SystemError& error) {
    throw lacks_torch(error.what());
  }

  const Channel channel = process_->channel();
  std::vector<Frame> request = frames_of(examples);
  request.push_back({dump_json({{"examples", examples.size()},
                                {"features", feature_list().size()},
                                {"share_feature", share_feature()},
                                {"width", kNetworkWidth},
                                {"input_scale", kInputScale},
                                {"seed", seed_},
                                {"steps", plan.steps},
                                {"level_weight", plan.level_weight},
                                {"rate", plan.rate}})});
  if (std::ranges::all_of(request, [&](const Frame& frame) { return channel.send(frame, keep_waiting); })) {
    while (const std::optional<Frame> reply = channel.receive(keep_waiting)) {
      if (!reply->header.empty()) throw lacks_torch(parse_json(reply->header, 1).at("missing"));
      if (!reply->payload.empty()) return floats_in(reply->payload);
      patience_s = kMaxSilenceS;
      silent_s = 0;
    }
  }

  const std::string explanation = process_->end_and_explain(
      0, silent_s < patience_s ? ""
                               : fmt::format("hung for {:g} s, as it does when memory is short", patience_s));
  process_.reset();
  if (is_late()) return {};
  throw TrainerFailure("the cost model's trainer " + explanation);
}

}  // namespace runnel
