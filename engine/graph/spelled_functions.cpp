// Exporters write a function such as GELU as primitive nodes, each in its own order and with its own
// constants. So the nodes are not matched against patterns: they are evaluated on sample inputs.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

#include "engine/graph/labels.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/reference.h"

namespace runnel {
namespace {

constexpr size_t kMaxSpelledNodes = 12;
/// Longer rows would take the reference too long.
constexpr double kMaxSpelledRow = 1 << 14;
/// It leaves room for a norm's epsilon, for 16-bit floats, and for the usual approximations of GELU.
constexpr double kSpellingTolerance = 0.025;
constexpr std::array kSpellingSamples{-2.5, -1.25, 0.75, 3.5};

/// One element of the input, and the moments of all that were read along with it.
struct RowSample {
  double x;
  double mean;
  double mean_square;
};

struct KnownFunction {
  const char* kind;
  bool is_norm;
  double (*of)(const RowSample&);
};

constexpr std::array<KnownFunction, 4> kKnownFunctions{{
    {"gelu", false, [](const RowSample& s) { return s.x * (1 + std::erf(s.x / std::numbers::sqrt2)) / 2; }},
    {"silu", false, [](const RowSample& s) { return s.x / (1 + std::exp(-s.x)); }},
    {"layer_norm", true,
     [](const RowSample& s) { return (s.x - s.mean) / std::sqrt(s.mean_square - s.mean * s.mean); }},
    {"rms_norm", true, [](const RowSample& s) { return s.x / std::sqrt(s.mean_square); }},
}};

/// Evaluates nodes that depend on one value alone. Its first element is `x`, and the others are made up.
class SpellingProbe {
 public:
  SpellingProbe(const Graph& graph, ValueId source, const std::vector<Node*>& members, double x)
      : graph_(graph), source_(source), x_(x) {
    for (const Node* member : members) {
      const auto read = [this, member](size_t argument, int64_t offset) {
        return element(member->inputs[argument], offset);
      };
      const Computation& sized = computations_[member->output] =
          at_sizes(member->computation, largest_of(graph.sizes));
      references_[member->output] = std::make_unique<Reference>(sized, read);
    }
  }

  Exact element(ValueId value, int64_t offset) {
    std::map<int64_t, Exact>& known = elements_[value];
    if (!known.contains(offset)) known[offset] = evaluated(value, offset);
    return known.at(offset);
  }

  /// Of the elements of the source that were read so far.
  RowSample row() {
    const std::map<int64_t, Exact>& read = elements_[source_];
    RowSample sample{x_, 0, 0};
    for (const auto& [offset, value] : read) {
      sample.mean += static_cast<double>(value) / static_cast<double>(read.size());
      sample.mean_square += static_cast<double>(value * value) / static_cast<double>(read.size());
    }
    return sample;
  }

 private:
  Exact evaluated(ValueId value, int64_t offset) {
    // The mean is far from 0, which tells the two norms apart.
    if (value == source_) return offset == 0 ? x_ : 1.5 + 2 * std::sin(static_cast<double>(offset));
    if (graph_.is_constant(value)) return graph_.constant_of(value)->doubles().front();
    return references_.at(value)->at(offset);
  }

  const Graph& graph_;
  ValueId source_;
  double x_;
  std::map<ValueId, Computation> computations_;
  std::map<ValueId, std::unique_ptr<Reference>> references_;
  std::map<ValueId, std::map<int64_t, Exact>> elements_;
};

class SpellingFinder {
 public:
  explicit SpellingFinder(Graph& graph) : graph_(graph) {
    for (Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) readers_[input].insert(&node);
    }
  }

  // Each of the functions reads its argument in two places.
  void run() {
    for (const auto& [source, readers] : readers_) {
      if (readers.size() > 1 && !graph_.is_constant(source) && is_floating(graph_.values[source].type))
        look_from(source);
    }
  }

 private:
  /// Whether the node is plain arithmetic on floats, or a plain reduction.
  bool is_primitive(const Node& node) const {
    const Stage& stage = node.computation.stages.front();
    const bool only_moves = stage.result.op() == ValueOp::Load;
    const bool is_cheap = !has_reuse(stage) && point_count(stage.reduce_axes) <= kMaxSpelledRow;
    return node.computation.stages.size() == 1 && is_floating(graph_.values[node.output].type) && is_cheap &&
           !stage.gathers() && !only_moves;
  }

