#include "c_api/fixture.h"

namespace sprat::testing {
namespace {

Program appending() {
  const std::string onnx = appending_model();
  const sprat_tie tie = {"new_*", "*"};
  sprat_model model = model_in(onnx);
  model.ties = &tie;
  model.tie_count = 1;
  return Program::compile({model});
}

sprat_status append(const Session& session, const State* state, const std::vector<float>& column,
                    std::vector<float>& negated) {
  const sprat_input input = input_from("x", column, {2, 1});
  sprat_output output = output_into("y", negated);
  const sprat_run_options options = {.struct_size = sizeof options, .state = state ? state->get() : nullptr};
  return sprat_run(session.get(), &input, 1, &output, 1, &options);
}

TEST(State, GrowsAfterASaveAndALoad) {
  const Saved saved(appending());
  const Program program = Program::load(saved.source());
  EXPECT_EQ(program.info().methods[0]->input_count, 1U);
  const Session session(program);
  State state(program);
  std::vector<float> y(6);
  for (const float first : {1.0F, 3.0F, 5.0F}) check(append(session, &state, {first, first + 1}, y));
  EXPECT_THAT(y, ElementsAre(-1, -3, -5, -2, -4, -6));

  // Neither a run without room for its output nor one without a state changes it.
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "its buffer holds", append(session, &state, {7, 8}, y)));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "make a state", append(session, nullptr, {7, 8}, y)));
  sprat_output rows = {.name = "rows"};
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "takes 24 bytes", sprat_state_read(state.get(), &rows)));
  EXPECT_THAT(std::span(rows.shape, rows.rank), ElementsAre(2, 3));
  rows = output_into("rows", y);
  state.read(rows);
  EXPECT_THAT(y, ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST(State, IsWrittenAndReset) {
  const Program program = appending();
  const Session session(program);
  State state(program);
  const std::vector<float> rows = {1, 2, 3, 4};
  state.write(input_from("rows", rows, {2, 2}));
  std::vector<float> y(6);
  check(append(session, &state, {8, 9}, y));
  EXPECT_THAT(y, ElementsAre(-1, -2, -8, -3, -4, -9));

  state.reset();
  y.resize(2);
  check(append(session, &state, {8, 9}, y));
  EXPECT_THAT(y, ElementsAre(-8, -9));
}

TEST(State, RefusesBadArguments) {
  const State state(appending());
  const std::vector<float> rows = {1, 2, 3};
  const sprat_input unknown = input_from("x", rows, {3});
  const sprat_input misshapen = input_from("rows", rows, {3, 1});
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "such as \"rows\"", sprat_state_write(state.get(), &unknown)));
  EXPECT_TRUE(gives(SPRAT_INVALID_INPUT, "expected float32[2,", sprat_state_write(state.get(), &misshapen)));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "tensor is null", sprat_state_read(state.get(), nullptr)));
  EXPECT_EQ(sprat_state_reset(nullptr), SPRAT_INVALID_HANDLE);

  std::vector<float> y(2);
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "another model", append(Session(appending()), &state, {1, 2}, y)));
  sprat_state* none = nullptr;
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "has no state", sprat_state_create(two_methods().get(), &none)));
}

}  // namespace
}  // namespace sprat::testing
