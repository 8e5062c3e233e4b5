// The evidence is in the names. A tensor that keeps its name in ONNX Runtime's graph keeps its meaning, so no
// kernel's work reaches across it. A new kernel is named after a node or a tensor that it replaces, with a
// suffix. A node that no kernel is named after has been fused into a neighbour.
#include "engine/deploy/peer_attribution.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "engine/support/text.h"

namespace runnel {
namespace {

using Positions = std::set<size_t>;

/// A model's nodes, found by their names and their tensors.
struct NodeIndex {
  explicit NodeIndex(const std::vector<NamedNode>& all) : nodes(all) {
    for (size_t node = 0; node < nodes.size(); ++node) {
      named.emplace(nodes[node].name, node);
      for (const std::string& tensor : nodes[node].outputs) writers.emplace(tensor, node);
      for (const std::string& tensor : nodes[node].inputs) readers[tensor].insert(node);
    }
  }

  const std::vector<NamedNode>& nodes;
  std::map<std::string, size_t> named, writers;
  std::map<std::string, Positions> readers;
};

/// Finds the model's nodes that each kernel computes.
class Coverage {
 public:
  /// A kernel is null if ONNX Runtime's graph lacks it.
  Coverage(const NodeIndex& model, const std::vector<const NamedNode*>& kernels)
      : model_(model), kernels_(kernels), covered_(kernels.size()) {
    for (const NamedNode* kernel : kernels) {
      if (kernel == nullptr) continue;
      kept_.insert(kernel->inputs.begin(), kernel->inputs.end());
      kept_.insert(kernel->outputs.begin(), kernel->outputs.end());
    }
    for (size_t kernel = 0; kernel < kernels.size(); ++kernel) take_named_nodes(kernel);
    for (size_t kernel = 0; kernel < kernels.size(); ++kernel) take_own_operator(kernel);
    // Of the kernels that feed a node, only the last can have taken it in.
    for (size_t left = kernels.size(); left > 0; --left) take_followers(left - 1);
    for (size_t kernel = 0; kernel < kernels.size(); ++kernel) take_predecessors(kernel);
  }

  const Positions& of(size_t kernel) const { return covered_[kernel]; }

 private:
  void take(size_t kernel, size_t node) {
    covered_[kernel].insert(node);
    taken_.insert(node);
  }

  bool is_inserted_copy(const NamedNode& kernel) const {
    static const std::set<std::string> copies{"ReorderInput", "ReorderOutput", "Transpose", "Reshape",
                                              "Cast"};
    return copies.contains(kernel.op) && !model_.named.contains(kernel.name);
  }

  /// Whether the kernel's results all have new names, so that they do not tell where its work ends.
  bool has_open_end(size_t kernel) const {
    const auto is_of_model = [&](const std::string& tensor) { return model_.writers.contains(tensor); };
    return !covered_[kernel].empty() && std::ranges::none_of(kernels_[kernel]->outputs, is_of_model);
  }

  /// For a name such as "relu_3_nchwc" or "dense/MatMulAddFusion".
  std::optional<size_t> namesake_of(std::string name) const {
    while (true) {
      if (model_.named.contains(name)) return model_.named.at(name);
      if (model_.writers.contains(name)) return model_.writers.at(name);
      const size_t suffix = name.find_last_of("_/");
      if (suffix == std::string::npos) return {};
      name.resize(suffix);
    }
  }

  void take_named_nodes(size_t kernel) {
    const NamedNode* own = kernels_[kernel];
    if (own == nullptr || is_inserted_copy(*own)) return;
    for (const std::string& tensor : own->outputs) {
      if (model_.writers.contains(tensor)) take(kernel, model_.writers.at(tensor));
    }
    if (!covered_[kernel].empty() && !model_.named.contains(own->name)) return;
    if (const std::optional<size_t> node = namesake_of(own->name)) take(kernel, *node);
  }

  /// The node that writes `tensor`, if its work may have gone into the reader's kernel.
  std::optional<size_t> fused_writer_of(const std::string& tensor) const {
    if (kept_.contains(tensor) || !model_.writers.contains(tensor)) return {};
    const size_t writer = model_.writers.at(tensor);
    return taken_.contains(writer) ? std::nullopt : std::optional(writer);
  }

  /// A convolution may be named after its activation's result.
  void take_own_operator(size_t kernel) {
    if (!has_open_end(kernel)) return;
    Positions path;
    for (size_t node = *covered_[kernel].begin(); !kernels_[kernel]->op.ends_with(model_.nodes[node].op);) {
      const std::vector<std::string>& inputs = model_.nodes[node].inputs;
      const std::optional<size_t> writer = inputs.empty() ? std::nullopt : fused_writer_of(inputs.front());
      if (!writer || !path.insert(*writer).second) return;
      node = *writer;
    }
    for (const size_t node : path) take(kernel, node);
  }

  void take_followers(size_t kernel) {
    if (!has_open_end(kernel)) return;
    for (Positions waiting = covered_[kernel]; !waiting.empty();) {
      for (const std::string& tensor : model_.nodes[waiting.extract(waiting.begin()).value()].outputs) {
        if (kept_.contains(tensor) || !model_.readers.contains(tensor)) continue;
        for (const size_t reader : model_.readers.at(tensor)) {
          // What follows a quantised result belongs to the kernel that reads it.
          if (taken_.contains(reader) || model_.nodes[reader].op == "DequantizeLinear") continue;
          take(kernel, reader);
          waiting.insert(reader);
        }
      }
    }
  }

