/* Loads a context binary, and turns to its CPU fallback if the device computes its samples wrongly.
 *
 *   sprat compile model.onnx --backends vulkan,cpu --cpu-fallback --self-test -o model.sprat
 *   cc self_test.c $(pkg-config --cflags --libs sprat_runtime) -o self_test && ./self_test model.sprat
 */
#include <sprat/sprat.h>
#include <stdio.h>

static sprat_status load_and_test(const char* path, int32_t use_fallback, sprat_program** program) {
  const sprat_source source = {.struct_size = sizeof source, .kind = SPRAT_FROM_PATH, .path = path};
  const sprat_load_options options = {.struct_size = sizeof options, .use_fallback = use_fallback};
  sprat_status status = sprat_load(&source, &options, program);
  if (status == SPRAT_OK) status = sprat_self_test(*program, NULL);
  if (status == SPRAT_OK) return status;
  fprintf(stderr, "%s: %s\n", sprat_status_name(status), sprat_error_message());
  sprat_release(*program);
  *program = NULL;
  return status;
}

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: self_test MODEL.sprat\n", stderr), 2;

  /* An app would remember the verdict, until the driver or the binary changes. */
  sprat_program* program = NULL;
  sprat_status status = load_and_test(argv[1], 0, &program);
  const int use_fallback = status == SPRAT_SELF_TEST_FAILED || status == SPRAT_DEVICE_FAILED;
  if (use_fallback) status = load_and_test(argv[1], 1, &program);
  if (status != SPRAT_OK) return 1;

  puts(use_fallback ? "ready, on the CPU fallback" : "ready");
  sprat_release(program);
  return 0;
}
