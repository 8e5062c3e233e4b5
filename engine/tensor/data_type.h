#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace runnel {

/// The numbers are ONNX's. Kernels hold every type as float32, which is exact for booleans and for
/// integers up to `kMaxExactInteger`. The other floating types occur in constants only.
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
  Bfloat16 = 16
};

constexpr double kMaxExactInteger = (1 << 24) - 1;

struct TypeFacts {
  DataType type;
  std::string_view name;
  std::string_view numpy_code;
  size_t bytes;
  bool floating;
  double lowest = 0;  ///< Of an integer or boolean type.
  double highest = 0;
};

std::span<const TypeFacts> data_types();
const TypeFacts& facts_of(DataType type);
std::optional<DataType> type_with_onnx_code(int64_t code);

inline bool is_floating(DataType type) { return facts_of(type).floating; }
inline bool runs_in_kernels(DataType type) { return type == DataType::Float32 || !is_floating(type); }

}  // namespace runnel
