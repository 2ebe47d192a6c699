// sprat-run: runs a context binary, on a device without Python.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <sprat/sprat.hpp>

#include "base/error.h"
#include "command_line.h"
#include "inputs.h"
#include "report.h"

namespace sprat::runner {
namespace {

enum ExitStatus { kDone = 0, kRefused = 1, kWrongUsage = 2, kSelfTestFailed = 3 };

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

const sprat_method_info& chosen_method(const Request& request, const sprat_info& info) {
  if (!request.method && info.method_count == 1) return *info.methods[0];
  const std::string wanted = request.method.value_or("main");
  std::vector<std::string> names;
  for (const sprat_method_info* method : std::span(info.methods, info.method_count)) {
    if (method->name == wanted) return *method;
    names.push_back(in_quotes(method->name));
  }
  fail(ErrorCode::invalid_argument, request.binary, ": it has no method ", in_quotes(wanted),
       "; give --method with one of ", join(names, ", "));
}

Program load_program(const Request& request, const Profile& profile) {
  const sprat_config threads = {SPRAT_CONFIG_THREADS, request.threads.value_or(0)};
  const sprat_load_options options = {.struct_size = sizeof options,
                                      .config = &threads,
                                      .config_count = request.threads ? 1U : 0U,
                                      .profile = request.profile ? profile.get() : nullptr,
                                      .use_fallback = request.use_fallback ? 1 : 0};
  return Program::load(from_path(request.binary.c_str()), &options);
}

std::vector<sprat_input> inputs_from(const std::vector<Array>& arrays) {
  std::vector<sprat_input> inputs;
  for (const Array& array : arrays) {
    sprat_input& input = inputs.emplace_back(sprat_input{.data = array.elements.data(),
                                                         .bytes = static_cast<size_t>(array.elements.size()),
                                                         .dtype = array.dtype,
                                                         .rank = array.shape.size()});
    std::copy_n(array.shape.begin(), std::min<size_t>(input.rank, SPRAT_MAX_RANK), input.shape);
  }
  return inputs;
}

void make_folder(const std::string& folder) {
  std::error_code cause;
  std::filesystem::create_directories(folder, cause);
  if (cause) fail(ErrorCode::io, folder, ": cannot make the folder: ", cause.message());
}

void run_binary(const Request& request) {
  const Profile profile;
  Program program(nullptr);
  const double load_seconds = seconds_of([&] { program = load_program(request, profile); });
  const sprat_method_info& method = chosen_method(request, program.info());
  const std::vector<Array> arrays = gather_inputs(request, method);
  const std::vector<sprat_input> inputs = inputs_from(arrays);
  std::vector<sprat_output> outputs(method.output_count);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].name = method.outputs[i]->name;
  if (request.folder) make_folder(*request.folder);

  Session session(program, method.name);
  const auto timed_run = [&] { return seconds_of([&] { session.run(inputs, outputs); }); };
  const double first_seconds = timed_run();
  for (const sprat_output& output : outputs) show_output(output);
  if (request.folder) write_outputs(outputs, *request.folder);
  say(cat("load ", time_text(load_seconds), ", first run ", time_text(first_seconds)));

  if (request.repeat > 0) {
    std::vector<double> times(request.repeat);
    std::ranges::generate(times, timed_run);
    std::ranges::sort(times);
    say(cat("warm runs: ", times.size(), ", median ", time_text(times[times.size() / 2]), ", fastest ",
            time_text(times.front()), ", slowest ", time_text(times.back())));
  }
  if (request.profile) {
    say("phases of the load:");
    profile.visit(show_event);
    const sprat_run_options options = {.struct_size = sizeof options, .profile = profile.get()};
    session.run(inputs, outputs, &options);
    say("steps of a warm run:");
    profile.visit(show_event);
  }
}

void serve(const Request& request) {
  if (request.help) return say(kHelp.substr(0, kHelp.size() - 1));
  if (request.version) return say(cat("sprat-run ", sprat_version()));
  if (request.self_test) {
    load_program(request, Profile()).self_test();
    return say("the self-test passed");
  }
  if (!request.info) return run_binary(request);
  const Summary summary(from_path(request.binary.c_str()));
  show_info(summary.info());
}

ExitStatus complain(ExitStatus status, const char* message) noexcept {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fprintf(stderr, "sprat-run: %s%s\n", message,
                                 status == kWrongUsage ? "\nTry sprat-run --help." : ""));
  return status;
}

}  // namespace
}  // namespace sprat::runner

int main(int count, char** words) {
  using namespace sprat::runner;
  try {
    serve(parse_command_line({words + std::min(count, 1), words + count}));
  } catch (const UsageError& error) {
    return complain(kWrongUsage, error.what());
  } catch (const sprat::Exception& error) {
    return complain(error.status() == SPRAT_SELF_TEST_FAILED ? kSelfTestFailed : kRefused, error.what());
  } catch (const std::bad_alloc&) {
    return complain(kRefused, "there is not enough memory");
  } catch (const std::exception& error) {
    return complain(kRefused, error.what());
  }
  const bool is_written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return is_written ? kDone : complain(kRefused, "cannot write to standard output");
}
