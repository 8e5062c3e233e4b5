#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/product.h"
#include "engine/schedule/winograd.h"

namespace runnel::cpu {
namespace {

/// A work item takes a block of tiles and of filters through all the stages, so that what lies between them
/// stays in its core's cache.
class WinogradTiler {
 public:
  WinogradTiler(const WinogradForm& form, Sketch& sketch, const InstructionSet& isa,
                const MatrixInstruction* instruction)
      : form_(form), sketch_(sketch), isa_(isa), instruction_(instruction) {}

  void run() {
    tile_output();
    tile_products();
    tile_transform(stage(WinogradForm::kInput), kWorkItem);
    sketch_.steps.emplace_back(at_item(stage(WinogradForm::kInput)));
    const Stage& padded = stage(WinogradForm::kPadded);
    attach_transposing(sketch_, at_item(padded), padded.axes, form_.contiguous_axis, form_.channel_axis,
                       isa_);
    tile_transform(stage(WinogradForm::kWeights), kParallel);
    if (form_.to_guard) guard_work_items(sketch_, *form_.to_guard, item_loop_, isa_);
  }

 private:
  const Stage& stage(size_t number) const { return form_.computation.stages[number]; }
  static bool is_in_tile(const Axis& axis) { return axis.name == kTileRow || axis.name == kTileColumn; }

  Tile filter_lanes(const Axis& filters) const {
    return instruction_ != nullptr ? Tile{kLanes, "", "", isa_.lanes} : lane_tile(filters, isa_);
  }

  ComputeAt at_item(const Stage& attached) const {
    return {attached.target.tensor, stage(WinogradForm::kOutput).target.tensor, item_loop_, false,
            kRowPadding};
  }

  /// One row of a tile is accumulated at a time, so that the sums over its columns are shared.
  void finish_transform(Tiling& tiling, const Stage& transform, int row_band = kUnroll) {
    const auto axis = [&](const char* name) { return *std::ranges::find(transform.axes, name, &Axis::name); };
    tiling.place(axis(kTileRow), row_band);
    tiling.place(transform.reduce_axes.front(), kUnroll);
    tiling.place(axis(kTileColumn), kRows);
    tiling.finish(band_kinds());
    sketch_.steps.emplace_back(HandleTails{transform.target.tensor, TailPolicy::Peel});
  }

  void tile_transform(const Stage& transform, int band) {
    Tiling tiling(sketch_, transform.target.tensor, "");
    for (const Axis& axis : transform.axes) {
      if (!is_in_tile(axis)) {
        tiling.place(
            axis, band,
            &axis == &transform.axes.back() ? std::vector{lane_tile(axis, isa_)} : std::vector<Tile>{});
      }
    }
    // The weights are transformed once, so there it is the time to compile that counts.
    finish_transform(tiling, transform, band == kParallel ? kCache : kUnroll);
  }

  // Filters come first among the work items, so that threads split the weights rather than each read them
  // all.
  void tile_output() {
    const Stage& output = stage(WinogradForm::kOutput);
    Tiling tiling(sketch_, output.target.tensor, "");
    const Axis& filters = *std::ranges::find(output.axes, form_.filter_axis, &Axis::name);
    register_tile_[filters.name] =
        tiling.place(filters, kParallel,
                     {{kCache, "cache", "register tiles in one work item", 8},
                      {kCache, "reg", "vectors in the register tile", isa_.registers / 8, isa_.registers / 4},
                      filter_lanes(filters)})[1];
    for (const Axis& axis : output.axes) {
      if (is_in_tile(axis) || axis.name == filters.name) continue;
      if (std::ranges::find(form_.tile_axes, axis.name) == form_.tile_axes.end()) {
        tiling.place(axis, kParallel, {{kWorkItem, "cache", "positions in one work item", 1}});
        continue;
      }
      const bool last = axis.name == form_.tile_axes.back();
      register_tile_[axis.name] = tiling.place(
          axis, kParallel,
          {{kWorkItem, "cache", "register tiles in one work item", 3},
           {kWorkItem, "reg", "Winograd tiles in the register tile", last ? 6 : 1, isa_.registers - 2}})[1];
    }
    finish_transform(tiling, output);
    item_loop_ = tiling.last_loop_through(kParallel);
  }

