#pragma once

#include "engine/schedule/guard.h"

namespace runnel {

/// A sum over two sliding windows of three taps, restated by Winograd's minimal filtering: the input and the
/// weights are transformed tile by tile, multiplied as matrices, and transformed back. Tiles of `tile` x
/// `tile` outputs take (tile + 2)^2 multiplications instead of 9 tile^2.
struct WinogradForm {
  /// Its stages, in order: the transformed weights, the padded input, its transform, the products, the
  /// output.
  std::string weights, padded, input, products, output;

  std::vector<std::string> tile_axes;  ///< They count tiles, under the names of the windows' position axes.
  Axis filter;                         ///< Only the weights vary along it.
  double arithmetic_share = 1;         ///< Of the multiplications that the sum has as it was written.
  std::optional<FastForm> to_guard;    ///< Unless it sums integers, which is exact for every input.
};

/// The axes that each transform writes within a tile, and the one that it sums over.
constexpr const char* kTileRow = "tile_row";
constexpr const char* kTileColumn = "tile_column";
constexpr const char* kTileStep = "tile_step";

/// Whether the stage is such a sum with constant weights, and has enough channels to gain.
bool suits_winograd(const Computation& computation, const Stage& stage);
/// Puts those stages in its place, if so. Bytes take tiles of 2 only: their transforms are then exact in
/// int16.
std::optional<WinogradForm> restate_by_winograd(Computation& computation, const std::string& stage,
                                                int64_t tile);

}  // namespace runnel
