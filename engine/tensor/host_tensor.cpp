#include "engine/tensor/host_tensor.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace runnel {
namespace {

double half_value(uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  const double special = fraction == 0 ? INFINITY : NAN;
  const double size = exponent == 31  ? special
                      : exponent == 0 ? fraction * 0x1p-24
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits >> 15U) != 0 ? -size : size;
}

double decode(const char* element, const TypeFacts& facts) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, facts.bytes);
  switch (facts.type) {
    case DataType::Float32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DataType::Bfloat16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16U));
    case DataType::Float64: return std::bit_cast<double>(bits);
    case DataType::Float16: return half_value(bits);
    case DataType::Bool: return bits != 0 ? 1 : 0;
    default: break;
  }
  const size_t spare = 64 - 8 * facts.bytes;
  return facts.lowest < 0 ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare)
                          : static_cast<double>(bits);
}

template <class Number>
std::vector<Number> decode_all(const HostTensor& tensor) {
  const TypeFacts& facts = facts_of(tensor.type);
  std::vector<Number> values(tensor.bytes.size() / facts.bytes);
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = static_cast<Number>(decode(&tensor.bytes[at * facts.bytes], facts));
  }
  return values;
}

}  // namespace

HostTensor HostTensor::from_floats(Shape shape, std::span<const float> values, DataType type) {
  const size_t width = facts_of(type).bytes;
  std::string bytes(values.size() * width, '\0');
  for (size_t at = 0; at < values.size(); ++at) {
    const int64_t bits =
        type == DataType::Float32 ? std::bit_cast<int32_t>(values[at]) : static_cast<int64_t>(values[at]);
    std::memcpy(&bytes[at * width], &bits, width);
  }
  return {std::move(shape), type, std::move(bytes)};
}

std::vector<double> HostTensor::doubles() const { return decode_all<double>(*this); }
std::vector<float> HostTensor::floats() const { return decode_all<float>(*this); }

}  // namespace runnel
