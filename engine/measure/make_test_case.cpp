#include <algorithm>
#include <array>
#include <cmath>

#include "engine/measure/runner.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/reference.h"
#include "engine/tensor/serialize.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The reference does this many operations in a few hundredths of a second.
constexpr double kReferenceFlops = 1e6;
constexpr double kMinSamples = 64;
constexpr double kMinChainSamples = 16;
constexpr double kMaxSamples = 4096;
/// The search for telling inputs ends once the reference has read this many elements: about a second.
constexpr int64_t kMaxReads = 20'000'000;
/// Outputs tell enough if this share of them is finite and unlike the commonest.
constexpr double kEnoughVariety = 0.25;

/// What is tried where the usual values make a dull output, in this order.
constexpr std::array<TestValues, 6> kOtherValues{{
    {1, 32, 0x1p-5F},           // Positive, for a logarithm or a root.
    {0, 2, 1},                  // A mask, or values that are often equal.
    {-32, 64, 0x1p-10F},        // Small, for a long sum before a function that saturates.
    {-32768, 65536, 0x1p-15F},  // Many levels, for the largest of many.
    {-32, 64, 1},               // Large, for a threshold or a rounding.
    {-32, 32, 0x1p-5F},         // Negative.

}};

/// Integers of 8 bits take all their values, since the instructions for them differ at the ends.
TestValues usual_values(const Computation& computation, DataType type) {
  constexpr int kMixedOctaves = 6;
  const TypeFacts& facts = facts_of(type);
  // Paired and split products differ from plain ones only by their rounding, which few bits of one scale
  // would hide.
  const bool may_differ = std::ranges::count(computation.tensors, Leeway::Even, &Tensor::leeway) > 0;
  if (facts.floating) return {.octaves = may_differ ? kMixedOctaves : 0};
  // With any unsigned bytes, the 32 products in half a block then fit 16 bits.
  if (type == DataType::Normed8) return {-4, 8, 1};
  if (facts.bytes > 1) return facts.lowest < 0 ? TestValues{-32, 64, 1} : TestValues{1, 32, 1};
  return {static_cast<int64_t>(facts.lowest),
          static_cast<int64_t>(facts.highest - facts.lowest) + (facts.lowest < 0 ? 0 : 1), 1};
}

std::set<int64_t> corners_of(const Shape& shape) {
  if (element_count(shape) == 0) return {};
  std::set<int64_t> corners{0};
  for (const int64_t size : shape) {
    std::set<int64_t> deeper;
    for (const int64_t corner : corners) deeper.insert({corner * size, corner * size + size - 1});
    corners = std::move(deeper);
  }
  return corners;
}

/// A seeded sample of the positions in an output, or all of a small one.
std::set<int64_t> sample_of(int64_t elements, int64_t samples) {
  std::set<int64_t> offsets;
  for (int64_t sample = 0; sample < std::min(samples, elements); ++sample) {
    const uint64_t drawn = scramble(static_cast<uint64_t>(sample)) % static_cast<uint64_t>(elements);
    offsets.insert(elements <= samples ? sample : static_cast<int64_t>(drawn));
  }
  return offsets;
}

/// By the name of each tensor that gives a gather its positions: the size of what is gathered from.
std::map<std::string, int64_t> index_ranges(const Computation& computation) {
  std::map<std::string, int64_t> ranges;
  for (const Stage& stage : computation.stages) {
    for_each_node(stage.term + stage.result, [&](const Value& node) {
      if (node.op() != ValueOp::Gather) return;
      const Access& source = node[0].access();
      const auto place = std::ranges::find(source.indices, Formula::symbol(kGathered));
      if (place == source.indices.end()) return;
      const int64_t size = computation.tensor(source.tensor).shape[place - source.indices.begin()];
      for (const Access& read : loads_of(node[1])) {
        int64_t& range = ranges.try_emplace(read.tensor, size).first->second;
        range = std::min(range, size);
      }
    });
  }
  return ranges;
}

