// runnel-trainer fits the cost model's networks with LibTorch. engine/cost/trainer.cpp is the other side, and
// engine/cost/network.cpp evaluates the same network.
//
// The Python package compiles this file on the user's machine, against the PyTorch that is there. So it
// includes nothing of Runnel's, and suits every LibTorch from 1.13 on, whose headers are C++17.

#include <ATen/Parallel.h>
#include <sys/resource.h>
#include <torch/optim/adamw.h>
#include <torch/types.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <optional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace {

using torch::Tensor;
using Floats = std::vector<float>;

constexpr std::chrono::milliseconds kSignsOfLifeApart(500);
/// A batch has this many sets of rivals, each drawn from one group.
constexpr int64_t kSets = 12;
constexpr int64_t kRivals = 6;
constexpr double kWeightDecay = 0.15;
constexpr double kMeanMemory = 0.9;
constexpr double kVarianceMemory = 0.99;
/// Errors in log latency beyond this count linearly, so that a disturbed timing pulls less.
constexpr double kHuberDelta = 0.1;
/// One lone parameter would follow the layers too slowly.
constexpr double kLaunchScale = 8;

struct Plan {
  int64_t features = 0;
  int64_t share_feature = 0;
  int64_t width = 0;
  double input_scale = 0;
  uint64_t seed = 0;
  size_t examples = 0;
  int steps = 0;
  double level_weight = 0;
  double rate = 0;
};

Plan parse_plan(const std::string& text) {
  Plan plan;
  std::istringstream numbers(text);
  numbers >> plan.features >> plan.share_feature >> plan.width >> plan.input_scale >> plan.seed;
  numbers >> plan.examples >> plan.steps >> plan.level_weight >> plan.rate;
  if (!numbers) throw std::runtime_error("the plan '" + text + "' lacks a number");
  return plan;
}

struct Request {
  Plan plan;
  Floats table;  ///< Four numbers for each example, and then a row of features for each statement.
};

/// Speaks the frames of engine/support/channel.h on the standard input and output.
class Link {
 public:
  /// What a library prints must not get between the frames.
  Link() : replies_(fdopen(dup(STDOUT_FILENO), "wb")) { dup2(STDERR_FILENO, STDOUT_FILENO); }

  /// Nothing once Runnel is gone.
  static std::optional<Request> receive() {
    Floats table;
    for (Start start{}; read_all(&start, sizeof start);) {
      if (start.magic != kMagic) throw std::runtime_error("its input is no frame");
      std::string header(start.header_bytes, '\0');
      const size_t known = table.size();
      table.resize(known + start.payload_bytes / sizeof(float));
      if (!read_all(header.data(), header.size())) break;
      if (!read_all(table.data() + known, (table.size() - known) * sizeof(float))) break;
      if (!header.empty()) return Request{parse_plan(header), std::move(table)};
    }
    return {};
  }

  void send(const Floats& values) {
    const Start start{kMagic, 0, static_cast<uint32_t>(values.size() * sizeof(float))};
    std::fwrite(&start, sizeof start, 1, replies_);
    if (!values.empty()) std::fwrite(values.data(), sizeof(float), values.size(), replies_);
    if (std::fflush(replies_) != 0) throw std::runtime_error("Runnel is gone");
    last_sent_ = std::chrono::steady_clock::now();
  }

  void show_life() {
    if (std::chrono::steady_clock::now() - last_sent_ > kSignsOfLifeApart) send({});
  }

 private:
  static constexpr std::array<char, 4> kMagic{'r', 'n', 'l', '1'};

  struct Start {
    std::array<char, 4> magic;
    uint32_t header_bytes;
    uint32_t payload_bytes;
  };

  static bool read_all(void* to, size_t bytes) { return bytes == 0 || std::fread(to, bytes, 1, stdin) == 1; }

  std::FILE* replies_;
  std::chrono::steady_clock::time_point last_sent_;
};

template <class Number>
Tensor tensor_of(std::vector<Number> values) {
  const auto count = static_cast<int64_t>(values.size());
  return at::from_blob(values.data(), {count}, at::dtype<Number>()).clone();
}

