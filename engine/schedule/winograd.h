#pragma once

#include "engine/schedule/guard.h"

namespace runnel {

/// A sum over two sliding windows of three taps, restated by Winograd's minimal filtering: the input and the
/// weights are transformed tile by tile, multiplied as matrices, and transformed back. Tiles of `tile` x
/// `tile` outputs take (tile + 2)^2 multiplications instead of 9 tile^2. The arguments and the output stay
/// the same.
struct WinogradForm {
  /// In order: the transformed weights, the padded input, its transform, the products, the output.
  Computation computation;
  static constexpr size_t kWeights = 0, kPadded = 1, kInput = 2, kProducts = 3, kOutput = 4;

  std::vector<std::string> tile_axes;  ///< They count tiles, under the names of the windows' position axes.
  std::string filter_axis;             ///< Only the weights vary along it.
  std::string channel_axis;            ///< The last of the padded input and of its transform.
  std::string contiguous_axis;         ///< Of the padded input: the one that the input has last.
  std::optional<FastForm> to_guard;    ///< Unless it sums integers, which is exact for every input.
};

/// The axes that each transform writes within a tile, and the one that it sums over.
constexpr const char* kTileRow = "tile_row";
constexpr const char* kTileColumn = "tile_column";
constexpr const char* kTileStep = "tile_step";

/// Nothing if the computation is no such sum with constant weights, or has too few channels to gain. Bytes
/// take tiles of 2 only: their transforms are then exact in int16.
std::optional<WinogradForm> winograd_form(const Computation& computation, int64_t tile);

}  // namespace runnel
