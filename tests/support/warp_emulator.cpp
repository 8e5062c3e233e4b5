#include "tests/support/warp_emulator.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "engine/support/error.h"
#include "engine/target/target.h"
#include "engine/tensor/element.h"

namespace runnel::testing {
namespace {

struct MmaForm {
  int depth;
  DataType a, b, c;
};

/// Of a name such as "m16n8k16.row.col.f32.f16.f16.f32".
MmaForm form_named(std::string_view name) {
  using enum DataType;
  static const std::map<std::string_view, DataType> types{
      {"f32", Float32}, {"s32", Int32}, {"f16", Float16}, {"bf16", Bfloat16},
      {"tf32", Tf32},   {"s8", Int8},   {"u8", Uint8},    {"s16", Int16}};
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; name.remove_prefix(end + 1))
    parts.push_back(name.substr(0, end = name.find('.')));
  const DataType a = types.at(parts.at(4));
  const auto depth = static_cast<int>(32 / size_of(a));
  ensure(parts[0] == "m16n8k" + std::to_string(depth) && parts[1] == "row" && parts[2] == "col" &&
             parts[3] == parts.at(6),
         "no such instruction");
  return {depth, a, types.at(parts[5]), types.at(parts[3])};
}

double element_of(const void* registers, int element, DataType type) {
  if (type != DataType::Tf32) return static_cast<double>(load_element(registers, element, type));
  const uint32_t kept = static_cast<const uint32_t*>(registers)[element] & ~uint32_t{0x1fff};
  return static_cast<double>(load_element(&kept, 0, type));
}

void multiply(std::span<const WarpRequest> requests, const MmaForm& form) {
  std::array<std::array<double, 32>, 16> a{};
  std::array<std::array<double, 8>, 32> b{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < form.depth / 2; ++element) {
      const auto [row, column] = place_in_fragment('a', form.depth, lane, element);
      a[row][column] = element_of(requests[lane].a, element, form.a);
    }
    for (int element = 0; element < form.depth / 4; ++element) {
      const auto [row, column] = place_in_fragment('b', form.depth, lane, element);
      b[row][column] = element_of(requests[lane].b, element, form.b);
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < 4; ++element) {
      const auto [row, column] = place_in_fragment('c', form.depth, lane, element);
      double sum = element_of(requests[lane].result, element, form.c);
      for (int k = 0; k < form.depth; ++k) sum += a[row][k] * b[k][column];
      store_element(requests[lane].result, element, form.c, sum);
    }
  }
}

void load_matrices(std::span<const WarpRequest> requests, bool transposed) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    ensure(reinterpret_cast<uintptr_t>(requests[lane].a) % kGpuVectorBytes == 0,
           "a row of a matrix is not aligned");
    for (int element = 0; element < 8; ++element) {
      const auto [row, column] = place_of_loaded(transposed, lane, element);
      std::memcpy(static_cast<uint16_t*>(requests[lane].result) + element,
                  static_cast<const uint16_t*>(requests[row].a) + column, 2);
    }
  }
}

}  // namespace

MatrixPlace place_in_fragment(char matrix, int depth, int lane, int element) {
  const int group = lane / 4, in_group = lane % 4, i = element;
  if (matrix == 'c') return {group + (i < 2 ? 0 : 8), 2 * in_group + (i & 1)};
  if (matrix == 'a') {
    if (depth == 8) return {group + (i % 2 == 0 ? 0 : 8), in_group + (i < 2 ? 0 : 4)};
    if (depth == 16)
      return {group + (i < 2 || (i >= 4 && i < 6) ? 0 : 8), 2 * in_group + (i & 1) + (i < 4 ? 0 : 8)};
    return {group + (i < 4 || (i >= 8 && i < 12) ? 0 : 8), 4 * in_group + (i & 3) + (i < 8 ? 0 : 16)};
  }
  if (depth == 8) return {in_group + (i == 0 ? 0 : 4), group};
  if (depth == 16) return {2 * in_group + (i & 1) + (i < 2 ? 0 : 8), group};
  return {4 * in_group + (i & 3) + (i < 4 ? 0 : 16), group};
}

MatrixPlace place_of_loaded(bool transposed, int lane, int element) {
  const int matrix = element / 2, row = lane / 4, column = 2 * (lane % 4) + element % 2;
  return {8 * matrix + (transposed ? column : row), transposed ? row : column};
}

void run_on_warp(std::span<const WarpRequest> requests) {
  const auto is_alike = [&](const WarpRequest& request) {
    return request.instruction != nullptr && request.instruction == requests.front().instruction;
  };
  ensure(requests.size() == kWarpSize && std::ranges::all_of(requests, is_alike),
         "only a part of a warp has reached an instruction");
  const std::string_view name = requests.front().instruction;
  if (name.starts_with("ldmatrix")) return load_matrices(requests, name == "ldmatrix.trans");
  if (name != "shfl") return multiply(requests, form_named(name));
  for (int lane = 0; lane < kWarpSize; ++lane)
    std::memcpy(requests[lane].result, requests[lane ^ *static_cast<const int*>(requests[lane].b)].a,
                sizeof(double));
}

}  // namespace runnel::testing
