#pragma once

#include <random>

#include "engine/io/workload.h"
#include "tests/support/onnx_text.h"

namespace runnel::testing {

/// A seeded ONNX model of views, casts, reductions, products, masks and shape arithmetic, over the sizes `n`
/// and `m`. Whatever decides a comparison or an integer is calculated exactly, so every right evaluation
/// agrees.
class RandomModel {
 public:
  /// Writes the model to `file`.
  RandomModel(uint64_t seed, std::filesystem::path file);

  static std::vector<std::string> kinds_of_step();
  /// Zeros, ones and primes.
  static std::vector<SizeValues> sizes_to_run();

  Workload workload() const;
  std::vector<HostTensor> inputs_at(const SizeValues& sizes) const;
  /// For floats, as a share of the largest output.
  double tolerance() const { return has_halves_ ? 0.03 : 1e-4; }
  const std::vector<std::string>& steps() const { return steps_; }
  /// A line for each node, and the outputs.
  const std::string& description() const { return draft_.description; }

 private:
  /// Of rank 3.
  struct Item {
    std::string name;
    DataType type;
    double bound;          ///< On the size of its finite elements.
    bool is_exact = true;  ///< It holds whole numbers within that bound, and nothing else.
    Shape shape{};
  };
  struct Draft {
    std::string text;
    std::string description;
    int names = 0;
  };
  /// Nothing if it does not suit the tensor.
  using Result = std::optional<Item>;
  using Step = Result (RandomModel::*)(const Item&);
  static const std::map<std::string, Step>& table_of_steps();

  /// Attention is fused only where it reads a stored float32, which few of the later tensors are.
  bool opens_with_attention() const { return seed_ % 3 == 0; }
  void try_step();
  int64_t between(int64_t low, int64_t high);
  /// More likely one that varies.
  int64_t axis_of(const Item& x);
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // These add to the draft, and return the name of what they made.
  std::string add(const std::string& type, const std::vector<std::string>& inputs,
                  const onnx_text::Attributes& attributes = {});
  std::string numbers(const Shape& shape, const std::vector<Exact>& values, DataType type = DataType::Int64);
  std::string weights(const Shape& shape, DataType type);
  std::string length_of(const std::string& x, int64_t axis);
  /// An axis that varies may lose its start, and is then empty at more sizes.
  std::string perhaps_shortened(const Item& x, int64_t axis);
  std::string converted(const std::string& x, DataType type);

  Result transpose(const Item& x);
  Result slice(const Item& x);
  Result reshape(const Item& x);
  Result concat(const Item& x);
  Result pad(const Item& x);
  Result cast(const Item& x);
  Result arithmetic(const Item& x);
  Result mask(const Item& x);
  Result reduce(const Item& x);
  Result scan(const Item& x);
  Result positions(const Item& x);
  Result product(const Item& x);
  Result window(const Item& x);
  Result normalize(const Item& x);
  Result attend(const Item& x);

  uint64_t seed_;
  std::mt19937_64 random_;
  std::filesystem::path file_;
  Draft draft_;
  std::vector<Item> inputs_, items_;
  std::vector<std::string> steps_;
  bool has_halves_ = false;
};

}  // namespace runnel::testing
