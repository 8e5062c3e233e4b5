#include "engine/cost/trainer_process.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/features/features.h"
#include "engine/support/json.h"
#include "engine/support/process.h"
#include "engine/support/stopwatch.h"

// Runnel sends frames of examples, which have no header, and then the plan. The trainer sends empty frames as
// signs of life, and then the weights.
namespace runnel {
namespace {

constexpr double kMaxLoadS = 60;
constexpr double kMaxSilenceS = 10;
constexpr double kSignsOfLifeApartS = 0.5;
constexpr size_t kFloatsInFrame = size_t{1} << 22;

std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::vector<float> floats_in(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
  return values;
}

std::vector<Frame> frames_of(const std::vector<NetworkExample>& examples) {
  std::vector<Frame> frames;
  std::vector<float> values;
  for (const NetworkExample& example : examples) {
    values.insert(values.end(), {example.target, example.weight, static_cast<float>(example.group),
                                 static_cast<float>(example.features.size())});
    values.insert(values.end(), example.features.begin(), example.features.end());
    if (values.size() < kFloatsInFrame && &example != &examples.back()) continue;
    frames.push_back({"", bytes_of(values)});
    values.clear();
  }
  return frames;
}

void read_examples(const Frame& frame, std::vector<NetworkExample>& examples) {
  const std::vector<float> values = floats_in(frame.payload);
  for (std::span rest(values); !rest.empty();) {
    const std::span features = rest.subspan(4, static_cast<size_t>(rest[3]));
    examples.push_back({{features.begin(), features.end()}, rest[0], rest[1], static_cast<size_t>(rest[2])});
    rest = rest.subspan(4 + features.size());
  }
}

class TrainerProcess final : public Trainer {
 public:
  explicit TrainerProcess(uint64_t seed) : seed_(seed) {}

  std::vector<float> train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan) override {
    const auto is_late = [&] { return plan.is_late && plan.is_late(); };
    double patience_s = process_ ? kMaxSilenceS : kMaxLoadS;
    double silent_s = 0;
    Stopwatch since_look;
    const auto keep_waiting = [&] {
      // A long gap between two looks means that this process was suspended, which is not the trainer's fault.
      silent_s += std::min(std::exchange(since_look, {}).seconds(), kSignsOfLifeApartS);
      return silent_s < patience_s && !is_late();
    };

    if (!process_) process_.emplace(std::vector<std::string>{beside_executable("runnel-trainer")});
    const Channel channel = process_->channel();
    std::vector<Frame> request = frames_of(examples);
    request.push_back({dump_json(
        {{"seed", seed_}, {"steps", plan.steps}, {"level_weight", plan.level_weight}, {"rate", plan.rate}})});
    if (std::ranges::all_of(request, [&](const Frame& frame) { return channel.send(frame, keep_waiting); })) {
      while (const std::optional<Frame> reply = channel.receive(keep_waiting)) {
        if (!reply->payload.empty()) return floats_in(reply->payload);
        patience_s = kMaxSilenceS;
        silent_s = 0;
      }
    }

    const std::string explanation = process_->end_and_explain(
        0, silent_s < patience_s
               ? ""
               : fmt::format("hung for {:g} s, as it does when memory is short", patience_s));
    process_.reset();
    if (is_late()) return {};
    throw TrainerFailure("the cost model's trainer " + explanation);
  }

 private:
  uint64_t seed_;
  std::optional<ChildProcess> process_;
};

/// Local symbols keep LibTorch's own dependencies apart from ours.
MakeTrainer* open_torch_module() {
  void* module = dlopen(beside_executable("librunnel-torch.so").c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* maker = module == nullptr ? nullptr : dlsym(module, "runnel_make_trainer");
  if (maker == nullptr) throw SystemError(fmt::format("cannot load LibTorch ({})", dlerror()));
  return reinterpret_cast<MakeTrainer*>(maker);
}

}  // namespace

std::unique_ptr<Trainer> open_trainer(uint64_t seed) { return std::make_unique<TrainerProcess>(seed); }

void serve_training(const Channel& channel) {
  MakeTrainer* make_trainer = open_torch_module();
  std::unique_ptr<Trainer> trainer;
  std::vector<NetworkExample> examples;
  while (const std::optional<Frame> frame = channel.receive()) {
    read_examples(*frame, examples);
    if (frame->header.empty()) continue;

    channel.send({});
    const auto runnel_is_gone = [&channel, since_sign = Stopwatch()]() mutable {
      if (since_sign.seconds() < kSignsOfLifeApartS) return false;
      since_sign = {};
      return !channel.send({});
    };
    const nlohmann::json plan = parse_json(frame->header, 1);
    if (!trainer) {
      trainer.reset(
          make_trainer(std::ssize(feature_list()), static_cast<int64_t>(share_feature()), plan.at("seed")));
    }
    const TrainingPlan asked{plan.at("steps"), plan.at("level_weight"), plan.at("rate"), runnel_is_gone};
    channel.send({"", bytes_of(trainer->train(std::exchange(examples, {}), asked))});
  }
}

}  // namespace runnel
