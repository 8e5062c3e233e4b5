#pragma once

#include <set>
#include "engine/import/text/syntax.h"
#include "engine/tensor/computation.h"
#include "engine/tensor/data_type.h"

namespace runnel::text {

/// What the names of a file stand for, and the stages of its definitions so far.
struct Meaning {
  struct Entry {
    Shape shape;
    DataType type = DataType::Float32;
  };
  /// An integer input whose elements index a dimension of `size`.
  struct Lookup {
    std::string indices;
    Size size;
  };

  std::map<std::string, Size> sizes;
  std::map<std::string, Entry> tensors;
  std::set<std::string> inputs;
  std::vector<Stage> stages;
  std::vector<Lookup> lookups;
  std::map<std::string, std::string> axis_names;  ///< From the file's, to ones of letters alone.

  void require_new(Position at, const std::string& name) const;
  void add_tensor(Position at, const std::string& name, Entry entry);
  /// A whole number that needs no index. If it is fixed, it must reach `least`.
  Size size_of(const Expression& expression, int64_t least = 1) const;
};

/// Adds the definition's stage, after one for each reduction that cannot be part of that.
void add_definition(const Definition& definition, Meaning& meaning);

}  // namespace runnel::text
