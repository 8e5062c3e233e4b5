#include "engine/backend/cpu/llvm/strided_stores.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace runnel::llvm_codegen {
namespace {

/// Shuffles that stay within 128 bits are cheap on every instruction set.
constexpr int kQuad = 4;

int lanes_of(const llvm::Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

}  // namespace

void StridedStores::add(llvm::Value* base, const Index& offset, llvm::Value* vector, int count) {
  auto group = std::ranges::find_if(groups_, [&](const Group& known) {
    return known.base == base && known.count == count && known.offset.terms == offset.terms &&
           known.offset.lane_step == offset.lane_step;
  });
  if (group == groups_.end()) group = groups_.insert(group, {base, offset, count, {}});
  group->vectors[offset.constant] = vector;
}

void StridedStores::flush() {
  for (Group& group : groups_) {
    while (!group.vectors.empty()) {
      group.offset.constant = group.vectors.begin()->first;
      unsigned adjacent = 1;
      while (adjacent < kQuad && group.vectors.contains(group.offset.constant + adjacent)) ++adjacent;
      std::vector<llvm::Value*> run(std::bit_floor(adjacent));
      for (llvm::Value*& vector : run) vector = group.vectors.extract(group.vectors.begin()).mapped();
      store_run(group.base, group.offset, group.count, run);
    }
  }
  groups_.clear();
}

/// In each quad: pieces of `a` and `b` in turn, from the quad's lower or upper half.
llvm::Value* StridedStores::interleave(llvm::Value* a, llvm::Value* b, int piece, bool upper) {
  const int lanes = lanes_of(a);
  std::vector<int> sources;
  for (int lane = 0; lane < lanes; ++lane) {
    const int in_quad = lane % kQuad;
    const int from = lane - in_quad + (upper ? 2 : 0) + (piece == 1 ? in_quad / 2 : in_quad % 2);
    sources.push_back(in_quad / piece % 2 == 0 ? from : from + lanes);
  }
  return builder_.CreateShuffleVector(a, b, sources);
}

void StridedStores::store_run(llvm::Value* base, Index offset, int count, std::vector<llvm::Value*> v) {
  const auto run = static_cast<int>(v.size());
  const auto store = [&](llvm::Value* piece) {
    builder_.CreateAlignedStore(piece, indices_.address(piece->getType()->getScalarType(), base, offset),
                                llvm::Align(piece->getType()->getScalarSizeInBits() / 8));
  };
  // Runs that follow each other without a gap are one long vector.
  if (offset.lane_step == run) {
    llvm::SmallVector<int> in_turn = llvm::createInterleaveMask(lanes_of(v.front()), run);
    in_turn.resize(static_cast<size_t>(count) * v.size());
    return store(builder_.CreateShuffleVector(llvm::concatenateVectors(builder_, v), in_turn));
  }
  const auto zip = [&](size_t a, size_t b, int piece, bool upper) {
    return interleave(v[a], v[b], piece, upper);
  };
  if (run == 2) v = {zip(0, 1, 1, false), zip(0, 1, 1, true)};
  if (run == kQuad) {
    v = {zip(0, 1, 1, false), zip(0, 1, 1, true), zip(2, 3, 1, false), zip(2, 3, 1, true)};
    v = {zip(0, 2, 2, false), zip(0, 2, 2, true), zip(1, 3, 2, false), zip(1, 3, 2, true)};
  }
  // Read in order across the vectors, a quad now holds its first lane's run, then its second's, and so on.
  for (int lane = 0; lane < count; ++lane) {
    const int position = lane % kQuad * run;
    std::vector<int> elements(v.size());
    std::iota(elements.begin(), elements.end(), lane - lane % kQuad + position % kQuad);
    store(builder_.CreateShuffleVector(v[static_cast<size_t>(position / kQuad)], elements));
    offset.constant += offset.lane_step;
  }
}

}  // namespace runnel::llvm_codegen