  void tile_products() {
    const Stage& products = stage(WinogradForm::kProducts);
    const std::string& name = products.target.tensor;
    Tiling tiling(sketch_, name, "");
    for (const Axis& axis : products.axes) {
      if (axis.name == form_.filter_axis) {
        tiling.place(axis, kStrip, {Tile::of(kVectors, register_tile_.at(axis.name)), filter_lanes(axis)});
      } else if (register_tile_.contains(axis.name)) {
        tiling.place(axis, kCache, {Tile::of(kRows, register_tile_.at(axis.name))});
      } else {
        tiling.place(axis, loads_of(products.term).back().mentions(axis.name) ? kWorkItem : kCache);
      }
    }
    const Axis channels = std::ranges::max(products.reduce_axes, {}, &Axis::largest);
    for (const Axis& axis : products.reduce_axes) {
      if (axis.name != channels.name) tiling.place(axis, kReduce);
    }
    std::vector<Tile> steps{{kUnroll, "unroll", "unrolled reduction steps", 2, 4, true}};
    if (instruction_ != nullptr) steps.push_back({kGroup, "", "", instruction_->group});
    tiling.place(channels, kReduce, steps);
    tiling.finish(band_kinds());
    if (instruction_ != nullptr) sketch_.steps.emplace_back(Tensorize{name, instruction_});
    sketch_.steps.emplace_back(HandleTails{name, TailPolicy::Peel});
    sketch_.steps.emplace_back(
        Pack{name, stage(WinogradForm::kWeights).target.tensor, "", tiling.last_loop_through(kStrip)});
    sketch_.steps.emplace_back(at_item(products));
  }

  const WinogradForm& form_;
  Sketch& sketch_;
  const InstructionSet& isa_;
  const MatrixInstruction* instruction_;          ///< For the products, if they are of integers.
  std::map<std::string, Formula> register_tile_;  ///< By axis.
  std::string item_loop_;
};

/// The instruction that multiplies int16, if the convolution as written has no faster one and its channels
/// fill it.
const MatrixInstruction* instruction_for_integers(const Computation& computation, const Target& target) {
  const std::optional<Product> product = product_of(computation);
  const std::vector<MatrixUse> uses =
      product ? instructions_for(computation, *product, target) : std::vector<MatrixUse>{};
  if (uses.empty() || uses.front().instruction->w != DataType::Int16) return nullptr;
  const Axis channels = std::ranges::max(computation.stages.front().reduce_axes, {}, &Axis::largest);
  return channels.name == product->depth.name && product->x.element.indices.back() == channels.symbol() &&
                 channels.extent % uses.front().depth() == 0
             ? uses.front().instruction
             : nullptr;
}

}  // namespace

void winograd_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  for (const int64_t tile : {4, 2}) {
    const std::optional<WinogradForm> form = winograd_form(computation, tile);
    if (!form) continue;
    const bool is_exact = is_integer(
        form->computation.tensor(form->computation.stages[WinogradForm::kProducts].target.tensor).type);
    const MatrixInstruction* instruction = is_exact ? instruction_for_integers(computation, target) : nullptr;
    if (is_exact && instruction == nullptr) continue;
    Sketch& sketch = sketches.emplace_back(Sketch{fmt::format("winograd_{}", tile)});
    sketch.restated = form->computation;
    sketch.arithmetic_share = std::pow(static_cast<double>(tile + 2) / static_cast<double>(3 * tile), 2);
    sketch.arithmetic_rate = is_exact ? instruction->rate(target) : 1;
    sketch.pretrained = !is_exact;
    WinogradTiler(*form, sketch, target.isa(), instruction).run();
  }
}

}  // namespace runnel::cpu
