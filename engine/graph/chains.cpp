// Joins whole kernels into one task of several stages. Its sketches then decide which stages run inside the
// tiles of which.
#include <algorithm>

#include "engine/graph/partition.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/chain.h"

namespace runnel {
namespace {

/// Each product brings ten knobs, and doubles the ways to cut the chain.
constexpr size_t kMaxChainedProducts = 3;
/// One thread or one block takes a whole row, so long rows leave a device idle.
constexpr double kMaxRowSteps = 1 << 15;
/// A smaller tensor passes from one kernel to the next in the cores' own caches anyway.
constexpr int64_t kMinSavedBytes = 1 << 19;
/// With more arithmetic for each byte that is not stored, the saving is lost in the noise.
constexpr double kMaxFlopsForSavedByte = 100;

bool has_short_rows(const Computation& chain) {
  const std::vector<Axis> rows = shared_rows(chain);
  return !rows.empty() && std::ranges::all_of(chain.stages, [&](const Stage& stage) {
    return !has_reuse(stage) && point_count(stage.all_axes()) <= kMaxRowSteps * point_count(rows);
  });
}

bool has_weights(const Computation& computation, const Stage& stage) {
  return is_product(stage) && std::ranges::any_of(loads_of(stage.term), [&](const Access& read) {
           return computation.tensor(read.tensor).role == Role::Constant;
         });
}

/// A work item's part of a padded tensor must have a length that is known.
bool pads_fixed_shapes_only(const Computation& chain) {
  return std::ranges::none_of(chain.stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.loads(), [&](const Access& read) {
      const Tensor& tensor = chain.tensor(read.tensor);
      return read.checked != 0 && tensor.role == Role::Temporary && varies(tensor.shape);
    });
  });
}

class Chainer {
 public:
  Chainer(Graph& graph, bool has_small_scratch)
      : graph_(graph), has_small_scratch_(has_small_scratch), is_joined_(graph.nodes.size()) {
    for (size_t n = 0; n < graph.nodes.size(); ++n) {
      for (const ValueId input : graph.nodes[n].inputs) readers_[input].insert(n);
    }
    for (const ValueId result : graph.results()) readers_[result].insert(graph.nodes.size());
  }

  void run() {
    for (size_t head = 0; head < graph_.nodes.size(); ++head) {
      if (!is_joined_[head] && std::ranges::any_of(stages_of(head), &Stage::reduces)) join_from(head);
    }
  }

 private:
  const std::vector<Stage>& stages_of(size_t node) const { return graph_.nodes[node].computation.stages; }

  /// A kernel has one output. So a chain takes in all that depends on its head, up to a node that leaves
  /// nothing but its own output to later ones. The longest such chain that is worth joining wins.
  void join_from(size_t head) {
    std::vector<size_t> members, best;
    std::optional<Node> joined;
    size_t stages = 0, products = 0;
    for (std::set<size_t> waiting{head}; !waiting.empty();) {
      const size_t next = waiting.extract(waiting.begin()).value();
      if (next == graph_.nodes.size() || is_joined_[next]) break;
      stages += stages_of(next).size();
      products += static_cast<size_t>(std::ranges::count_if(stages_of(next), has_reuse));
      if (stages > kMaxChainedStages || products > kMaxChainedProducts) break;
      members.push_back(next);
      if (std::optional<Node> node = waiting.empty() && next != head ? node_for(members) : std::nullopt) {
        joined = std::move(node);
        best = members;
      }
      const std::set<size_t>& readers = readers_[graph_.nodes[next].output];
      waiting.insert(readers.begin(), readers.end());
    }
    for (const size_t member : best) is_joined_[member] = true;
    if (joined) graph_.nodes[best.back()] = std::move(*joined);
  }

  /// Products of two inputs, as attention has, join at any size. Products with weights join with each other.
  bool gains_by_joining(const std::vector<size_t>& members, const Computation& chain) const {
    const auto weighted =
        std::ranges::count_if(chain.stages, [&](const Stage& stage) { return has_weights(chain, stage); });
    if (!is_chain_of_products(chain) || !pads_fixed_shapes_only(chain)) return false;
    if (weighted > 0 ? weighted != std::ranges::count_if(chain.stages, is_product)
                     : !is_product(chain.stages.front()))
      return false;
    if (has_small_scratch_ && (weighted == 0 || !feeds_a_product(chain))) return false;
    double saved = 0;
    for (const size_t member : members) {
      if (member == members.back()) break;
      const int64_t bytes = graph_.bytes_of(graph_.nodes[member].output).largest();
      if (weighted > 0 && bytes < kMinSavedBytes) return false;
      saved += static_cast<double>(bytes);
    }
    return weighted == 0 || flop_count(chain) <= kMaxFlopsForSavedByte * saved;
  }

  std::optional<Node> node_for(const std::vector<size_t>& members) const {
    Node joined = graph_.nodes[members.front()];
    joined.inputs.clear();
    joined.output = graph_.nodes[members.back()].output;
    std::vector<Link> links;
    std::map<ValueId, size_t> writers;
    for (const size_t member : members) {
      const Node& node = graph_.nodes[member];
      const std::string kind = node.label.substr(0, node.label.find('_'));
      const std::string& own_name = node.computation.output().name;
      Link link{node.computation, own_name == "y" && member != members.back() ? kind : own_name, {}};
      for (const ValueId input : node.inputs) {
        link.sources.push_back(writers.contains(input) ? std::optional(writers.at(input)) : std::nullopt);
        if (!link.sources.back()) joined.inputs.push_back(input);
      }
      if (member != members.front()) {
        if (!joined.label.ends_with(kind)) joined.label += "_" + kind;
        joined.caption = fused_caption(joined.caption, node.caption, false);
      }
      writers[node.output] = links.size();
      links.push_back(std::move(link));
    }
    std::optional<Computation> chain = chain_of(links);
    if (!chain || (!has_short_rows(*chain) && !gains_by_joining(members, *chain))) return {};
    joined.computation = std::move(*chain);
    merge_equal_inputs(joined);
    if (is_product(joined.computation.stages.front())) spell_out_triangles(graph_, joined);
    return joined;
  }

  Graph& graph_;
  bool has_small_scratch_;  ///< A GPU's block holds only a panel of the earlier stage.
  std::vector<bool> is_joined_;
  std::map<ValueId, std::set<size_t>> readers_;  ///< The number after the last node's stands for the caller.
};

}  // namespace

void join_chains(Graph& graph, const Target& target) {
  Chainer(graph, target.has_own_memory()).run();
  remove_dead_nodes(graph);
}

}  // namespace runnel
