#include "engine/tensor/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace runnel {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);

double half_value(uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  const double special = fraction == 0 ? INFINITY : NAN;
  const double size = exponent == 31  ? special
                      : exponent == 0 ? fraction * 0x1p-24
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits >> 15U) != 0 ? -size : size;
}

/// Of a value that float16 holds. Scaled like this, a float32 has the same fields, only wider.
uint64_t half_bits(float value) {
  const uint32_t size = std::isnan(value)   ? 0x7e00
                        : std::isinf(value) ? 0x7c00
                                            : std::bit_cast<uint32_t>(std::abs(value) * 0x1p-112F) >> 13U;
  return std::signbit(value) ? size | 0x8000U : size;
}

/// The table's doubles round those of 64 bits up.
Exact highest_of(const TypeFacts& facts) {
  return facts.bytes == 8 ? Exact{facts.highest} - 1 : facts.highest;
}

}  // namespace

uint64_t bits_of(Exact whole) {
  return whole < 0 ? static_cast<uint64_t>(static_cast<int64_t>(whole)) : static_cast<uint64_t>(whole);
}

Exact wrapped_in(DataType type, uint64_t bits) {
  const TypeFacts& facts = facts_of(type);
  const size_t spare = 64 - 8 * facts.bytes;
  if (facts.lowest < 0) return static_cast<Exact>(static_cast<int64_t>(bits << spare) >> spare);
  return static_cast<Exact>(bits << spare >> spare);
}

Exact nearest_in(DataType type, Exact value) {
  if (type == DataType::Float32) return static_cast<float>(value);
  if (type == DataType::Float64) return static_cast<double>(value);
  if (type == DataType::Bool) return value != 0 ? 1 : 0;
  const TypeFacts& facts = facts_of(type);
  if (!facts.floating) {
    if (std::isnan(value)) return 0;
    return wrapped_in(type, bits_of(std::clamp<Exact>(value, facts.lowest, highest_of(facts))));
  }
  const auto plain = static_cast<double>(value);
  if (plain == 0 || !std::isfinite(plain)) return plain;
  const int step = std::max(std::ilogb(plain) + 1 - facts.precision, facts.least_exponent);
  const double steps = std::ldexp(plain, -step);
  const double rounded = std::ldexp(type == DataType::Tf32 ? std::round(steps) : std::nearbyint(steps), step);
  return std::abs(rounded) > facts.highest ? rounded * HUGE_VAL : rounded;
}

Exact converted(Exact value, DataType from, DataType to) {
  if (!is_integer(to)) return nearest_in(to, value);
  if (is_floating(from)) {
    const TypeFacts& wide = facts_of(arithmetic_type(to));
    if (!(value >= wide.lowest && value < highest_of(wide) + 1)) return 0;
  }
  return wrapped_in(to, bits_of(value));
}

Exact load_element(const void* elements, int64_t position, DataType type) {
  if (type == DataType::Float32) {
    float value = 0;
    std::memcpy(&value, static_cast<const char*>(elements) + position * int64_t{sizeof value}, sizeof value);
    return value;
  }
  const int64_t size = size_of(type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(elements) + position * size, size);
  switch (type) {
    case DataType::Bfloat16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16U));
    case DataType::Tf32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DataType::Float64: return std::bit_cast<double>(bits);
    case DataType::Float16: return half_value(bits);
    case DataType::Bool: return bits != 0 ? 1 : 0;
    default: return wrapped_in(type, bits);
  }
}

void store_element(void* elements, int64_t position, DataType type, Exact value) {
  value = nearest_in(type, value);
  uint64_t bits = 0;
  switch (type) {
    case DataType::Tf32:
    case DataType::Float32: bits = std::bit_cast<uint32_t>(static_cast<float>(value)); break;
    case DataType::Bfloat16: bits = std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16U; break;
    case DataType::Float64: bits = std::bit_cast<uint64_t>(static_cast<double>(value)); break;
    case DataType::Float16: bits = half_bits(static_cast<float>(value)); break;
    default: bits = bits_of(value);
  }
  const int64_t size = size_of(type);
  std::memcpy(static_cast<char*>(elements) + position * size, &bits, size);
}

}  // namespace runnel
