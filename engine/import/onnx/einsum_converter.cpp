#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

/// An operand with a label for each dimension. Those of an ellipsis are digits, counted from its end.
struct Labelled {
  Edge edge;
  std::string labels;
};

std::string ellipsis_labels(size_t count) {
  constexpr std::string_view kDigits = "9876543210";
  if (count > kDigits.size()) throw InputError("an ellipsis stands for too many dimensions");
  return std::string(kDigits.substr(kDigits.size() - count));
}

/// `term` with its ellipsis, if it has one, standing for `count` dimensions.
std::string spelled_out(std::string term, size_t count) {
  const size_t at = term.find("...");
  if (at != std::string::npos) term.erase(at, 3);
  if (!std::ranges::all_of(term, [](unsigned char letter) { return std::isalpha(letter) != 0; })) {
    throw InputError(fmt::format("the equation's term '{}' has something other than letters", term));
  }
  return at == std::string::npos ? term : term.insert(at, ellipsis_labels(count));
}

/// The product of one or two operands, summed over the labels that `kept` lacks.
Edge contract(const std::vector<Labelled>& operands, const std::string& kept) {
  std::map<char, int64_t> sizes;
  std::vector<operators::Operand> tensors;
  Edges edges;
  for (const auto& [edge, labels] : operands) {
    for (size_t d = 0; d < labels.size(); ++d) {
      int64_t& size = sizes.try_emplace(labels[d], 1).first->second;
      size = broadcast_shapes({size}, {edge.size(d)}).front();
    }
    tensors.push_back({tensors.empty() ? "x" : "w", edge.shape()});
    edges.push_back(edge);
  }
  Shape shape;
  for (const char label : kept) shape.push_back(sizes.at(label));
  std::vector<Axis> summed;
  std::map<char, Formula> positions;
  for (const auto& [label, size] : sizes) {
    if (kept.find(label) != std::string::npos) continue;
    summed.push_back({fmt::format("r{}", static_cast<char>('a' + summed.size())), size});
    positions[label] = summed.back().symbol();
  }
  if (summed.size() > 26) throw InputError("it sums over too many labels at once");
  const auto term = [&](const Indices& at) {
    for (size_t d = 0; d < at.size(); ++d) positions[kept[d]] = at[d];
    Values factors;
    for (const auto& [edge, labels] : operands) {
      Indices from;
      for (size_t d = 0; d < labels.size(); ++d) {
        from.push_back(edge.size(d) == 1 ? 0 : positions.at(labels[d]));
      }
      factors.push_back(load(tensors[factors.size()].name, from));
    }
    return factors.size() == 1 ? factors[0] : factors[0] * factors[1];
  };
  return add_node("einsum", operators::tabulate(shape, tensors, term, summed), edges);
}

/// From left to right, summing each label as soon as nothing later needs it.
Edge contract_all(std::vector<Labelled> operands, const std::string& output) {
  while (operands.size() > 2) {
    std::string later = output;
    for (const Labelled& operand : std::span(operands).subspan(2)) later += operand.labels;
    std::string kept;
    for (const char label : operands[0].labels + operands[1].labels) {
      if (later.find(label) != std::string::npos && kept.find(label) == std::string::npos) kept += label;
    }
    operands[1] = {contract({operands[0], operands[1]}, kept), kept};
    operands.erase(operands.begin());
  }
  return contract(operands, output);
}

}  // namespace

Edges convert_einsum(NodeReader& node) {
  std::string equation = node.text("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const Edges inputs = node.inputs();
  std::istringstream terms(equation.substr(0, arrow) + ",");
  std::vector<std::string> labels;
  std::map<char, int> counts;
  size_t ellipsis = 0;
  for (std::string term; std::getline(terms, term, ',');) {
    const size_t letters = spelled_out(term, 0).size();
    const size_t rank = labels.size() < inputs.size() ? inputs[labels.size()].rank() : 0;
    labels.push_back(spelled_out(term, rank - std::min(letters, rank)));
    if (labels.back().size() != rank) {
      throw InputError(fmt::format("the term '{}' does not fit an operand of rank {}", term, rank));
    }
    ellipsis = std::max(ellipsis, rank - letters);
    for (const char label : labels.back()) ++counts[label];
  }
  if (labels.size() != inputs.size()) throw InputError("the equation needs one term for each input");
  std::string output = "...";
  for (const auto& [label, count] : counts) {
    if (count == 1 && std::isalpha(label) != 0) output += label;
  }
  output = spelled_out(arrow == std::string::npos ? output : equation.substr(arrow + 2), ellipsis);
  for (const char label : output) {
    if (!counts.contains(label) || std::ranges::count(output, label) > 1) {
      throw InputError(fmt::format("the output's label '{}' is in no input, or comes twice", label));
    }
  }
  std::vector<Labelled> operands;
  for (const Edge& edge : inputs) operands.push_back({edge, labels[operands.size()]});
  return {contract_all(operands, output)};
}

}  // namespace runnel::onnx_import
