#pragma once

#include <future>

#include "engine/graph/edge.h"

namespace runnel {

/// Sizes for a workload's symbolic dimensions, by name.
using DimensionBindings = std::map<std::string, int64_t>;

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

  /// For each input of a loaded graph: the given elements, or else made-up ones that pass its checks.
  std::vector<Constant> for_inputs(const Graph& graph) const;

  /// The names of the tensors that were given.
  std::vector<std::string> names() const;

  /// Sizes for the symbolic dimensions that nothing else binds, such as a session's.
  void fall_back_on(DimensionBindings sizes) { fallback_sizes_ = std::move(sizes); }
  /// The size of such a dimension. Without one it is noted as missing, and 1 stands in for it.
  int64_t size_for(const std::string& dimension) const;
  const std::vector<std::string>& missing_sizes() const { return missing_sizes_; }
  /// Names all of them at once.
  void refuse_missing_sizes() const;

 private:
  struct Given {
    std::string origin;
    std::shared_future<HostTensor> tensor;
  };
  std::map<std::string, Given> named_;
  std::vector<Given> unnamed_;
  DimensionBindings fallback_sizes_;
  mutable std::vector<std::string> missing_sizes_;
};

}  // namespace runnel