  /// Several kernels may each have taken in the same node.
  void take_predecessors(size_t kernel) {
    for (Positions waiting = covered_[kernel]; !waiting.empty();) {
      for (const std::string& tensor : model_.nodes[waiting.extract(waiting.begin()).value()].inputs) {
        const std::optional<size_t> writer = fused_writer_of(tensor);
        if (writer && covered_[kernel].insert(*writer).second) waiting.insert(*writer);
      }
    }
  }

  const NodeIndex& model_;
  const std::vector<const NamedNode*>& kernels_;
  std::set<std::string> kept_;  ///< The tensors of ONNX Runtime's graph.
  Positions taken_;
  std::vector<Positions> covered_;
};

/// The profiler makes up a name for a node that has none, but runs the nodes in the graph's order.
std::vector<const NamedNode*> nodes_of(const std::vector<Timeline::PeerKernel>& kernels,
                                       const std::vector<NamedNode>& optimized) {
  const NodeIndex index(optimized);
  std::multimap<std::string, const NamedNode*> unnamed;
  for (const NamedNode& node : optimized) {
    if (!node.outputs.empty() && node.name == node.outputs.front()) unnamed.emplace(node.op, &node);
  }
  std::erase_if(unnamed, [&](const auto& entry) {
    return std::ranges::count(kernels, entry.second->name, &Timeline::PeerKernel::name) > 0;
  });
  std::vector<const NamedNode*> found;
  for (const Timeline::PeerKernel& kernel : kernels) {
    if (index.named.contains(kernel.name)) {
      found.push_back(&optimized[index.named.at(kernel.name)]);
    } else if (unnamed.contains(kernel.op)) {
      found.push_back(unnamed.extract(unnamed.lower_bound(kernel.op)).mapped());
    } else {
      found.push_back(nullptr);
    }
  }
  return found;
}

/// For each of the model's nodes, the calls that compute it.
struct CallsOfNodes {
  CallsOfNodes(const NodeIndex& model, const std::vector<CallNodes>& calls)
      : as_main(model.nodes.size()), as_any(model.nodes.size()) {
    std::map<std::string, size_t> by_caption;
    for (const auto& [name, node] : model.named) by_caption.emplace(printable(name), node);
    for (size_t call = 0; call < calls.size(); ++call) {
      for (const std::string& name : calls[call].nodes) {
        if (!by_caption.contains(name)) continue;
        as_any[by_caption.at(name)].insert(call);
        if (name == calls[call].nodes.front()) as_main[by_caption.at(name)].insert(call);
      }
    }
    // An operator's one kernel names no node, and computes them all.
    if (calls.size() == 1 && calls.front().nodes.empty()) as_main.assign(as_main.size(), {0});
    // Runnel has folded some nodes, such as a reshape, into their readers.
    for (size_t left = model.nodes.size(); left > 0; --left) {
      Positions& own = as_any[left - 1];
      if (!own.empty()) continue;
      for (const std::string& tensor : model.nodes[left - 1].outputs) {
        if (!model.readers.contains(tensor)) continue;
        for (const size_t reader : model.readers.at(tensor)) own.merge(Positions(as_any[reader]));
      }
      folded.insert(left - 1);
    }
  }

  /// The calls that compute more of these nodes than any other does.
  Positions with_most_of(const Positions& nodes) const {
    std::map<size_t, int> counts;
    int most = 0;
    for (const size_t node : nodes) {
      for (const size_t call : as_any[node]) most = std::max(most, ++counts[call]);
    }
    Positions calls;
    for (const auto& [call, count] : counts) {
      if (count == most) calls.insert(call);
    }
    return calls;
  }

  std::vector<Positions> as_main, as_any;
  Positions folded;  ///< The nodes that no call names.
};

}  // namespace

void attribute_kernels(std::vector<Timeline::PeerKernel>& kernels, const std::vector<NamedNode>& model,
                       const std::vector<NamedNode>& optimized, const std::vector<CallNodes>& calls) {
  const NodeIndex index(model);
  const std::vector<const NamedNode*> kernel_nodes = nodes_of(kernels, optimized);
  const Coverage coverage(index, kernel_nodes);
  const CallsOfNodes calls_of(index, calls);

  // A call whose main node no kernel is seen to compute would get only a part of its time.
  Positions found_calls;
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    for (const size_t node : coverage.of(kernel)) found_calls.merge(Positions(calls_of.as_main[node]));
  }
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    Positions owners, helped;
    for (const size_t node : coverage.of(kernel)) {
      owners.merge(Positions(calls_of.as_main[node]));
      // Both sides read quantised values as they are, so that node is no work for either.
      const bool is_work = !calls_of.folded.contains(node) && model[node].op != "DequantizeLinear";
      if (is_work && calls_of.as_any[node].size() == 1) helped.merge(Positions(calls_of.as_any[node]));
    }
    const Positions nearest = calls_of.with_most_of(coverage.of(kernel));
    const auto is_of_found_task = [&](size_t call) {
      return found_calls.contains(call) && calls[call].task == calls[*nearest.begin()].task;
    };
    if (owners.empty() && std::ranges::all_of(nearest, is_of_found_task)) owners = nearest;
    kernels[kernel].calls.assign(owners.begin(), owners.end());
    std::ranges::set_difference(helped, owners, std::back_inserter(kernels[kernel].helped_calls));
  }
}

}  // namespace runnel
