#pragma once

#include "engine/deploy/compiled_model.h"
#include "engine/graph/rounding.h"

namespace runnel {

/// A model that holds each layer under every method that may pay. Any mix of them can run, so a choice is
/// tried without compiling or loading anything.
class Alternatives {
 public:
  struct Variant {
    const Rounding* rounding;  ///< Null for the exact one.
    std::vector<size_t> nodes;
  };
  struct Layer {
    std::vector<std::string> products;
    std::string label;
    std::vector<Variant> variants{};  ///< The first is exact.
    size_t start = SIZE_MAX;          ///< The first of all their nodes.
  };
  /// For each layer, the position of a variant.
  using Mix = std::vector<size_t>;

  /// The methods are those of `target`, and they run on `judge`, which may be a CPU in its place.
  Alternatives(Graph graph, const Target& target, const Target& judge);
  Alternatives(const Alternatives&) = delete;
  Alternatives& operator=(const Alternatives&) = delete;
  ~Alternatives() = default;

  const Partition& partition() const { return partition_; }
  const Graph& graph() const { return partition_.graph; }
  const std::vector<Layer>& layers() const { return layers_; }
  /// On the target.
  double predicted_ms(size_t node) const { return predicted_ms_.at(task_of(node).key); }
  /// Its `run` is the exact model's. The graph's outputs are the model's, and after them the results of the
  /// last layers that no float output depends on, such as the logits behind a class number.
  CompiledModel& model() { return model_.value(); }

  /// The nodes that run for a mix, in order.
  std::vector<size_t> nodes_of(const Mix& mix) const;

 private:
  const Task& task_of(size_t node) const { return partition_.tasks[partition_.task_of_node[node]]; }
  void add_spares(Graph& graph, const Target& target, const Target& judge);
  void find_variants(Graph graph, const Target& target);
  Graph without_hopeless_variants() const;

  Partition partition_;
  std::vector<Layer> layers_;
  std::map<ValueId, size_t> layer_of_result_;
  std::map<std::string, double> predicted_ms_;  ///< By a task's key.
  std::optional<CompiledModel> model_;
};

}  // namespace runnel