/// The values for each tensor that scales a sum of bytes' products. They bring it to about 1.
std::map<std::string, TestValues> scales_of_sums(const Computation& computation) {
  constexpr double kUsualProduct = 1 << 13;
  std::map<std::string, TestValues> scales;
  for (const Stage& stage : computation.stages) {
    if (!stage.reduces() || !is_integer(reduction_type(computation.tensors, stage))) continue;
    const double step =
        TestValues{}.step / kUsualProduct / std::sqrt(std::max(point_count(stage.reduce_axes), 1.0));
    for_each_node(stage.result, [&](const Value& node) {
      if (node.op() != ValueOp::Mul || node[0].op() != ValueOp::Cast || node[1].op() != ValueOp::Load) return;
      bool has_sum = false;
      for_each_node(node[0], [&](const Value& part) { has_sum |= part.op() == ValueOp::Reduced; });
      if (has_sum && scales.empty() && computation.tensor(node[1].access().tensor).type == DataType::Float32)
        scales[node[1].access().tensor].step = std::ldexp(1.0F, std::ilogb(step));
    });
  }
  return scales;
}

/// The reference's outputs for one choice of inputs.
struct Outputs {
  std::map<int64_t, double> values;
  double commonest = 0;
  double variety = 0;
  bool has_nan = false;

  bool tell_enough() const { return variety >= kEnoughVariety && !has_nan; }
  double worth() const { return has_nan ? variety / 2 : variety; }
};

/// Looks for inputs under which a wrong kernel would show. NaN equals NaN and 0 equals 0, whatever the loops
/// do.
class InputSearch {
 public:
  InputSearch(const Computation& computation, std::vector<TestCase::Argument> arguments,
              std::set<int64_t> offsets)
      : computation_(computation),
        offsets_(std::move(offsets)),
        arguments_(std::move(arguments)),
        best_(evaluate_at(offsets_, arguments_)) {}

  // All arguments change together first, and then each alone.
  void run(const std::vector<size_t>& free) {
    for (const TestValues& values : kOtherValues) attempt(free, values);
    for (size_t argument = 0; arguments_.size() > 1 && argument < arguments_.size(); ++argument) {
      for (const TestValues& values : kOtherValues) attempt({argument}, values);
    }
  }

  const std::vector<TestCase::Argument>& arguments() const { return arguments_; }
  const Outputs& best() const { return best_; }
  Outputs evaluate_at(const std::set<int64_t>& offsets) { return evaluate_at(offsets, arguments_); }

 private:
  void attempt(const std::vector<size_t>& changed, const TestValues& values) {
    if (best_.tell_enough() || reads_ > kMaxReads) return;
    std::vector<TestCase::Argument> arguments = arguments_;
    for (const size_t argument : changed) {
      if (is_floating(arguments[argument].type) || (values.step == 1 && changed.size() == 1))
        arguments[argument].values = values;
    }
    Outputs outputs = evaluate_at(offsets_, arguments);
    if (!outputs.tell_enough() && outputs.worth() <= best_.worth()) return;
    best_ = std::move(outputs);
    arguments_ = std::move(arguments);
  }

  Outputs evaluate_at(const std::set<int64_t>& offsets, const std::vector<TestCase::Argument>& arguments) {
    Reference reference(computation_, [&](size_t argument, int64_t offset) {
      ++reads_;
      return arguments[argument].at(argument, offset);
    });
    Outputs outputs;
    std::map<double, int> counts;
    const TypeFacts& type = facts_of(computation_.output().type);
    for (const int64_t offset : offsets) {
      const auto value = static_cast<double>(nearest_in(type.type, reference.at(offset)));
      if (reference.was_close_call() && !outputs.values.empty()) continue;
      outputs.values[offset] = value;
      outputs.has_nan |= std::isnan(value);
      // A value at an end of an integer's range has probably been clamped.
      const bool is_clamped = is_integer(type.type) && (value == type.lowest || value == type.highest);
      if (std::isfinite(value)) ++counts[is_clamped ? type.lowest : value];
    }
    // A value that occurs once says something, unless it is 0. So does the commonest, beside infinities.
    int varied = 0;
    int most = 0;
    for (const auto& [value, count] : counts) {
      varied += count;
      if (count <= most || (count == 1 && value != 0)) continue;
      most = count;
      outputs.commonest = value;
    }
    const auto infinite =
        std::ranges::count_if(outputs.values, [](const auto& at) { return std::isinf(at.second); });
    if (infinite < most) varied += static_cast<int>(infinite) - most;
    outputs.variety = varied / static_cast<double>(offsets.size());
    return outputs;
  }

  const Computation& computation_;
  std::set<int64_t> offsets_;
  std::vector<TestCase::Argument> arguments_;
  int64_t reads_ = 0;
  Outputs best_;
};

