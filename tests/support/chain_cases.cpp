#include "tests/support/chain_cases.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "engine/io/workload.h"
#include "engine/support/files.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/chain.h"

namespace runnel::testing {

std::string attention(const std::string& score, const std::string& queries, const std::string& keys,
                      int width, const AttentionOperands& operands) {
  return fmt::format(R"(size L = {0}, K = {1}
input {x} q[L, 2, {2}], {w} k[K, 2, {2}], {w} v[K, 2, {3}], bias[L, K]
dot[h, i, j] = sum(d; q[i, h, d] * k[j, h, d])
score[h, i, j] = {4}
peak[h, i] = max(j; score[h, i, j])
power[h, i, j] = exp(score[h, i, j] - peak[h, i])
total[h, i] = sum(j; power[h, i, j])
share[h, i, j] = {x}(power[h, i, j] / total[h, i])
y[i, h, d] = sum(j; share[h, i, j] * v[j, h, d]))",
                     queries, keys, width, operands.value_width, score, fmt::arg("x", operands.x_type),
                     fmt::arg("w", operands.w_type));
}

std::string gated_products(const char* rows, int depth, int width) {
  return fmt::format(R"(size M = {0}
input x[M, {1}]
const gate_weights[{1}, {2}], weights[{1}, {2}]
gate[m, n] = relu(sum(k; x[m, k] * gate_weights[k, n]))
y[m, n] = sum(k; x[m, k] * weights[k, n]) * gate[m, n])",
                     rows, depth, width);
}

Graph graph_of_text(const std::string& text) {
  const auto file = std::filesystem::temp_directory_path() / fmt::format("runnel-chain-{}.rnl", getpid());
  write_file(file, text);
  GivenInputs given;
  Graph graph = load_graph({file}, given);
  std::filesystem::remove(file);
  return graph;
}

Partition partition_of_text(const std::string& text, const Target& target, Precision precision) {
  Graph graph = graph_of_text(text);
  graph.precision = precision;
  return partition(std::move(graph), target);
}

Computation as_chain(const Graph& graph) {
  std::vector<Link> links;
  for (const Node& node : graph.nodes) {
    Link& link = links.emplace_back(Link{node.computation, node.computation.output().name, {}});
    for (const ValueId input : node.inputs) {
      const auto writer = std::ranges::find(graph.nodes, input, &Node::output);
      std::optional<size_t>& source = link.sources.emplace_back();
      if (writer != graph.nodes.end()) source = writer - graph.nodes.begin();
    }
  }
  return canonicalize(chain_of(links).value());
}

Computation chain_of_text(const std::string& text) {
  Graph graph = graph_of_text(text);
  fuse(graph);
  return as_chain(graph);
}

std::map<std::string, Computation> awkward_chains() {
  const std::string depthwise =
      "mixed[h < 9, w < 6, k] = sum(r, s; (wide[h + r - 1, 2 * w + s - 1, k] else 0) * taps[r, s, k])\n";
  const std::string projection = "y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c])";
  const std::string widening =
      "wide[h < 9, w < 11, k] = relu(sum(r, s, c; (x[h + r - 1, w + s - 1, c] else 0) * up[r, s, c, k]))\n";
  const std::map<std::string, std::string> texts{
      {"attention", attention("dot[h, i, j] * 0.5 + bias[i, j]", "37", "L", 24)},
      {"causal_attention", attention(kCausal, "53", "L", 24)},
      {"causal_attention_range", attention(kCausal, "1..40", "L", 24)},
      {"norm", R"(input x[19, 70]
const gain[70]
centre[i] = mean(j; x[i, j])
spread[i] = mean(j; (x[i, j] - centre[i])^2)
y[i, j] = (x[i, j] - centre[i]) * rsqrt(spread[i] + 0.5) * gain[j])"},
      {"depthwise_projection",
       "input wide[9, 11, 36]\nconst taps[3, 3, 36], down[36, 13]\n" + depthwise + projection},
      {"bottleneck", "input x[9, 11, 5]\nconst up[3, 3, 5, 35], taps[3, 3, 35], down[35, 13]\n" + widening +
                         depthwise + projection}};
  std::map<std::string, Computation> chains;
  for (const auto& [name, text] : texts) chains.emplace(name, chain_of_text(text));
  return chains;
}

}  // namespace runnel::testing
