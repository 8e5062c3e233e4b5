#include "engine/schedule/scaled_form.h"

#include <algorithm>
#include <array>

#include "engine/schedule/product_scaler.h"
#include "engine/schedule/structure.h"
#include "engine/target/matrix_instructions.h"

namespace runnel {
namespace {

bool multiplies_shorts(const Target& target) {
  return std::ranges::count(matrix_instructions_of(target), DataType::Int16, &MatrixInstruction::x) > 0;
}

bool has_adders(const Target& target) { return target.cpu.has_adders; }

bool has_room_for_pairs(const Target& target) { return target.isa().registers >= 32; }

bool outruns_three_products(const Target& target) {
  return !target.has_own_memory() &&
         std::ranges::any_of(matrix_instructions_of(target), [&](const MatrixInstruction* row) {
           return row->x == DataType::Bfloat16 && row->rate(target) > 3;
         });
}

bool always(const Target& /*target*/) { return true; }
bool never(const Target& /*target*/) { return false; }

// clang-format off
constexpr std::array<ScaledMethod, 3> kScaledMethods{{
  // name    needs       rows filters terms faint  share      rate     serves                  is_default
  {"int16",  Leeway::Round, 1,  32,  32, 0x1p-7F,  0.25F,     1,       multiplies_shorts,      always,             restate_in_scaled_blocks},
  {"split",  Leeway::Even,  16, 64,  64, 0x1p-10F, 1.0F / 32, 1.0 / 3, outruns_three_products, never,              restate_in_parts},
  {"paired", Leeway::Even,  16, 256, 96, 0x1p-10F, 1.0F / 32, 1.5,     has_adders,             has_room_for_pairs, restate_in_pairs}}};
// clang-format on

}  // namespace

std::span<const ScaledMethod> scaled_methods() { return kScaledMethods; }

const ScaledMethod* method_for(Leeway leeway, const Target& target) {
  const auto* found = std::ranges::find_if(kScaledMethods, [&](const ScaledMethod& method) {
    return method.needs == leeway && method.serves(target);
  });
  return found == kScaledMethods.end() ? nullptr : found;
}

std::optional<Access> weights_to_scale(const Computation& computation, const Stage& stage) {
  const std::optional<Contraction> product = contraction_of(computation, stage);
  if (!product || varies(shape_of(stage.reduce_axes)) || varies(shape_of(product->w.rows.axes))) return {};
  for (const Operand& operand : {product->x, product->w}) {
    if (operand.value.op() != ValueOp::Load || operand.type != DataType::Float32 ||
        !packs_compactly(computation, stage, operand.value.access()))
      return {};
  }
  const Access& weights = product->w.value.access();
  const Tensor& tensor = computation.tensor(weights.tensor);
  const auto has_stride = [&](const Axis& axis) {
    return stride_along(weights, tensor.shape, axis.name).has_value();
  };
  if (tensor.role != Role::Constant || weights.checked != 0 || is_constant(computation, product->x.value) ||
      !std::ranges::all_of(stage.all_axes(), has_stride))
    return {};
  return weights;
}

std::optional<ScaledForm> restate_by(const ScaledMethod& method, Computation& computation,
                                     const std::string& stage) {
  const Stage original = computation.stage(stage);
  const std::optional<Access> weights = weights_to_scale(computation, original);
  if (!weights || computation.tensor(weights->tensor).leeway != method.needs) return {};
  return method.restate(computation, original);
}

}  // namespace runnel
