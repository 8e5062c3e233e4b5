// Puts a matrix instruction at the bottom of a product's tiles. The loops above it are those of the tiled
// rule.

#include <algorithm>

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/product.h"
#include "engine/schedule/summation.h"

namespace runnel::cpu {
namespace {

class MatrixTiler {
 public:
  MatrixTiler(Sketch& sketch, const Product& product, const MatrixUse& use, const InstructionSet& isa)
      : sketch_(sketch),
        computation_(sketch.restated.value()),
        stage_(computation_.stages.front()),
        name_(stage_.target.tensor),
        product_(product),
        use_(use),
        isa_(isa),
        tiling_(sketch, name_, "") {}

  void run() {
    for (const Axis& axis : stage_.axes) place_spatial(axis);
    for (const Axis& axis : stage_.reduce_axes) place_reduction(axis);
    tiling_.finish(band_kinds());
    sketch_.steps.insert(sketch_.steps.end(),
                         {Tensorize{name_, use_.instruction}, HandleTails{name_, TailPolicy::Peel},
                          CacheWrite{name_, tiling_.first_loop_from(kReduce)}});
    if (point_count(stage_.reduce_axes) >= kMinPrefetchingReductionLength && is_large(computation_.output()))
      sketch_.steps.emplace_back(PrefetchResults{name_});
    stage_operands();
  }

 private:
  static Tile fixed(int band, int64_t extent) { return {band, "", "", extent}; }

  /// AMX has eight registers: for two by two tiles of sums, and for their operands.
  Tile register_tile(int band, const char* meaning, int64_t preferred, int64_t largest) const {
    const bool is_amx = use_.instruction->fragment == Fragment::Tiles;
    return {band, "reg", meaning, is_amx ? 2 : preferred, is_amx ? 2 : largest};
  }

  void place_spatial(const Axis& axis) {
    std::vector<Tile> tiles{{kWorkItem, "task", "tiles in one work item", 1}};
    if (axis.name == product_.lanes.name) {
      tiles.insert(tiles.end(), {{kStrip, "cache", "register tiles that share a panel", 4},
                                 register_tile(kVectors, "vectors in the register tile", isa_.registers / 8,
                                               isa_.registers / 2),
                                 fixed(kLanes, isa_.lanes)});
    } else if (!product_.w.element.mentions(axis.name)) {
      tiles.push_back({kCache, "cache", "register tiles that share a panel", 8});
    }
    if (product_.rows && axis.name == product_.rows->name) {
      tiles.push_back(register_tile(kRows, "instructions along the rows of the register tile",
                                    6 / use_.instruction->rows, isa_.registers - 2));
      if (use_.rows > 1) tiles.push_back(fixed(kMatrix, use_.rows));
    }
    tiling_.place(axis, kParallel, tiles);
  }

  // The blocks of a scaled product are its panels.
  void place_reduction(const Axis& axis) {
    constexpr int64_t kMaxUnrolledInstructions = 4;
    if (axis.name != product_.depth.name) {
      tiling_.place(axis, product_.is_scaled && &axis == &stage_.reduce_axes.front() ? kPanel : kReduce);
      return;
    }
    const bool has_panels = !product_.is_scaled && axis.largest() >= kMinPanelledDepth;
    std::vector<Tile> tiles;
    if (has_panels) tiles.push_back({kReduce, "panel", "reduction steps between spills of the tile", 256});
    tiles.push_back({kUnroll, "unroll", "unrolled instructions along the reduction", use_.rows > 1 ? 1 : 2,
                     kMaxUnrolledInstructions, true});
    if (use_.steps > 1) tiles.push_back(fixed(kMatrix, use_.steps));
    tiles.push_back(fixed(kGroup, use_.instruction->group));
    tiling_.place(axis, has_panels ? kPanel : kReduce, tiles);
  }

  // The weights take the order of the loops, which is the instruction's. The input is copied if it must be
  // padded or converted.
  void stage_operands() {
    const Tensor& w = computation_.tensor(product_.w.element.tensor);
    const Tensor& x = computation_.tensor(product_.x.element.tensor);
    if (w.role == Role::Constant) {
      sketch_.steps.emplace_back(
          Pack{name_, w.name, "", is_large(w) ? tiling_.last_loop_through(kStrip) : ""});
    } else {
      sketch_.steps.emplace_back(Pack{name_, w.name, tiling_.last_loop_through(kPanel)});
    }
    const auto is_padded = [&](const Access& read) { return read.tensor == x.name && read.checked != 0; };
    if (x.type == use_.instruction->x && std::ranges::none_of(loads_of(stage_.term), is_padded)) return;
    const auto lanes = [&](const Axis& row) {
      return row.largest() / 2 < isa_.lanes ? lane_tile(row, isa_) : fixed(kLanes, 2 * int64_t{isa_.lanes});
    };
    copy_at(sketch_, name_,
            {computation_.fresh_name(x.name + "_copy"), name_, tiling_.last_loop_through(kParallel), false,
             x.shape.back().largest() < kMinPanelledDepth ? 0 : 2 * kRowPadding},
            x, lanes, use_.instruction->x);
  }

  /// A shorter row of narrow elements stays in the first cache, with a strip of weights.
  static constexpr int64_t kMinPanelledDepth = 256;

  Sketch& sketch_;
  const Computation& computation_;
  const Stage& stage_;
  std::string name_;
  const Product& product_;
  const MatrixUse& use_;
  const InstructionSet& isa_;
  Tiling tiling_;
};

}  // namespace

void matrix_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  const std::optional<Product> product = product_of(computation);
  if (!product || sums_in_doubles(computation.tensors, computation.stages.front())) return;
  for (const MatrixUse& use : instructions_for(computation, *product, target)) {
    Sketch& sketch = sketches.emplace_back(Sketch{.name = use.instruction->name,
                                                  .restated = padded_for(computation, *product, use),
                                                  .arithmetic_rate = use.instruction->rate(target),
                                                  .pretrained = false});
    MatrixTiler(sketch, *product, use, target.isa()).run();
  }
}

}  // namespace runnel::cpu
