#pragma once

#include "engine/features/site.h"

namespace runnel {

/// What one access touches while the loops from some depth inward run through a whole tile.
class Footprint {
 public:
  /// `site` and `buffer` must outlive the object.
  Footprint(const Site& site, const Access& access, const Buffer& buffer);

  /// Distinct elements. Exact where each index has one axis, or a window without gaps; else an upper bound.
  Formula elements(size_t depth) const;
  const Buffer& buffer() const { return *buffer_; }
  int64_t element_bytes() const { return size_of(buffer_->type); }
  /// Bytes moved for them when memory comes in lines of `line_bytes`.
  Formula line_bytes(size_t depth, int line_bytes) const;
  /// The length of each unbroken stretch of them.
  Formula run_elements(size_t depth) const;

  /// The distinct positions along each dimension of the buffer.
  std::vector<Formula> sides(size_t depth) const;

  bool depends_on(size_t loop) const;
  /// Elements between the positions in two successive iterations of a loop; the buffer's size if irregular.
  Formula stride(size_t loop) const;
  /// The same between the loop's first two iterations, so that a fused axis has the stride of its last part.
  Formula first_stride(size_t loop) const;
  /// Whether the loop's first iterations read adjacent elements, but out of their order.
  bool shuffles(size_t loop) const;

 private:
  struct Dimension {
    Formula index;
    Formula size;
    bool linear = true;
    std::map<size_t, Formula> steps;  ///< For each loop that moves the index: by how much, without sign.
  };
  /// The positions of one axis that the given loops reach.
  Formula positions(const std::vector<size_t>& loops) const;
  std::map<std::string, std::vector<size_t>> moving_axes(const Dimension& dimension, size_t depth) const;
  Formula distinct(const Dimension& dimension, size_t depth) const;

  const Site* site_;
  const Buffer* buffer_;
  std::vector<Dimension> dimensions_;
};

}  // namespace runnel
