#include "tests/support/small_decoder.h"

#include <fmt/format.h>

#include <numeric>

#include "tests/support/models.h"
#include "tests/support/onnx_text.h"

namespace runnel::testing {
namespace {

HostTensor seeded(const Shape& shape, uint64_t seed) {
  return {shape, DataType::Float32, Constant::seeded(element_count(shape), seed).tensor().bytes};
}

}  // namespace

std::string small_decoder() {
  using namespace onnx_text;
  std::string graph =
      open_input("input_ids", {"1", "tokens"}, DataType::Int64) +
      open_input("attention_mask", {"1", "past + tokens"}, DataType::Int64) +
      open_input("position_ids", {"1", "tokens"}, DataType::Int64) + constant("words", seeded({29, 16}, 1)) +
      constant("places", seeded({64, 16}, 2)) + constant("unembedding", seeded({16, 29}, 3)) +
      integers("heads", {4}, {1, -1, 2, 8}) + integers("merged", {3}, {1, -1, 16}) +
      integers("zero", {}, {0}) + integers("one", {}, {1}) + integers("last", {1}, {-1}) +
      floats("hidden", {}, {-1e9F}) + node("Gather", {"words", "input_ids"}, "word") +
      node("Gather", {"places", "position_ids"}, "place") + node("Add", {"word", "place"}, "x");
  for (uint64_t seed = 4; const std::string part : {"q", "k", "v"}) {
    graph += constant("w" + part, seeded({16, 16}, seed++)) + node("MatMul", {"x", "w" + part}, part + "0") +
             node("Reshape", {part + "0", "heads"}, part + "1") +
             node("Transpose", {part + "1"}, part, {list("perm", {0, 2, 1, 3})});
    if (part == "q") continue;
    graph += open_input("past_" + part, {"1", "2", "past", "8"}) +
             fmt::format("output {{ name: 'all_{}' }}", part) +
             node("Concat", {"past_" + part, part}, "all_" + part, {whole("axis", -2)});
  }
  return graph + node("Shape", {"attention_mask"}, "lengths") + node("Gather", {"lengths", "one"}, "length") +
         node("Range", {"zero", "length", "one"}, "columns") +
         node("Unsqueeze", {"position_ids", "last"}, "rows") +
         node("LessOrEqual", {"columns", "rows"}, "earlier") +
         node("Cast", {"attention_mask"}, "real", {whole("to", 9)}) +
         node("And", {"earlier", "real"}, "seen") +
         node("Transpose", {"all_k"}, "keys", {list("perm", {0, 1, 3, 2})}) +
         node("MatMul", {"q", "keys"}, "scores") + node("Where", {"seen", "scores", "hidden"}, "masked") +
         node("Softmax", {"masked"}, "shares") + node("MatMul", {"shares", "all_v"}, "mixed") +
         node("Transpose", {"mixed"}, "by_token", {list("perm", {0, 2, 1, 3})}) +
         node("Reshape", {"by_token", "merged"}, "state") + node("MatMul", {"state", "unembedding"}, "y");
}

GivenInputs decoder_step(int64_t tokens, int64_t past) {
  std::vector<int64_t> positions(tokens);
  std::iota(positions.begin(), positions.end(), past);
  return inputs_of({HostTensor::of({1, tokens}, std::vector<int>(tokens, 7), DataType::Int64),
                    HostTensor::of({1, past + tokens}, std::vector<int>(past + tokens, 1), DataType::Int64),
                    HostTensor::of({1, tokens}, positions, DataType::Int64), seeded({1, 2, past, 8}, 1),
                    seeded({1, 2, past, 8}, 2)});
}

}  // namespace runnel::testing
