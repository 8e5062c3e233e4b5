// Joins whole kernels into one task of several stages, where the cost model expects a gain. The task's
// sketches, and so the trials, then decide which stages run inside the tiles of which.
#include <algorithm>

#include "engine/graph/offers.h"
#include "engine/graph/partition.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/chain.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// Each product brings ten knobs, and doubles the ways to cut the chain.
constexpr size_t kMaxChainedProducts = 3;

/// No trial could check such a chain. A value near a tie may round either way, and nearly every result would
/// depend on one.
bool rounds_on_the_way(const Computation& chain) {
  return std::any_of(chain.stages.begin(), chain.stages.end() - 1,
                     [&](const Stage& stage) { return rounds_to_whole(chain, stage); });
}

bool can_share_tiles(const Computation& chain) {
  const bool works_row_by_row = !shared_rows(chain).empty() && std::ranges::none_of(chain.stages, has_reuse);
  return works_row_by_row || is_chain_of_products(chain);
}

/// Finds the runs of kernels that could be one task.
class ChainFinder {
 public:
  explicit ChainFinder(const Graph& graph) : graph_(graph) {
    for (size_t n = 0; n < graph.nodes.size(); ++n) {
      for (const ValueId input : graph.nodes[n].inputs) readers_[input].insert(n);
    }
    for (const ValueId result : graph.results()) readers_[result].insert(graph.nodes.size());
  }

  /// In the order of their last members.
  std::vector<Offer> offers() {
    std::vector<Offer> found;
    for (size_t head = 0; head < graph_.nodes.size(); ++head) {
      if (std::ranges::any_of(stages_of(head), &Stage::reduces)) add_offers_from(head, found);
    }
    std::ranges::stable_sort(found, {}, [](const Offer& offer) { return offer.members.back(); });
    return found;
  }

 private:
  const std::vector<Stage>& stages_of(size_t node) const { return graph_.nodes[node].computation.stages; }

  /// A kernel has one output. So a chain takes in all that depends on its head, up to a node that leaves
  /// nothing but its own output to later ones.
  void add_offers_from(size_t head, std::vector<Offer>& found) {
    std::vector<size_t> members;
    size_t stages = 0, products = 0;
    for (std::set<size_t> waiting{head}; !waiting.empty();) {
      const size_t next = waiting.extract(waiting.begin()).value();
      if (next == graph_.nodes.size()) break;
      stages += stages_of(next).size();
      products += static_cast<size_t>(std::ranges::count_if(stages_of(next), has_reuse));
      if (stages > kMaxChainedStages || products > kMaxChainedProducts) break;
      members.push_back(next);
      if (std::optional<Node> node = waiting.empty() && next != head ? node_for(members) : std::nullopt)
        found.push_back({members, std::move(*node)});
      const std::set<size_t>& readers = readers_[graph_.nodes[next].output];
      waiting.insert(readers.begin(), readers.end());
    }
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
      if (joined.rounding == nullptr) joined.rounding = node.rounding;
      if (member != members.front()) {
        if (!joined.label.ends_with(kind)) joined.label += "_" + kind;
        joined.caption = fused_caption(joined.caption, node.caption, false);
      }
      writers[node.output] = links.size();
      links.push_back(std::move(link));
    }
    std::optional<Computation> chain = chain_of(links);
    if (!chain || !can_share_tiles(*chain) || rounds_on_the_way(*chain)) return {};
    joined.computation = std::move(*chain);
    merge_equal_inputs(joined);
    return joined;
  }

  const Graph& graph_;
  std::map<ValueId, std::set<size_t>> readers_;  ///< The number after the last node's stands for the caller.
};

/// Puts the best cover into the graph, and leaves the offers that it does not touch.
void take_best(Graph& graph, std::vector<Offer>& offers, const std::vector<double>& gains) {
  std::set<size_t> joined;
  for (const size_t chosen : best_cover(offers, gains)) {
    const std::vector<size_t>& members = offers[chosen].members;
    joined.insert(members.begin(), members.end());
    Node& node = graph.nodes[members.back()] = std::move(offers[chosen].node);
    if (is_product(node.computation.stages.front())) spell_out_triangles(graph, node);
  }
  std::erase_if(offers, [&](const Offer& offer) {
    return std::ranges::any_of(offer.members, [&](size_t member) { return joined.contains(member); });
  });
}

/// Attention joins for the sake of memory, and since only a chain can skip what a mask hides. Returns the
/// offers that are left.
std::vector<Offer> take_attention(Graph& graph, const Target& target) {
  std::vector<Offer> offers = ChainFinder(graph).offers();
  std::vector<double> attention_sizes(offers.size());
  std::ranges::transform(offers, attention_sizes.begin(), [&](const Offer& offer) {
    const Computation& chain = offer.node.computation;
    return is_attention(chain) && can_run_as_one(chain, target) ? static_cast<double>(offer.members.size())
                                                                : 0;
  });
  take_best(graph, offers, attention_sizes);
  return offers;
}

}  // namespace

void join_attention(Graph& graph, const Target& target) {
  take_attention(graph, target);
  remove_dead_nodes(graph);
}

void join_chains(Graph& graph, const Target& target) {
  std::vector<Offer> offers = take_attention(graph, target);
  take_best(graph, offers, predicted_gains(graph, target, offers));
  remove_dead_nodes(graph);
}

}  // namespace runnel
