#pragma once

#include <deque>
#include <memory>
#include <string>

#include "engine/runtime/c/plan_instance.h"
#include "engine/runtime/plan_tables.h"

namespace runnel {

/// A compiled model without its weights, as plain data. It travels from `runnel` to Python, which therefore
/// loads no compiler. Both ends are of one build, so it is no stored format.
struct ModelImage {
  struct Code {
    std::string binary;
    size_t scratch_bytes = 0;
    std::vector<device_launch> launches{};
  };

  bool is_for_gpu = false;
  model_options options{};
  PlanTables plan{};
  std::vector<model_tensor> descriptions{};  ///< Without their shapes, which the plan has.
  std::vector<Code> codes{};
  std::vector<const char*> extensions{};  ///< Of a CPU, which the codes may use.

  std::string to_bytes() const;
};

/// An instance of an image, with what the runtime's tables point to.
class ModelInstance {
 public:
  /// The constants of the plan follow each other in `weights`, a descriptor. With 0 `threads`, it takes as
  /// many as the kernels are tuned for. Throws `SystemError`.
  ModelInstance(std::string_view image, int threads, int weights);

  const ModelImage& image() const { return image_; }
  const plan_program& program() const { return program_; }
  model_instance* get() const { return instance_.get(); }

 private:
  std::deque<std::string> texts_;
  ModelImage image_;
  plan_tables tables_{};
  std::vector<const int*> shape_terms_;
  std::vector<std::shared_ptr<void>> loaded_;
  std::vector<device_code> codes_;
  plan_program program_{};
  std::unique_ptr<model_instance, void (*)(model_instance*)> instance_{nullptr, plan_destroy};
};

}  // namespace runnel
