#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace runnel {

/// The numbers are ONNX's. An integer of four bits takes a whole byte, and occurs only inside a model. So
/// does `Int7`, which is Runnel's own: an int8 that is known to lie from -64 to 64. `Tf32` is a float32 that
/// is rounded to 11 bits, a half away from zero, as NVIDIA's GPUs do. float64 occurs only in constants and in
/// long sums. `Normed16` is an int16 that a sketch has scaled so that no sum of its products overflows.
/// `Normed8` is such an int8, for sums in 16 bits over each half of a block.
enum class DataType : uint8_t {
  Float32 = 1,
  Uint8,
  Int8,
  Uint16,
  Int16,
  Int32,
  Int64,
  Bool = 9,
  Float16,
  Float64,
  Uint32,
  Uint64,
  Bfloat16 = 16,
  Uint4 = 21,
  Int4,
  Normed8 = 252,
  Normed16,
  Tf32,
  Int7
};

/// float32 holds each whole number up to this.
constexpr double kMaxWholeFloat = 1 << 24;

struct TypeFacts {
  DataType type;
  std::string_view name;
  std::string_view numpy_code;
  size_t bytes;
  bool floating;
  double lowest = 0;
  double highest = 0;
  int precision = 0;  ///< Of a floating type: its significant bits, and the exponent of its smallest number.
  int least_exponent = 0;
};

std::span<const TypeFacts> data_types();
const TypeFacts& facts_of(DataType type);
std::optional<DataType> type_with_onnx_code(int64_t code);
std::optional<DataType> type_named(std::string_view name);

inline bool is_floating(DataType type) { return facts_of(type).floating; }
inline bool is_integer(DataType type) { return !is_floating(type) && type != DataType::Bool; }
inline bool is_half(DataType type) { return type == DataType::Float16 || type == DataType::Bfloat16; }
inline bool is_nibble(DataType type) { return type == DataType::Int4 || type == DataType::Uint4; }
inline int64_t size_of(DataType type) { return static_cast<int64_t>(facts_of(type).bytes); }

/// Whether an input or an output may have the type.
inline bool can_pass(DataType type) {
  return type != DataType::Float64 && !is_nibble(type) && type < DataType::Normed8;
}

/// The type in which elements are calculated with: float32, float64, int32, int64 or uint64. Booleans count
/// as float32.
DataType arithmetic_type(DataType type);

}  // namespace runnel