/// The outputs that the reference can afford. In a chain of products, each needs far more than its share of
/// the work, since it shares none with its neighbours.
int64_t affordable_samples(const Computation& computation, const TestCase& test) {
  double flops_each = std::max(flop_count(computation) / static_cast<double>(test.output_elements), 1.0);
  if (computation.stages.size() == 1 || std::ranges::none_of(computation.stages, has_reuse))
    return static_cast<int64_t>(std::clamp(kReferenceFlops / flops_each, kMinSamples, kMaxSamples));
  Reference(computation, [&](size_t argument, int64_t offset) {
    ++flops_each;
    return test.arguments[argument].at(argument, offset);
  }).at(test.output_elements / 2);
  return static_cast<int64_t>(std::clamp(kReferenceFlops / flops_each, kMinChainSamples, kMaxSamples));
}

/// Each term of a sum is rounded by itself, so their errors grow with the root of their number.
/// A 16-bit float or a TF32 one may also round the other way, by one step.
double tolerance_for(const Computation& computation) {
  if (!is_floating(computation.output().type)) return 0;
  // Scaled integers are off by 2e-4 of the usual result, and among a million results by five times that.
  constexpr double kRoundedTolerance = 0x1p-9;
  double tolerance = std::ranges::count(computation.tensors, Leeway::Round, &Tensor::leeway) > 0
                         ? kRoundedTolerance
                         : kUsualTolerance;
  const auto allow_step_of = [&](DataType type) {
    if (is_half(type) || type == DataType::Tf32)
      tolerance = std::max(tolerance, std::ldexp(1, 1 - facts_of(type).precision));
  };
  const auto is_given = [&](const Value& value) {
    return value.op() == ValueOp::Load && computation.tensor(value.access().tensor).role != Role::Temporary;
  };
  for (const Stage& stage : computation.stages) {
    allow_step_of(computation.tensor(stage.target.tensor).type);
    for_each_node(stage.term + stage.result, [&](const Value& node) {
      if (node.op() == ValueOp::Cast && !is_given(node[0])) allow_step_of(node.cast_type());
    });
  }
  for (const Stage& stage : computation.stages) {
    if (stage.reducer != Reducer::Sum) continue;
    tolerance = std::max(tolerance, 0x1p-23 * std::sqrt(point_count(stage.reduce_axes)));
  }
  return tolerance;
}

}  // namespace

TestCase make_test_case(const Computation& computation, bool cold_constants) {
  TestCase test;
  test.key = computation_key(computation);
  test.computation = std::make_shared<Computation>(computation);
  test.cold_constants = cold_constants;
  test.output_elements = element_count(computation.output().shape);
  test.output_type = computation.output().type;
  test.tolerance = tolerance_for(computation);
  test.has_steps = std::ranges::any_of(
      computation.stages, [&](const Stage& stage) { return rounds_to_whole(computation, stage); });
  const std::map<std::string, int64_t> ranges = index_ranges(computation);
  const std::map<std::string, TestValues> scales = scales_of_sums(computation);
  std::vector<size_t> free;
  for (const Tensor& tensor : computation.arguments()) {
    if (!ranges.contains(tensor.name)) free.push_back(test.arguments.size());
    test.arguments.push_back({element_count(tensor.shape), tensor.role == Role::Constant,
                              ranges.contains(tensor.name)
                                  ? TestValues{0, std::max<int64_t>(ranges.at(tensor.name), 1), 1}
                              : scales.contains(tensor.name) ? scales.at(tensor.name)
                                                             : usual_values(computation, tensor.type),
                              tensor.type});
  }

  if (test.output_elements == 0) return test;
  const int64_t samples = affordable_samples(computation, test);
  std::set<int64_t> offsets = sample_of(test.output_elements, samples);
  offsets.merge(corners_of(computation.output().shape));
  InputSearch search(computation, test.arguments, offsets);
  search.run(free);
  test.arguments = search.arguments();

  std::map<int64_t, double> values = search.best().values;
  if (search.best().variety < kEnoughVariety) {
    // The few outputs that stand out are the ones worth comparing, so more of them are looked for.
    constexpr int64_t kTimesAsMany = 16;
    constexpr size_t kEnoughTellingValues = 32;
    std::map<int64_t, double> telling =
        search.evaluate_at(sample_of(test.output_elements, kTimesAsMany * samples)).values;
    std::erase_if(telling, [&](const auto& at) {
      return at.second == search.best().commonest || !std::isfinite(at.second);
    });
    test.is_mostly_one_value = telling.size() < kEnoughTellingValues;
    values.merge(telling);
  }
  for (const auto& [offset, value] : values) {
    test.sample_offsets.push_back(offset);
    test.sample_values.push_back(value);
  }
  return test;
}

}  // namespace runnel
