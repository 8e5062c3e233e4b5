// As it is built, the nest of a tensor-core kernel is an ordinary one. A warp has tiles of 16 by 16 sums, and
// its thread 4 g + t holds rows g and g + 8 of columns 2 t, 2 t + 1, 2 t + 8 and 2 t + 9:
//
//     threads ..., g < 8, t < 4:
//       unrolled i, j:
//         matrix half < 2, row < 2, column < 2, step < 2, place < group:
//           sum[i, j, half, row, column] += x[16 i + 8 row + g, group step + place]
//                                         * w[16 j + 8 half + 2 t + column, group step + place]
//
// Two instructions do the matrix loops for the whole warp. Each thread then brings only its share of the
// operands, its "fragments", which one `ldmatrix` loads for each side of a tile. For that, thread l names row
// l % 8 of the matrix l / 8, among four matrices of 8 rows by one group.

#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/passes.h"
#include "engine/support/error.h"

namespace runnel::passes {
namespace {

constexpr int64_t kFragmentRegisters = 4;
constexpr size_t kMatrixLoops = 5;

class FragmentLoader {
 public:
  FragmentLoader(LoopNest& nest, const std::string& label)
      : nest_(nest), path_(path_to(nest, label)), update_(std::get<Store>(path_.back().at->node)) {
    for (const Cursor& around : std::span(path_).first(path_.size() - 1)) {
      const Loop& loop = around.loop();
      const Counter& last = loop.counters.back();
      if (loop.kind == LoopKind::Thread) lanes_ = {loop.counters.end()[-2].var, last.var};
      if (loop.kind == LoopKind::Matrix) matrix_.push_back(last.var);
      if (loop.kind == LoopKind::Unrolled && !last.reduces) tiles_.push_back({loop.kind, loop.counters, {}});
    }
    ensure(matrix_.size() == kMatrixLoops, "the loops are not those of a warp's instruction");
  }

  void run() {
    const auto [half, row, column, step, place] =
        std::tie(matrix_[0], matrix_[1], matrix_[2], matrix_[3], matrix_[4]);
    const Formula lane = Formula::symbol("$lane"), low = mod(floor_div(lane, 8), 2),
                  high = floor_div(lane, 16);
    Block body;
    // The order of the four matrices is that in which the instructions take their registers.
    const Access x = load_side(update_.value[0], {{row, low}, {step, high}}, lanes_[0], place, body);
    Access w = load_side(update_.value[1], {{lanes_[1], 0}, {step, low}, {half, high}}, column, place, body);
    w.indices.back() = Formula::symbol(half) * (kFragmentRegisters / 2);

    Store update = update_;
    for (Formula& index : update.target.indices) index = substitute(index, {{row, 0}, {column, 0}});
    update.value = Value::load(x) * Value::load(w);
    const Loop halves{LoopKind::Unrolled, {Counter::whole(half, 2)}, {{update}}};
    body = joined({body, nested(tiles_, {{halves}})});
    const Formula number = Formula::symbol(lanes_[0]) * 4 + Formula::symbol(lanes_[1]);
    *path_.end()[-1 - std::ssize(tiles_) - std::ssize(matrix_)].at = {
        Let{{{lane.name(), number, kWarpSize}}, std::move(body)}};
  }

 private:
  /// Adds the loads of one side's fragments to `body`, and returns the first register of the current one.
  Access load_side(const Value& factor, Bindings positions, const std::string& row, const std::string& place,
                   Block& body) {
    Access source = loads_of(factor).front();
    const bool transposed = !mentions(source.indices.back(), place);
    positions[transposed ? place : row] = mod(Formula::symbol("$lane"), 8);
    positions[transposed ? row : place] = 0;
    for (Formula& index : source.indices) index = substitute(index, positions);

    const std::vector<Loop> own =
        only(tiles_, [&](const Counter& counter, LoopKind) { return source.mentions(counter.var); });
    const bool rounds = factor.op() == ValueOp::Cast;
    Buffer buffer{.name = nest_.unused_name(source.tensor + "_fragment"),
                  .shape = {},
                  .scope = Scope::Register,
                  .type = DataType::Uint32};
    Access fragment = shape_after(own, buffer);
    buffer.shape.emplace_back(kFragmentRegisters);
    fragment.indices.emplace_back(0);
    nest_.buffers.push_back(buffer);
    const Store load{
        .label = buffer.name + ".write",
        .target = fragment,
        .value = rounds ? Value::cast(factor.cast_type(), Value::load(source)) : Value::load(source),
        .matrices = transposed ? Store::Matrices::Transposed : Store::Matrices::ByRows};
    body = joined({body, nested(own, {{load}})});
    return fragment;
  }

  LoopNest& nest_;
  std::vector<Cursor> path_;
  Store update_;
  std::vector<std::string> lanes_, matrix_;
  std::vector<Loop> tiles_;
};

}  // namespace

void load_fragments(LoopNest& nest) {
  std::vector<std::string> updates;
  for (const Region& region : nest.compute) {
    for_each<Store>(region.body, [&](const Store& store) {
      if (store.instruction != nullptr) updates.push_back(store.label);
    });
  }
  for (const std::string& label : updates) FragmentLoader(nest, label).run();
}

}  // namespace runnel::passes
