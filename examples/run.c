/* Loads a context binary whose method has one float32 input and one float32 output, and runs it on ones.
 *
 *   cc run.c $(pkg-config --cflags --libs sprat_runtime) -o run && ./run model.sprat
 */
#include <sprat/sprat.h>
#include <stdio.h>
#include <stdlib.h>

static void check(sprat_status status) {
  if (status == SPRAT_OK) return;
  fprintf(stderr, "%s: %s\n", sprat_status_name(status), sprat_error_message());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: run MODEL.sprat\n", stderr), 2;

  const sprat_source source = {.struct_size = sizeof source, .kind = SPRAT_FROM_PATH, .path = argv[1]};
  sprat_program* program;
  sprat_session* session;
  const sprat_info* info;
  check(sprat_load(&source, NULL, &program));
  check(sprat_program_info(program, &info));
  check(sprat_session_create(program, info->methods[0]->name, &session));
  if (info->methods[0]->input_count != 1) return fputs("the model must have one input\n", stderr), 1;

  const sprat_tensor_info* wanted = info->methods[0]->inputs[0];
  sprat_input input = {.dtype = SPRAT_FLOAT32, .rank = wanted->rank};
  size_t count = 1;
  for (size_t axis = 0; axis < wanted->rank; ++axis) {
    input.shape[axis] = wanted->shape[axis] == SPRAT_DYNAMIC ? 1 : wanted->shape[axis];
    count *= (size_t)input.shape[axis];
  }
  float* ones = calloc(count, sizeof *ones);
  if (!ones) return perror("calloc"), 1;
  for (size_t i = 0; i < count; ++i) ones[i] = 1;
  input.data = ones;
  input.bytes = count * sizeof *ones;

  /* Given no buffer, the session keeps the output in memory of its own. */
  sprat_output output = {.buffer = NULL};
  check(sprat_run(session, &input, 1, &output, 1, NULL));
  if (output.dtype != SPRAT_FLOAT32) return fputs("the output must be float32\n", stderr), 1;
  for (size_t i = 0; i < output.bytes / sizeof(float); ++i) printf("%g\n", ((const float*)output.data)[i]);

  free(ones);
  sprat_release(session);
  sprat_release(program);
  return 0;
}
