// Decides which products may take a scaled method. The weights decide, so it is the one pass that reads them.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/formula/rewrite.h"
#include "engine/graph/graph.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/scaled_form.h"
#include "engine/tensor/canonical.h"

namespace runnel {
namespace {

/// The sizes of a product's weights, as a matrix of filters by terms.
class WeightMatrix {
 public:
  WeightMatrix(const Stage& stage, const Access& element, const Shape& shape, const Constant& weights)
      : values_(weights.size()) {
    weights.read({reinterpret_cast<char*>(values_.data()), values_.size() * sizeof(float)});
    Bindings origin;
    for (const Axis& axis : stage.all_axes()) origin[axis.name] = 0;
    int64_t first = 0;
    for (size_t d = 0; d < shape.size(); ++d)
      first = first * shape[d] + substitute(element.indices[d], origin).integer();
    const auto offsets_along = [&](const std::vector<Axis>& axes, int64_t start) {
      std::vector<int64_t> offsets{start};
      for (const Axis& axis : axes) {
        if (!element.mentions(axis.name)) continue;
        const int64_t stride = stride_along(element, shape, axis.name).value();
        for (const int64_t outer : std::exchange(offsets, {})) {
          for (int64_t at = 0; at < axis.largest(); ++at) offsets.push_back(outer + at * stride);
        }
      }
      return offsets;
    };
    filters_ = offsets_along(stage.axes, first);
    terms_ = offsets_along(stage.reduce_axes, 0);
  }

  /// A product of whole numbers is expected to be exact, and a model may rely on that.
  bool is_whole() const {
    return std::ranges::all_of(values_, [](float weight) { return weight == std::trunc(weight); });
  }

  // A row's rounding error reaches every filter alike. That is harmless only if each filter takes in most
  // terms, and unlike a selection or a block diagonal does not keep small values apart from large ones.
  bool is_even(const ScaledMethod& method) const {
    std::vector<float> size(filters_.size()), balance(terms_.size()), total(size), faint(size);
    for_each([&](size_t filter, size_t /*term*/, float weight) { size[filter] += weight; });
    if (!std::ranges::all_of(size, [](float each) { return std::isfinite(each); })) return false;
    for_each([&](size_t filter, size_t term, float weight) {
      balance[term] += weight / std::max(size[filter], FLT_MIN);
    });
    for_each([&](size_t filter, size_t term, float weight) {
      total[filter] += weight / std::max(balance[term], FLT_MIN);
    });
    const auto used = static_cast<float>(std::ssize(balance) - std::ranges::count(balance, 0));
    for_each([&](size_t filter, size_t term, float weight) {
      faint[filter] += weight * used < method.faint * total[filter] * balance[term] ? 1 : 0;
    });
    return std::ranges::max(faint) <= method.faint_share * used;
  }

 private:
  /// In the order in which they lie in memory.
  void for_each(const auto& visit) const {
    const bool by_filters = std::abs(terms_[1] - terms_[0]) < std::abs(filters_[1] - filters_[0]);
    for (size_t outer = 0; outer < (by_filters ? filters_ : terms_).size(); ++outer) {
      for (size_t inner = 0; inner < (by_filters ? terms_ : filters_).size(); ++inner) {
        const size_t filter = by_filters ? outer : inner, term = by_filters ? inner : outer;
        visit(filter, term, std::abs(values_[filters_[filter] + terms_[term]]));
      }
    }
  }

  std::vector<float> values_;
  std::vector<int64_t> filters_, terms_;  ///< Their offsets, which add up to a weight's.
};

bool is_large_enough(const Contraction& product, const ScaledMethod& method) {
  return point_count(product.depth.axes) >= method.least_terms && point_count(product.w.rows.axes) >= method.least_filters &&
         point_count(product.x.rows.axes) >= method.least_rows;
}

}  // namespace

void grant_leeway(Graph& graph, const Target& target) {
  const bool rounds = takes_integers(graph.precision, target);
  const ScaledMethod& method = method_for(rounds ? Leeway::Round : Leeway::Pair);
  if (!method.serves(target)) return;
  for (Node& node : graph.nodes) {
    const Computation computation = canonicalize(node.computation);
    const std::vector<Tensor> arguments = computation.arguments();
    for (const Stage& stage : computation.stages) {
      const std::optional<Access> weights = weights_to_scale(computation, stage);
      if (!weights || !is_large_enough(contraction_of(computation, stage).value(), method)) continue;
      const auto tensor = std::ranges::find(arguments, weights->tensor, &Tensor::name);
      const Constant values = graph.constant_of(node.inputs[tensor - arguments.begin()]).value();
      const WeightMatrix matrix(stage, *weights, tensor->shape, values);
      if ((rounds || !matrix.is_whole()) && matrix.is_even(method))
        node.computation.tensor(tensor->name).leeway = method.needs;
    }
  }
}

}  // namespace runnel
