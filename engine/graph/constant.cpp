#include "engine/graph/constant.h"

#include <algorithm>

#include "engine/support/hash.h"
#include "engine/tensor/accuracy.h"
#include "engine/tensor/reference.h"

namespace runnel {

/// Without a reader, the elements are the output of the computation.
struct Constant::Source {
  int64_t size;
  DataType type;
  Reader reader;
  Computation computation{};
  std::vector<Constant> arguments{};
};

/// Reads or computes each constant that a result depends on once, however many paths lead to it.
class Constant::Evaluation {
 public:
  void compute(const Source& source, std::span<char> to) {
    if (source.reader) return source.reader(to);
    std::vector<std::pair<const char*, DataType>> arguments;
    arguments.reserve(source.arguments.size());
    for (const Constant& argument : source.arguments)
      arguments.emplace_back(bytes_of(*argument.source_), argument.type());
    Reference reference(source.computation, [&](size_t argument, int64_t offset) {
      return load_element(arguments[argument].first, offset, arguments[argument].second);
    });
    for (int64_t at = 0; at < source.size; ++at) store_element(to.data(), at, source.type, reference.at(at));
  }

 private:
  const char* bytes_of(const Source& source) {
    const auto [entry, is_new] = known_.try_emplace(&source, source.size * size_of(source.type));
    if (is_new) compute(source, entry->second);
    return entry->second.data();
  }

  std::map<const Source*, std::vector<char>> known_;
};

Constant::Constant(Source source) : source_(std::make_shared<const Source>(std::move(source))) {}

Constant Constant::held(HostTensor tensor) {
  const int64_t size = element_count(tensor.shape);
  return stored(size, tensor.type,
                [bytes = std::move(tensor.bytes)](std::span<char> to) { bytes.copy(to.data(), to.size()); });
}

Constant Constant::held(const std::vector<double>& values, DataType type) {
  return held(HostTensor::of({std::ssize(values)}, values, type));
}

Constant Constant::stored(int64_t size, DataType type, Reader reader) {
  return Constant({size, type, std::move(reader)});
}

Constant Constant::seeded(int64_t size, uint64_t seed, DataType type) {
  return stored(size, type, [=](std::span<char> to) {
    const float scale = is_floating(type) ? 1 : 128;
    const float lowest = facts_of(type).lowest < 0 ? -1 : 0;
    for (int64_t at = 0; at < size; ++at) {
      store_element(to.data(), at, type,
                    (static_cast<float>(hash_combine(seed, at) >> 40U) * 0x1p-23F + lowest) * scale);
    }
  });
}

// Shape arithmetic comes in long chains of tiny tensors, which are cheapest computed at once.
Constant Constant::derived(Computation computation, std::vector<Constant> arguments) {
  constexpr int64_t kSmall = 4096;
  const Tensor output = computation.output();
  const int64_t size = element_count(output.shape);
  const bool small =
      size <= kSmall && std::ranges::all_of(arguments, [](const Constant& c) { return c.size() <= kSmall; });
  for (Stage& stage : computation.stages) stage = made_accurate(stage, true);
  const Constant result({size, output.type, {}, std::move(computation), std::move(arguments)});
  return small ? held(result.tensor()) : result;
}

int64_t Constant::size() const { return source_->size; }
DataType Constant::type() const { return source_->type; }

void Constant::read(std::span<char> to) const { Evaluation().compute(*source_, to); }

HostTensor Constant::tensor() const {
  HostTensor result{{size()}, type(), std::string(size() * size_of(type()), '\0')};
  read(result.bytes);
  return result;
}

}  // namespace runnel
