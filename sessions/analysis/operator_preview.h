#pragma once

#include "engine/graph/dimensions.h"
#include "engine/graph/partition.h"
#include "engine/import/text/syntax.h"

namespace runnel {

/// What a text in the expression language comes to, on this machine's CPU.
struct OperatorPreview {
  struct Operand {
    std::string name;
    std::string role;  ///< "input", "const" or "output".
    std::string type;
    std::string shape;
  };

  std::string fault{};  ///< Empty if the text is right. Otherwise there are no operands and no tasks.
  std::optional<text::Position> fault_at{};
  DimensionBindings stand_ins{};  ///< For the sizes to which the text gives no value.
  std::vector<Operand> operands{};
  std::vector<Task> tasks{};
};

OperatorPreview preview_operator(const std::string& source);

}  // namespace runnel