  std::set<Node*> readers_of(ValueId value) const {
    return readers_.contains(value) ? readers_.at(value) : std::set<Node*>{};
  }

  /// The first primitive nodes that depend on `source` and on single numbers alone, in running order.
  std::vector<Node*> dependents_of(ValueId source) const {
    std::vector<Node*> members;
    std::set<ValueId> known{source};
    const auto is_known = [&](ValueId input) {
      return known.contains(input) || (graph_.is_constant(input) && graph_.constant_of(input)->size() == 1);
    };
    for (std::set<Node*> waiting = readers_of(source);
         !waiting.empty() && members.size() < kMaxSpelledNodes;) {
      Node* next = waiting.extract(waiting.begin()).value();
      if (captioned_.contains(next) || !is_primitive(*next) || !std::ranges::all_of(next->inputs, is_known))
        continue;
      members.push_back(next);
      known.insert(next->output);
      waiting.merge(readers_of(next->output));
    }
    return members;
  }

  /// `last` and those of the members that it depends on, in running order.
  static std::vector<Node*> leading_to(const Node* last, const std::vector<Node*>& members) {
    std::set<ValueId> needed{last->output};
    std::vector<Node*> path;
    for (size_t left = members.size(); left > 0; --left) {
      Node* member = members[left - 1];
      if (!needed.contains(member->output)) continue;
      path.insert(path.begin(), member);
      needed.insert(member->inputs.begin(), member->inputs.end());
    }
    return path;
  }

  const KnownFunction* function_of(ValueId source, const std::vector<Node*>& path) const {
    const auto reads_source = [&](const Node* node) { return std::ranges::count(node->inputs, source) > 0; };
    const ValueId result = path.back()->output;
    if (std::ranges::count_if(path, reads_source) < 2 ||
        element_count(graph_.values[result].shape) != element_count(graph_.values[source].shape))
      return nullptr;
    // A norm ends with a node that joins each element with its row's scale.
    const bool reduces = !std::ranges::all_of(path, is_elementwise, &Node::computation);
    if (reduces && path.back()->inputs.size() < 2) return nullptr;

    std::vector<const KnownFunction*> candidates;
    for (const KnownFunction& function : kKnownFunctions) {
      if (function.is_norm == reduces) candidates.push_back(&function);
    }
    for (const double x : kSpellingSamples) {
      SpellingProbe probe(graph_, source, path, x);
      const auto actual = static_cast<double>(probe.element(result, 0));
      const RowSample row = probe.row();
      std::erase_if(candidates, [&](const KnownFunction* function) {
        return !(std::abs(actual - function->of(row)) <=
                 kSpellingTolerance * std::max(std::abs(actual), 1.0));
      });
      if (candidates.empty()) return nullptr;
    }
    return candidates.front();
  }

  void look_from(ValueId source) {
    const std::vector<Node*> members = dependents_of(source);
    for (const Node* last : members) {
      const std::vector<Node*> path = leading_to(last, members);
      const KnownFunction* function = function_of(source, path);
      if (function == nullptr) continue;
      const Caption caption = caption_of(function->kind, last->computation);
      for (Node* node : path) give(caption, *node);
      if (function->is_norm) give_to_gain_and_bias(caption, last->output);
      return;
    }
  }

  void give(const Caption& caption, Node& node) {
    captioned_.insert(&node);
    node.caption.operators = caption.operators;
    node.caption.label = caption.label;
  }

  void give_to_gain_and_bias(const Caption& caption, ValueId normalized) {
    for (const ValueOp step : {ValueOp::Mul, ValueOp::Add}) {
      const std::set<Node*> readers = readers_of(normalized);
      if (readers.size() != 1) return;
      Node& reader = **readers.begin();
      const auto is_given = [&](ValueId input) { return input == normalized || graph_.is_constant(input); };
      if (!is_elementwise(reader.computation) || reader.computation.stages.front().result.op() != step ||
          !std::ranges::all_of(reader.inputs, is_given))
        continue;
      give(caption, reader);
      normalized = reader.output;
    }
  }

  Graph& graph_;
  std::map<ValueId, std::set<Node*>> readers_;  ///< Their addresses are in running order.
  std::set<const Node*> captioned_;  ///< A LayerNorm's second half is not named again as an RMSNorm.
};

}  // namespace

void caption_spelled_functions(Graph& graph) { SpellingFinder(graph).run(); }

}  // namespace runnel