struct Batch {
  Tensor rows;    ///< The features of each statement.
  Tensor owners;  ///< For each row, its example's place in the batch.
  Tensor targets;
  Tensor weights;
};

/// A view of a request's table, which must outlive it.
class Examples {
 public:
  explicit Examples(Request& request) {
    constexpr size_t kNumbers = 4;
    const int64_t features = request.plan.features;
    int64_t rows = 0;
    for (size_t at = 0; at < request.plan.examples; ++at) {
      const auto number = [&](size_t column) { return request.table.at(at * kNumbers + column); };
      const Example example{number(0), number(1), static_cast<size_t>(number(2)), rows,
                            static_cast<int64_t>(number(3)) / features};
      examples_.push_back(example);
      groups_[example.group].push_back(example);
      rows += example.row_count;
    }
    matrix_ = at::from_blob(request.table.data() + examples_.size() * kNumbers, {rows, features});
  }

  Tensor mean_row() const { return matrix_.mean(at::IntArrayRef{0}); }

  Batch draw(std::mt19937_64& random) const {
    std::vector<int64_t> rows;
    std::vector<int64_t> owners;
    Floats targets;
    Floats weights;
    for (int64_t set = 0; set < kSets; ++set) {
      const std::vector<Example>& group = groups_.at(examples_[random() % examples_.size()].group);
      for (int64_t rival = 0; rival < kRivals; ++rival) {
        const Example& example = group[random() % group.size()];
        for (int64_t row = 0; row < example.row_count; ++row) rows.push_back(example.first_row + row);
        owners.resize(rows.size(), set * kRivals + rival);
        targets.push_back(example.target);
        weights.push_back(example.weight);
      }
    }
    return {matrix_.index_select(0, tensor_of(rows)), tensor_of(owners), tensor_of(targets),
            tensor_of(weights)};
  }

 private:
  struct Example {
    float target;
    float weight;
    size_t group;
    int64_t first_row;
    int64_t row_count;
  };

  std::vector<Example> examples_;
  std::map<size_t, std::vector<Example>> groups_;
  Tensor matrix_;
};

Tensor huber(const Tensor& errors) {
  return at::huber_loss(errors, at::zeros(errors.sizes()), at::Reduction::None, kHuberDelta);
}

Tensor loss_of(const Tensor& outputs, const Batch& batch, double level_weight) {
  const Tensor errors = outputs.sub(batch.targets).view({kSets, kRivals});
  const Tensor weights = batch.weights.view({kSets, kRivals});
  const Tensor levels = errors.mul(weights).sum(1, true).div(weights.sum(1, true));
  const Tensor losses = huber(errors.sub(levels)).add(huber(levels), level_weight);
  return losses.mul(weights).sum().div(weights.sum());
}

/// A network and its optimiser. All parameters lie in one vector, in the order of a weights file.
class Learner {
 public:
  explicit Learner(const Plan& plan)
      : share_feature_(plan.share_feature),
        input_scale_(plan.input_scale),
        random_(plan.seed),
        centre_(at::zeros({plan.features})) {
    Floats values;
    add_layer(values, plan.features, plan.width, 1);
    add_layer(values, plan.width, plan.width, 1);
    add_layer(values, plan.width, plan.width, 0.5);
    add_layer(values, plan.width, 1, 0);
    values.push_back(0);
    part_sizes_.push_back(1);
    parameters_ = tensor_of(values).requires_grad_();
    optimiser_.emplace(
        std::vector{parameters_},
        torch::optim::AdamWOptions().betas({kMeanMemory, kVarianceMemory}).weight_decay(kWeightDecay));
  }

  void train(const Examples& examples, const Plan& plan, Link& link) {
    recentre(examples.mean_row());
    for (int step = 0; step < plan.steps; ++step) {
      link.show_life();
      const Batch batch = examples.draw(random_);
      optimiser_->zero_grad();
      loss_of(outputs(parts_of(parameters_), batch), batch, plan.level_weight).backward();
      // The rate falls within each call, so that it ends on settled weights.
      optimiser_->param_groups().front().options().set_lr(plan.rate * (1 - 0.95 * step / plan.steps));
      optimiser_->step();
    }
  }

