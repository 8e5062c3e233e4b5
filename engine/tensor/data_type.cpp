#include "engine/tensor/data_type.h"

#include <algorithm>
#include <array>
#include <cfloat>

namespace runnel {

std::span<const TypeFacts> data_types() {
  static constexpr std::array<TypeFacts, 19> kTable{
      {{DataType::Float32, "float32", "f4", 4, true, -0x1.fffffep127, 0x1.fffffep127, 24, -149},
       {DataType::Float64, "float64", "f8", 8, true, -DBL_MAX, DBL_MAX, 53, -1074},
       {DataType::Float16, "float16", "f2", 2, true, -65504, 65504, 11, -24},
       {DataType::Bfloat16, "bfloat16", "V2", 2, true, -0x1.fep127, 0x1.fep127, 8, -133},
       {DataType::Bool, "bool", "b1", 1, false, 0, 1},
       {DataType::Int8, "int8", "i1", 1, false, -0x1p7, 0x1p7 - 1},
       {DataType::Int16, "int16", "i2", 2, false, -0x1p15, 0x1p15 - 1},
       {DataType::Int32, "int32", "i4", 4, false, -0x1p31, 0x1p31 - 1},
       {DataType::Int64, "int64", "i8", 8, false, -0x1p63, 0x1p63},
       {DataType::Uint8, "uint8", "u1", 1, false, 0, 0x1p8 - 1},
       {DataType::Uint16, "uint16", "u2", 2, false, 0, 0x1p16 - 1},
       {DataType::Uint32, "uint32", "u4", 4, false, 0, 0x1p32 - 1},
       {DataType::Uint64, "uint64", "u8", 8, false, 0, 0x1p64},
       {DataType::Int4, "int4", "", 1, false, -8, 7},
       {DataType::Uint4, "uint4", "", 1, false, 0, 15},
       {DataType::Normed8, "normed8", "", 1, false, -0x1p7, 0x1p7 - 1},
       {DataType::Normed16, "normed16", "", 2, false, -0x1p15, 0x1p15 - 1},
       {DataType::Tf32, "tf32", "", 4, true, -0x1.ffcp127, 0x1.ffcp127, 11, -136},
       {DataType::Int7, "int7", "", 1, false, -64, 64}}};
  return kTable;
}

// The reference evaluator asks for each element.
const TypeFacts& facts_of(DataType type) {
  static const auto by_code = [] {
    std::array<const TypeFacts*, UINT8_MAX + 1> table{};
    for (const TypeFacts& facts : data_types()) table[static_cast<size_t>(facts.type)] = &facts;
    return table;
  }();
  return *by_code[static_cast<size_t>(type)];
}

DataType arithmetic_type(DataType type) {
  if (!is_integer(type)) return type == DataType::Float64 ? type : DataType::Float32;
  if (type == DataType::Uint32) return DataType::Int64;
  return size_of(type) == 8 ? type : DataType::Int32;
}

std::optional<DataType> type_named(std::string_view name) {
  const auto found = std::ranges::find(data_types(), name, &TypeFacts::name);
  return found == data_types().end() ? std::nullopt : std::optional(found->type);
}

std::optional<DataType> type_with_onnx_code(int64_t code) {
  for (const TypeFacts& facts : data_types()) {
    if (static_cast<int64_t>(facts.type) == code && facts.type < DataType::Normed8) return facts.type;
  }
  return {};
}

}  // namespace runnel
