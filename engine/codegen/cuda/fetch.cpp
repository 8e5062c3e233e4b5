#include "engine/codegen/cuda/fetch.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/formula/rewrite.h"

namespace runnel::cuda_codegen {
namespace {

/// Whether `position` is the lane's number plus a multiple of the vector's width.
bool is_aligned(const Formula& position, const Counter& lanes) {
  std::optional<LinearForm> form = linear_form(position, symbols_of(position));
  if (!form || !form->coefficients[lanes.var].is(1)) return false;
  form->coefficients[lanes.var] = form->offset;
  return std::ranges::all_of(form->coefficients,
                             [&](const auto& term) { return mod(term.second, lanes.extent).is(0); });
}

bool loads_as_one(const LoopNest& nest, const Access& source, const Counter& lanes) {
  for (size_t d = 0; d < source.indices.size(); ++d) {
    if (!source.is_checked(d) || !mentions(source.indices[d], lanes.var)) continue;
    if (!is_aligned(source.indices[d], lanes) ||
        !mod(nest.buffer(source.tensor).shape[d], lanes.extent).is(0)) {
      return false;
    }
  }
  return lanes.trips == lanes.extent && source.fill == 0 && is_aligned(nest.offset_of(source), lanes);
}

Access in_lane(Access access, const Counter& lanes, int64_t lane) {
  for (Formula& index : access.indices) index = substitute(index, {{lanes.var, lane}});
  return access;
}

}  // namespace

std::optional<std::string> asynchronous_fetch(const ExpressionPrinter& printer, const Store& store,
                                              int64_t width) {
  if (store.value.op() != ValueOp::Load || store.value.access().fill != 0) return {};
  const Access& source = store.value.access();
  return fmt::format("start_copy<{}>(&{}, &{}, {});", width, printer.element(store.target),
                     printer.element(source), source.checked == 0 ? "true" : printer.condition(source));
}

std::optional<std::string> vector_fetch(const LoopNest& nest, const ExpressionPrinter& printer,
                                        const Loop& loop, bool ahead) {
  const Counter& lanes = loop.counters.front();
  const auto* store = loop.body.size() == 1 ? std::get_if<Store>(&loop.body.front().node) : nullptr;
  if (store == nullptr || store->value.op() != ValueOp::Load ||
      !loads_as_one(nest, store->value.access(), lanes)) {
    return {};
  }
  const int64_t width = lanes.extent.integer();
  const Access source = in_lane(store->value.access(), lanes, 0);
  const Access target = in_lane(store->target, lanes, 0);
  const bool stores_as_one = is_aligned(nest.offset_of(store->target), lanes);
  if (ahead) {
    return stores_as_one ? asynchronous_fetch(printer, {store->label, target, Value::load(source)}, width)
                         : std::nullopt;
  }

  std::string loaded = fmt::format("*(const Floats<{}>*)&{}", width, printer.element(source));
  if (source.checked != 0) {
    loaded = fmt::format("{} ? {} : Floats<{}>{{}}", printer.condition(source), loaded, width);
  }
  if (stores_as_one) return fmt::format("*(Floats<{}>*)&{} = {};", width, printer.element(target), loaded);
  std::string text = fmt::format("{{ const Floats<{}> loaded = {};", width, loaded);
  for (int64_t lane = 0; lane < width; ++lane) {
    text += fmt::format(" {} = loaded.at[{}];", printer.element(in_lane(store->target, lanes, lane)), lane);
  }
  return text + " }";
}

}  // namespace runnel::cuda_codegen
