// The dice and the building blocks of random_graph.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "ir/builder.h"

namespace sprat::testing {

/// Two draws never go into one call's arguments, whose order differs between compilers.
class RandomBuilder : public ir::Builder {
 public:
  RandomBuilder(ir::Graph& graph, uint64_t seed)
      : Builder(graph, ir::Origin({"Random", "node"})), engine_(seed) {}

  /// Now and then makes the result an output too, which no rewrite may lose.
  ir::Value* add(ir::Op op, std::vector<ir::Value*> inputs, ir::Attributes attributes = {}) override;

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  ir::Ints permutation(int64_t rank);

  ir::Value* number(double value) { return scalar(DType::f32, value); }
  /// Usually `value`, but sometimes a little more.
  ir::Value* nearly(double value) { return number(one_in(12) ? value * 1.05 : value); }
  /// A constant, uniform within `spread` of `centre`.
  ir::Value* weights(const ir::Ints& shape, double spread = 1, double centre = 0);
  /// With its operands in either order.
  ir::Value* commuted(ir::Op op, ir::Value* a, ir::Value* b);

  /// New symbols. In random_graph_inputs all of one kind have the same value.
  ir::Dim batch_size() { return ir::Dim(ir::Symbol{2 * batch_symbols_++}); }
  ir::Dim length() { return ir::Dim(ir::Symbol{2 * length_symbols_++ + 1}); }

 private:
  std::mt19937_64 engine_;
  int32_t batch_symbols_ = 0;
  int32_t length_symbols_ = 0;
};

// Each takes float32 of rank 2 or more, and gives the same; or `x` itself if it does not suit.
ir::Value* random_affine(RandomBuilder& b, ir::Value* x, int64_t channel_axis);
ir::Value* random_activation(RandomBuilder& b, ir::Value* x);
ir::Value* random_conv(RandomBuilder& b, ir::Value* x);
ir::Value* random_pool(RandomBuilder& b, ir::Value* x);
ir::Value* random_linear(RandomBuilder& b, ir::Value* x);
ir::Value* random_norm(RandomBuilder& b, ir::Value* x);
ir::Value* random_attention(RandomBuilder& b, ir::Value* x);
/// A quantise and a dequantise, by tensor or by axis.
ir::Value* random_round_trip(RandomBuilder& b, ir::Value* x);
ir::Value* random_dynamic_linear(RandomBuilder& b, ir::Value* x);

}  // namespace sprat::testing
