#include "sessions/analysis/operator_preview.h"

#include "engine/import/text/expression_file.h"
#include "engine/io/workload.h"
#include "engine/support/files.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

std::vector<OperatorPreview::Operand> operands_of_graph(const Graph& graph) {
  std::vector<OperatorPreview::Operand> operands;
  const auto add = [&](const GraphValue& value, const char* role) {
    operands.push_back({value.name, role, std::string(facts_of(value.type).name), shape_text(value.shape)});
  };
  for (const ValueId input : graph.inputs) add(graph.values[input], "input");
  for (const GraphValue& value : graph.values) {
    if (value.is_seeded) add(value, "const");
  }
  for (const ValueId output : graph.outputs) add(graph.values[output], "output");
  return operands;
}

}  // namespace

OperatorPreview preview_operator(const std::string& source) {
  constexpr int64_t kStandInSize = 64;
  const MemoryFile file(source);
  OperatorPreview preview;
  try {
    for (const std::string& name : open_dimensions({file.path()})) preview.stand_ins[name] = kStandInSize;
    // Loading a workload would put the file's name before the message, and lose the place.
    GivenInputs none;
    const Graph graph = parse_expressions(source, preview.stand_ins, none);
    preview.tasks = load_workload({file.path(), preview.stand_ins}, probe_host_cpu()).tasks;
    preview.operands = operands_of_graph(graph);
  } catch (const text::TextError& error) {
    preview.fault = error.reason;
    preview.fault_at = error.at;
  } catch (const InputError& error) {
    preview.fault = error.what();
  }
  return preview;
}

}  // namespace runnel
