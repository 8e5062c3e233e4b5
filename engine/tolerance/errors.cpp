#include "engine/tolerance/errors.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/tensor/difference.h"

namespace runnel {
namespace {

/// The values that the exact model has written before `position`, and reads from there on.
std::set<ValueId> values_alive_at(const Graph& graph, size_t position) {
  std::set<ValueId> written, alive;
  for (size_t n = 0; const Node& node : graph.nodes) {
    if (n++ >= position) {
      std::ranges::copy_if(node.inputs, std::inserter(alive, alive.end()),
                           [&](ValueId input) { return written.contains(input); });
    } else if (!node.spare_for) {
      written.insert(node.output);
    }
  }
  return alive;
}

}  // namespace

void ErrorMeter::load(size_t sample) {
  CompiledModel& model = alternatives_.model();
  try {
    model.set_inputs(samples_.all[sample].inputs);
    model.run();
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("the model cannot run the sample '{}': {}", samples_.all[sample].file, error.what()));
  }
  exact_[sample].clear();
  for (const ValueId output : alternatives_.graph().outputs) exact_[sample].push_back(model.read(output));
}

void ErrorMeter::set_inputs(size_t sample) {
  if (!exact_.contains(sample)) return load(sample);
  alternatives_.model().set_inputs(samples_.all[sample].inputs);
  alternatives_.model().take_inputs();
}

void ErrorMeter::run(const Alternatives::Mix& mix, size_t from, size_t end) {
  for (const size_t node : alternatives_.nodes_of(mix)) {
    if (node >= from && node < end) alternatives_.model().run_node(node);
  }
}

ErrorMeter::Errors ErrorMeter::errors_against(size_t sample) {
  Errors errors;
  for (const ValueId output : alternatives_.graph().outputs)
    errors.push_back(error_against(alternatives_.model().read(output), exact_.at(sample)[errors.size()]));
  return errors;
}

ErrorMeter::Errors ErrorMeter::errors_of(const Alternatives::Mix& mix, size_t sample) {
  set_inputs(sample);
  run(mix, 0);
  return errors_against(sample);
}

std::vector<std::vector<double>> ErrorMeter::local_errors(size_t sample) {
  set_inputs(sample);
  CompiledModel& model = alternatives_.model();
  const std::vector<Node>& nodes = alternatives_.graph().nodes;
  std::set<ValueId> results;
  for (const Alternatives::Layer& layer : alternatives_.layers()) {
    for (const size_t node : layer.variants.front().nodes) results.insert(nodes[node].output);
  }
  std::vector<double> by_node(nodes.size());
  std::map<size_t, HostTensor> waiting;  // A product's spares come right before it.
  for (size_t n = 0; n < nodes.size(); ++n) {
    model.run_node(n);
    if (!results.contains(nodes[n].output)) continue;
    HostTensor result = model.read(nodes[n].output);
    if (nodes[n].spare_for) {
      waiting.emplace(n, std::move(result));
      continue;
    }
    for (const auto& [spare, rounded] : std::exchange(waiting, {}))
      by_node[spare] = error_against(rounded, result);
  }
  std::vector<std::vector<double>> errors;
  for (const Alternatives::Layer& layer : alternatives_.layers()) {
    errors.emplace_back();
    for (const Alternatives::Variant& variant : layer.variants) {
      double& error = errors.back().emplace_back();
      for (const size_t node : variant.nodes) error = std::hypot(error, by_node[node]);
    }
  }
  return errors;
}

std::vector<ErrorMeter::Errors> ErrorMeter::errors_of_each(const Alternatives::Mix& probes, size_t sample) {
  set_inputs(sample);
  CompiledModel& model = alternatives_.model();
  const Alternatives::Mix exact(probes.size());
  std::vector<Errors> errors(probes.size(), Errors(alternatives_.graph().outputs.size()));
  for (size_t layer = 0, done = 0; layer < probes.size(); ++layer) {
    if (probes[layer] == 0) continue;
    const size_t start = alternatives_.layers()[layer].start;
    run(exact, std::exchange(done, start), start);
    std::map<ValueId, HostTensor> saved;
    for (const ValueId value : values_alive_at(alternatives_.graph(), start))
      saved.emplace(value, model.read(value));
    Alternatives::Mix mix = exact;
    mix[layer] = probes[layer];
    run(mix, start);
    errors[layer] = errors_against(sample);
    for (const auto& [value, tensor] : saved) model.write(value, tensor);
  }
  return errors;
}

}  // namespace runnel
