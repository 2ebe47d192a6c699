/* with_dlopen FULL.so RUNTIME.so MODEL.onnx MODEL.sprat: uses both libraries in one process, by their tables
 * alone. The model takes float32[1,7]. test_packaging.py builds it and reads what it prints. */
#include <dlfcn.h>
#include <sprat/sprat.h>
#include <stdio.h>
#include <stdlib.h>

static const sprat_api* open_api(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  sprat_get_api_function get_api;
  if (!library) fputs(dlerror(), stderr), exit(1);
  *(void**)&get_api = dlsym(library, "sprat_get_api");
  return get_api(SPRAT_API_VERSION);
}

static void show(const sprat_api* api, const char* what, sprat_status status) {
  printf("%s: %s\n", what, api->status_name(status));
  if (status != SPRAT_OK) fprintf(stderr, "%s\n", api->error_message());
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const sprat_api* full = open_api(argv[1]);
  const sprat_api* runtime = open_api(argv[2]);
  const sprat_model model = {.struct_size = sizeof model, .path = argv[3]};
  const sprat_source source = {.struct_size = sizeof source, .kind = SPRAT_FROM_PATH, .path = argv[4]};
  const float x[7] = {1, 1, 1, 1, 1, 1, 1};
  float y[5] = {0};
  const sprat_input input = {
      .data = x, .bytes = sizeof x, .dtype = SPRAT_FLOAT32, .rank = 2, .shape = {1, 7}};
  sprat_output output = {.buffer = y, .capacity = sizeof y};
  sprat_program *compiled, *loaded;
  sprat_session* session;

  show(runtime, "compile in the runtime", runtime->compile(&model, 1, NULL, &compiled));
  show(full, "compile", full->compile(&model, 1, NULL, &compiled));
  show(full, "save", full->save(compiled, argv[4], NULL));
  show(runtime, "load", runtime->load(&source, NULL, &loaded));
  show(runtime, "foreign handle", runtime->session_create(compiled, NULL, &session));
  show(runtime, "session", runtime->session_create(loaded, NULL, &session));
  show(runtime, "run", runtime->run(session, &input, 1, &output, 1, NULL));
  printf("%g %g %g %g %g\n", y[0], y[1], y[2], y[3], y[4]);
  return 0;
}
