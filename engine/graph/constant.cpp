#include "engine/graph/constant.h"

#include <algorithm>

#include "engine/support/hash.h"
#include "engine/tensor/accuracy.h"
#include "engine/tensor/reference.h"

namespace runnel {

/// Exactly one of `values`, `reader` and `computation` is in use.
struct Constant::Source {
  int64_t size;
  std::vector<double> values{};
  Reader reader{};
  std::optional<Computation> computation{};
  std::vector<Constant> arguments{};
  bool rounds = false;
};

/// Reads or computes each constant that a result depends on once, however many paths lead to it.
class Constant::Evaluation {
 public:
  template <class Number>
  void compute(const Source& source, std::span<Number> to) {
    std::vector<Elements> arguments;
    arguments.reserve(source.arguments.size());
    for (const Constant& argument : source.arguments) arguments.push_back(elements_of(argument));
    Reference reference(source.computation.value(), [&](size_t argument, int64_t offset) {
      const Elements& elements = arguments[argument];
      return elements.doubles != nullptr ? elements.doubles[offset] : elements.floats[offset];
    });
    for (size_t at = 0; at < to.size(); ++at) {
      const double value = reference.at(static_cast<int64_t>(at));
      to[at] = static_cast<Number>(source.rounds ? static_cast<float>(value) : value);
    }
  }

 private:
  struct Elements {
    const float* floats;
    const double* doubles;
  };

  Elements elements_of(const Constant& constant) {
    const Source& source = *constant.source_;
    const auto size = static_cast<size_t>(source.size);
    if (source.reader || source.rounds) {
      const auto [entry, is_new] = floats_.try_emplace(&source, size);
      if (is_new && source.reader) source.reader(entry->second);
      if (is_new && !source.reader) compute<float>(source, entry->second);
      return {entry->second.data(), nullptr};
    }
    if (!source.computation) return {nullptr, source.values.data()};
    const auto [entry, is_new] = doubles_.try_emplace(&source, size);
    if (is_new) compute<double>(source, entry->second);
    return {nullptr, entry->second.data()};
  }

  std::map<const Source*, std::vector<float>> floats_;
  std::map<const Source*, std::vector<double>> doubles_;
};

Constant::Constant(Source source) : source_(std::make_shared<const Source>(std::move(source))) {}

Constant Constant::held(std::vector<double> values) {
  return Constant({std::ssize(values), std::move(values)});
}

Constant Constant::stored(int64_t size, Reader reader) {
  return Constant({.size = size, .reader = std::move(reader)});
}

Constant Constant::seeded(int64_t size, uint64_t seed) {
  return stored(size, [seed](std::span<float> to) {
    for (size_t at = 0; at < to.size(); ++at) {
      to[at] = static_cast<float>(hash_combine(seed, at) >> 40U) * 0x1p-23F - 1;
    }
  });
}

// Shape arithmetic comes in long chains of tiny tensors, which are cheapest computed at once.
Constant Constant::derived(Computation computation, std::vector<Constant> arguments, DataType type) {
  constexpr int64_t kSmall = 4096;
  const int64_t size = element_count(computation.output().shape);
  const bool small =
      size <= kSmall && std::ranges::all_of(arguments, [](const Constant& c) { return c.size() <= kSmall; });
  for (Stage& stage : computation.stages) stage = made_accurate(stage, true);
  const Constant result(
      {size, {}, {}, std::move(computation), std::move(arguments), type == DataType::Float32});
  return small ? held(result.doubles()) : result;
}

int64_t Constant::size() const { return source_->size; }

void Constant::read(std::span<float> to) const {
  if (source_->reader) return source_->reader(to);
  if (source_->computation) return Evaluation().compute(*source_, to);
  std::ranges::transform(source_->values, to.begin(), [](double value) { return static_cast<float>(value); });
}

std::vector<float> Constant::floats() const {
  std::vector<float> values(static_cast<size_t>(size()));
  read(values);
  return values;
}

std::vector<double> Constant::doubles() const {
  if (source_->reader) {
    const std::vector<float> values = floats();
    return {values.begin(), values.end()};
  }
  if (!source_->computation) return source_->values;
  std::vector<double> values(static_cast<size_t>(size()));
  Evaluation().compute<double>(*source_, values);
  return values;
}

}  // namespace runnel
