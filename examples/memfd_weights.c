/* Loads a context binary with its weights in buffers that the app owns. Here they are memfds; on a phone they
 * would be DMA buffers. It runs a method with one float32 input and output on the numbers given, as one row.
 *
 *   cc memfd_weights.c $(pkg-config --cflags --libs sprat_runtime) -o memfd_weights
 *   ./memfd_weights model.sprat 0.5 1 2
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <inttypes.h>
#include <sprat/sprat.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void check(sprat_status status) {
  if (status == SPRAT_OK) return;
  fprintf(stderr, "%s: %s\n", sprat_status_name(status), sprat_error_message());
  exit(1);
}

/* Copies a section from the file into a new buffer, which sprat then reads in place. */
static sprat_status provide(void* user, const sprat_section* section, sprat_weights* weights) {
  const int file = *(const int*)user;
  const int buffer = memfd_create("weights", MFD_CLOEXEC);
  if (buffer < 0) return SPRAT_OUT_OF_MEMORY;
  const off_t end = section->offset + section->bytes;
  for (off_t at = section->offset; at < end;) {
    if (sendfile(buffer, file, &at, (size_t)(end - at)) > 0) continue;
    close(buffer);
    return SPRAT_IO;
  }
  weights->descriptor = buffer;
  weights->bytes = section->bytes;
  fprintf(stderr, "provided section %zu: %" PRId64 " bytes, %s\n", section->index, section->bytes,
          section->method == SPRAT_SHARED ? "shared" : "for one method");
  return SPRAT_OK;
}

static void release(void* user, const sprat_section* section, const sprat_weights* weights) {
  (void)user;
  close(weights->descriptor);
  fprintf(stderr, "released section %zu\n", section->index);
}

int main(int argc, char** argv) {
  if (argc < 3) return fputs("usage: memfd_weights MODEL.sprat NUMBER...\n", stderr), 2;

  /* The header says how long the structure is, and that is all that sprat gets of the file. */
  int file = open(argv[1], O_RDONLY | O_CLOEXEC);
  char header[SPRAT_HEADER_BYTES];
  ssize_t got = file < 0 ? -1 : pread(file, header, sizeof header, 0);
  if (got < 0) return perror(argv[1]), 1;
  size_t structure_bytes;
  check(sprat_structure_bytes(header, (size_t)got, &structure_bytes));
  void* structure = malloc(structure_bytes);
  got = structure ? pread(file, structure, structure_bytes, 0) : -1;
  if (got < 0) return perror(argv[1]), 1;

  const sprat_source source = {.struct_size = sizeof source,
                               .kind = SPRAT_FROM_PROVIDER,
                               .data = structure,
                               .bytes = (size_t)got,
                               .provide = provide,
                               .release = release,
                               .user = &file};
  sprat_program* program;
  check(sprat_load(&source, NULL, &program));
  free(structure);
  close(file);

  const int count = argc - 2;
  float row[count];
  for (int i = 0; i < count; ++i) row[i] = strtof(argv[i + 2], NULL);
  const sprat_input input = {
      .data = row, .bytes = sizeof row, .dtype = SPRAT_FLOAT32, .rank = 2, .shape = {1, count}};
  sprat_output output = {.buffer = NULL};
  sprat_session* session;
  check(sprat_session_create(program, NULL, &session));
  check(sprat_run(session, &input, 1, &output, 1, NULL));
  if (output.dtype != SPRAT_FLOAT32) return fputs("the output must be float32\n", stderr), 1;
  for (size_t i = 0; i < output.bytes / sizeof(float); ++i) printf("%g\n", ((const float*)output.data)[i]);

  /* The buffers are released with the last of these two. */
  sprat_release(program);
  sprat_release(session);
  return 0;
}
