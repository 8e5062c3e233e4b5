#include "engine/tensor/data_type.h"

#include <algorithm>
#include <array>

namespace runnel {

std::span<const TypeFacts> data_types() {
  static constexpr std::array<TypeFacts, 13> kTable{
      {{DataType::Float32, "float32", "f4", 4, true},
       {DataType::Float64, "float64", "f8", 8, true},
       {DataType::Float16, "float16", "f2", 2, true},
       {DataType::Bfloat16, "bfloat16", "", 2, true},
       {DataType::Bool, "bool", "b1", 1, false, 0, 1},
       {DataType::Int8, "int8", "i1", 1, false, -0x1p7, 0x1p7 - 1},
       {DataType::Int16, "int16", "i2", 2, false, -0x1p15, 0x1p15 - 1},
       {DataType::Int32, "int32", "i4", 4, false, -0x1p31, 0x1p31 - 1},
       {DataType::Int64, "int64", "i8", 8, false, -0x1p63, 0x1p63},
       {DataType::Uint8, "uint8", "u1", 1, false, 0, 0x1p8 - 1},
       {DataType::Uint16, "uint16", "u2", 2, false, 0, 0x1p16 - 1},
       {DataType::Uint32, "uint32", "u4", 4, false, 0, 0x1p32 - 1},
       {DataType::Uint64, "uint64", "u8", 8, false, 0, 0x1p64}}};
  return kTable;
}

const TypeFacts& facts_of(DataType type) { return *std::ranges::find(data_types(), type, &TypeFacts::type); }

std::optional<DataType> type_with_onnx_code(int64_t code) {
  for (const TypeFacts& facts : data_types()) {
    if (static_cast<int64_t>(facts.type) == code) return facts.type;
  }
  return {};
}

}  // namespace runnel
