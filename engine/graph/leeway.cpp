// Decides which products may take a scaled method. The weights decide, so it is the one pass that reads them.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/graph/rounded_weights.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/scaled_form.h"
#include "engine/tensor/canonical.h"

namespace runnel {
namespace {

using Floats = std::vector<float>;

/// A product's weights as a dense matrix, whose rows lie as they did in the tensor.
class WeightMatrix {
 public:
  WeightMatrix(const Stage& stage, const Access& element, const Shape& shape, const Constant& weights)
      : values_(weights.size()) {
    weights.read({reinterpret_cast<char*>(values_.data()), values_.size() * sizeof(float)});
    const int64_t first = first_offset(element, shape, stage);
    std::vector<int64_t> rows = offsets_along(element, shape, stage.axes),
                         columns = offsets_along(element, shape, stage.reduce_axes);
    std::ranges::sort(rows);
    std::ranges::sort(columns);
    filters_ = rows.size();
    terms_ = columns.size();
    rows_are_filters_ = columns[1] - columns[0] < rows[1] - rows[0];
    if (!rows_are_filters_) std::swap(rows, columns);
    if (filters_ * terms_ == values_.size() && columns.back() + 1 == std::ssize(columns)) return;
    Floats dense;
    for (const int64_t row : rows) {
      for (const int64_t column : columns) dense.push_back(values_[first + row + column]);
    }
    values_ = std::move(dense);
  }

  /// A product of whole numbers is expected to be exact, and a model may rely on that.
  bool is_whole() const {
    return std::ranges::all_of(values_, [](float weight) { return weight == std::trunc(weight); });
  }

  // A row's rounding error reaches every filter alike. That is harmless only if each filter takes in most
  // terms, and unlike a selection or a block diagonal does not keep small values apart from large ones.
  bool is_even(const ScaledMethod& method) const {
    const Floats each_filter(filters_, 1), each_term(terms_, 1);
    const Floats size = add_up(each_filter, each_term, std::multiplies{}).by_filter;
    if (!std::ranges::all_of(size, [](float each) { return std::isfinite(each); })) return false;
    const Floats balance = add_up(reciprocals(size), each_term, std::multiplies{}).by_term;
    const Floats total = add_up(each_filter, reciprocals(balance), std::multiplies{}).by_filter;
    const auto used = static_cast<float>(std::ssize(balance) - std::ranges::count(balance, 0));
    const auto is_faint = [least = method.faint / used](float weight, float usual) {
      return weight < least * usual ? 1.0F : 0.0F;
    };
    return std::ranges::max(add_up(total, balance, is_faint).by_filter) <= method.faint_share * used;
  }

 private:
  struct Sums {
    Floats by_filter, by_term;
  };

  static Floats reciprocals(Floats numbers) {
    for (float& number : numbers) number = 1 / std::max(number, FLT_MIN);
    return numbers;
  }

  /// `measure` takes a weight's size, and the product of its filter's and its term's factors.
  Sums add_up(const Floats& filter_factors, const Floats& term_factors, const auto& measure) const {
    Sums sums{Floats(filters_), Floats(terms_)};
    const float* weights = values_.data();
    const float* column_factors = (rows_are_filters_ ? term_factors : filter_factors).data();
    float* column_sums = (rows_are_filters_ ? sums.by_term : sums.by_filter).data();
    const size_t columns = rows_are_filters_ ? terms_ : filters_;
    for (size_t row = 0; row < filters_ * terms_ / columns; ++row, weights += columns) {
      const float factor = (rows_are_filters_ ? filter_factors : term_factors)[row];
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (size_t column = 0; column < columns; ++column) {
        const float part = measure(std::abs(weights[column]), factor * column_factors[column]);
        column_sums[column] += part;
        sum += part;
      }
      (rows_are_filters_ ? sums.by_filter : sums.by_term)[row] = sum;
    }
    return sums;
  }

  Floats values_;
  size_t filters_ = 0, terms_ = 0;
  bool rows_are_filters_ = false;
};

bool is_large_enough(const Contraction& product, const ScaledMethod& method) {
  return point_count(product.depth.axes) >= method.least_terms &&
         point_count(product.w.rows.axes) >= method.least_filters &&
         point_count(product.x.rows.axes) >= method.least_rows;
}

}  // namespace

void grant_leeway(Graph& graph, const Target& target) {
  for (Node& node : graph.nodes) {
    const bool rounds = takes_integers(precision_of(graph, node), target);
    const ScaledMethod* method = method_for(rounds ? Leeway::Round : Leeway::Even, target);
    if (method == nullptr) continue;
    const Computation computation = canonicalize(node.computation);
    const std::vector<Tensor> arguments = computation.arguments();
    for (const Stage& stage : computation.stages) {
      const std::optional<Access> weights = weights_to_scale(computation, stage);
      if (!weights || !is_large_enough(contraction_of(computation, stage).value(), *method)) continue;
      const auto tensor = std::ranges::find(arguments, weights->tensor, &Tensor::name);
      const Constant values = graph.constant_of(node.inputs[tensor - arguments.begin()]).value();
      const WeightMatrix matrix(stage, *weights, tensor->shape, values);
      if ((rounds || !matrix.is_whole()) && matrix.is_even(*method))
        node.computation.tensor(tensor->name).leeway = method->needs;
    }
  }
}

}  // namespace runnel
