// Compiles an ONNX model with one float32 input and output, saves it, loads it in the background, and runs it
// on ones into a buffer of our own.
//
//   c++ -std=c++17 compile_and_run.cpp $(pkg-config --cflags --libs sprat) -o compile_and_run
//   ./compile_and_run model.onnx model.sprat
#include <array>
#include <cstdio>
#include <numeric>
#include <sprat/sprat.hpp>

namespace {

// Dynamic sizes become 1.
std::vector<int64_t> shape_of(const sprat_tensor_info& tensor) {
  std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.rank);
  std::replace(shape.begin(), shape.end(), int64_t{SPRAT_DYNAMIC}, int64_t{1});
  return shape;
}

std::vector<float> ones(const std::vector<int64_t>& shape) {
  return std::vector<float>(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()), 1);
}

void compile_and_run(const char* onnx, const char* binary) {
  sprat::Program::compile(onnx).save(binary);

  std::future<sprat::Program> loading = sprat::Program::load_async(sprat::from_path(binary));
  const sprat::Program program = loading.get();  // An app would draw its first screen before this.
  const sprat_method_info& method = *program.info().methods[0];
  if (method.input_count != 1 || method.outputs[0]->dtype != SPRAT_FLOAT32) {
    throw std::invalid_argument("the model must have one float32 input and output");
  }

  const std::vector<int64_t> shape = shape_of(*method.inputs[0]);
  const std::vector<float> x = ones(shape);
  std::vector<float> y = ones(shape_of(*method.outputs[0]));
  std::array outputs = {sprat::output_into(method.outputs[0]->name, y)};

  sprat::Signal signal;
  signal.set_timeout(std::chrono::seconds(60));
  auto options = sprat::sized<sprat_run_options>();
  options.signal = signal.get();
  sprat::Session(program).run({sprat::input_from(method.inputs[0]->name, x, shape)}, outputs, &options);
  for (const float value : y) std::printf("%g\n", value);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return std::fputs("usage: compile_and_run MODEL.onnx MODEL.sprat\n", stderr), 2;
  try {
    compile_and_run(argv[1], argv[2]);
  } catch (const std::exception& error) {
    return std::fprintf(stderr, "%s\n", error.what()), 1;
  }
}
