#pragma once

#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

namespace runnel::testing {

/// Saves, loads and runs graphs that are given as `onnx_text`.
class OnnxFixture {
 public:
  Workload model_of(const std::string& graph, int opset = 23) const {
    onnx_text::save(path_in(folder, "model.onnx"), graph, opset);
    return {path_in(folder, "model.onnx")};
  }
  Partition partition_of(const std::string& graph) const {
    return load_workload(model_of(graph), example_cpu());
  }
  HostTensor output_of(const std::string& graph, const std::vector<HostTensor>& inputs,
                       int opset = 23) const {
    return run_untuned(model_of(graph, opset), inputs_of(inputs)).front();
  }
  QString refusal_of_graph(const std::string& graph, const std::vector<HostTensor>& inputs = {},
                           int opset = 23) const {
    return refusal_of([&] { output_of(graph, inputs, opset); });
  }

  QTemporaryDir folder;
};

}  // namespace runnel::testing