  Floats weights() const {
    Floats values(parameters_.data_ptr<float>(), parameters_.data_ptr<float>() + parameters_.numel());
    values.back() *= kLaunchScale;
    values.insert(values.end(), centre_.data_ptr<float>(), centre_.data_ptr<float>() + centre_.numel());
    return values;
  }

 private:
  struct Layer {
    Tensor weight;
    Tensor bias;

    Tensor operator()(const Tensor& inputs) const { return at::linear(inputs, weight, bias); }
  };

  /// Views of one vector.
  struct Parts {
    std::array<Layer, 4> layers;
    Tensor launch;
  };

  void add_layer(Floats& values, int64_t inputs, int64_t outputs, double gain) {
    const double spread = gain / std::sqrt(static_cast<double>(inputs));
    std::normal_distribution<double> normal;
    for (int64_t count = 0; count < outputs * inputs; ++count)
      values.push_back(static_cast<float>(spread * normal(random_)));
    values.resize(values.size() + static_cast<size_t>(outputs));
    part_sizes_.insert(part_sizes_.end(), {outputs * inputs, outputs});
  }

  Parts parts_of(const Tensor& vector) const {
    const std::vector<Tensor> pieces = vector.split_with_sizes(part_sizes_);
    Parts parts{{}, pieces.back()};
    for (size_t at = 0; at < parts.layers.size(); ++at) {
      const Tensor& bias = pieces[2 * at + 1];
      parts.layers[at] = {pieces[2 * at].view({bias.numel(), -1}), bias};
    }
    return parts;
  }

  /// Uncentred inputs share one huge direction, which makes training crawl. Once there is something to
  /// forget, the first bias takes up the shift, so that the network computes the same as before.
  void recentre(const Tensor& centre) {
    if (!optimiser_->state().empty()) {
      const Layer first = parts_of(parameters_.detach()).layers.front();
      first.bias.add_(first.weight.mv(centre.sub(centre_)), input_scale_);
    }
    centre_ = centre;
  }

  Tensor outputs(const Parts& parts, const Batch& batch) const {
    const auto& [first, second, residual, head] = parts.layers;
    const Tensor inputs = batch.rows.sub(centre_).mul(input_scale_);
    const Tensor embedded = at::hardswish(second(at::hardswish(first(inputs))));
    const Tensor factors = head(embedded.add(at::hardswish(residual(embedded)))).squeeze(1).exp();

    const auto sum_by_example = [&](const Tensor& by_row) {
      return at::zeros(batch.targets.sizes()).index_add(0, batch.owners, by_row);
    };
    const Tensor shares = batch.rows.select(1, share_feature_).expm1();
    const Tensor launch_shares = sum_by_example(shares).neg().add(1).clamp_min(0);
    const Tensor launch_factor = parts.launch.mul(kLaunchScale).exp();
    return sum_by_example(shares.mul(factors)).add(launch_shares.mul(launch_factor)).log();
  }

  int64_t share_feature_;
  double input_scale_;
  std::mt19937_64 random_;
  Tensor centre_;
  std::vector<int64_t> part_sizes_;
  Tensor parameters_;
  std::optional<torch::optim::AdamW> optimiser_;
};

void serve() {
  // Runnel goes on after a crash here, which is not worth a core file.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Spinning helper threads would disturb the timings that follow.
  at::set_num_threads(1);
  Link link;
  link.send({});
  std::optional<Learner> learner;
  while (std::optional<Request> request = Link::receive()) {
    if (!learner) learner.emplace(request->plan);
    learner->train(Examples(*request), request->plan, link);
    link.send(learner->weights());
  }
}

}  // namespace

int main() {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("runnel-trainer trains the cost model for Runnel, which starts it.\n", stderr);
    return 2;
  }
  try {
    serve();
    return 0;
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "runnel-trainer: %s\n", error.what_without_backtrace());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "runnel-trainer: %s\n", error.what());
  }
  return 1;
}
