#pragma once

#include <future>

#include "engine/graph/dimensions.h"
#include "engine/graph/edge.h"

namespace runnel {

/// The tensors that the user hands to a run. Loading a workload looks at them, since one may fix a symbolic
/// dimension, decide a shape, or replace a constant. Whatever does not fit is an `InputError`.
class GivenInputs {
 public:
  /// `name` may be empty, and `origin` is for messages. `read` is called on first use, so that a fault of the
  /// model is reported before one of its inputs.
  void add(const std::string& name, const std::string& origin, std::function<HostTensor()> read);

  /// Hands the unnamed tensors to the remaining `inputs` in order. Either all inputs get one, or none.
  void assign(const std::vector<std::string>& inputs,
              const std::function<bool(const std::string&)>& is_constant);

  const HostTensor* find(const std::string& name) const;
  /// The elements given for `value`, if any, once their shape and type are checked.
  std::optional<Constant> elements_for(const GraphValue& value) const;

  /// The named sizes of a run of a loaded graph: from the tensors and from the workload's text, or else
  /// typical ones. Throws `OutsideRange` too.
  SizeValues sizes_for(const Graph& graph) const {
    return sizes_for(graph, graph.typical[graph.typical.size() / 2]);
  }
  SizeValues sizes_for(const Graph& graph, SizeValues values) const;
  /// For each input of a loaded graph: the given elements, or else made-up ones that pass its checks.
  std::vector<Constant> for_inputs(const Graph& graph, const SizeValues& sizes = {}) const;

  /// The names of the tensors that were given.
  std::vector<std::string> names() const;

  /// Sizes for the symbolic dimensions that nothing else binds, such as a session's.
  void fall_back_on(DimensionBindings sizes) { fallback_sizes_ = std::move(sizes); }
  bool falls_back_on_range(const std::string& dimension) const {
    return fallback_sizes_.contains(dimension) && !fallback_sizes_.at(dimension).is_fixed();
  }
  /// For a run. If one source gives a dimension a range and another gives it one size, the graph gets the
  /// range, and the run that size. Otherwise the flags come first.
  void keep_ranges() { ranges_ = RangeUse::Keep; }
  /// For a run of a graph that is made for its sizes alone. A range without a size then stands for its
  /// middle.
  void drop_ranges() { ranges_ = RangeUse::Drop; }
  /// The size of a symbolic dimension: by the `flags`, by what the workload says or a tensor has (`own`), by
  /// the fallback, or by a name that is a sum. Without one it is noted as missing, and 1 stands in for it.
  Size size_for(const std::string& dimension, const DimensionBindings& flags,
                const std::optional<Dimension>& own = {}) const;
  /// Whether `size_for` has given a range.
  bool has_met_range() const { return has_met_range_; }
  const std::vector<std::string>& missing_sizes() const { return missing_sizes_; }
  /// Names all of them at once.
  void refuse_missing_sizes() const;

 private:
  struct Given {
    std::string origin;
    std::shared_future<HostTensor> tensor;
  };
  /// `depth` counts the sums that led here.
  std::optional<Size> find_size(const std::string& dimension, const DimensionBindings& flags,
                                const std::optional<Dimension>& own, int depth) const;

  std::map<std::string, Given> named_;
  std::vector<Given> unnamed_;
  DimensionBindings fallback_sizes_;
  enum class RangeUse : uint8_t { AsFlagged, Keep, Drop } ranges_ = RangeUse::AsFlagged;
  mutable std::vector<std::string> missing_sizes_;
  mutable bool has_met_range_ = false;
  mutable SizeValues asked_;
};

}  // namespace runnel
