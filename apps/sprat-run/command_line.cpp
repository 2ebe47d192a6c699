#include "command_line.h"

#include <charconv>

#include "base/text.h"

namespace sprat::runner {

const std::string_view kHelp = R"(Usage: sprat-run FILE.sprat [OPTION]...
Runs a context binary, as `sprat compile` makes them.

  -i, --input NAME=FILE  Read an input from an .npy file. With one input, FILE alone will do.
      --random           Make up the inputs that are not given.
      --seed N           The seed of random inputs. The default is 0.
      --size NAME=N      A dynamic size of random inputs. The default is 1.
      --method NAME      The method to run. The default is the only one, or "main".
  -o, --output FOLDER    Write each output to FOLDER/NAME.npy.
      --threads N        0 means all cores. The default is the binary's own setting.
      --repeat N         After the first run, time N more.
      --profile          Show the phases of the load, and the steps of a warm run.
      --self-test        Run the binary's own self-test, in place of any inputs.
      --use-fallback     Run on the binary's CPU fallback, and open no other device.
      --info             Describe the binary, and neither load nor run it.
  -h, --help             Show this.
      --version          Show the version.

Example: sprat-run model.sprat -i x=x.npy -o results

Exit status: 0 done, 1 the binary or an input was refused, 2 wrong usage, 3 the self-test failed.
)";

namespace {

// Their times are all kept, to find the median.
constexpr int64_t kMostRepeats = 10'000'000;

int64_t number_for(std::string_view option, std::string_view text, int64_t least, int64_t most = INT64_MAX) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most)
    return value;
  throw UsageError(cat(option, ": expected a whole number from ", least,
                       most < INT64_MAX ? cat(" to ", most) : " up", ", got ", in_quotes(text)));
}

bool* switch_named(std::string_view option, Request& request) {
  if (option == "--random") return &request.random;
  if (option == "--profile") return &request.profile;
  if (option == "--self-test") return &request.self_test;
  if (option == "--use-fallback") return &request.use_fallback;
  if (option == "--info") return &request.info;
  if (option == "--help" || option == "-h") return &request.help;
  if (option == "--version") return &request.version;
  return nullptr;
}

template <class Value>
void read_option(std::string_view option, const Value& value, Request& request) {
  if (option == "--input" || option == "-i") {
    request.inputs.push_back(value());
  } else if (option == "--output" || option == "-o") {
    request.folder = value();
  } else if (option == "--method") {
    request.method = value();
  } else if (option == "--seed") {
    request.seed = number_for(option, value(), 0);
  } else if (option == "--threads") {
    request.threads = number_for(option, value(), 0);
  } else if (option == "--repeat") {
    request.repeat = number_for(option, value(), 1, kMostRepeats);
  } else if (option == "--size") {
    const std::string text = value();
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) throw UsageError(cat("--size: expected NAME=N, got ", in_quotes(text)));
    request.sizes[text.substr(0, equals)] = number_for(option, text.substr(equals + 1), 0);
  } else {
    throw UsageError(cat("there is no option ", in_quotes(option)));
  }
}

}  // namespace

Request parse_command_line(std::span<char* const> arguments) {
  Request request;
  std::vector<std::string> files;
  bool options_ended = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (options_ended || !word.starts_with('-')) {
      files.emplace_back(word);
    } else if (word == "--") {
      options_ended = true;
    } else {
      const size_t equals = word.starts_with("--") ? word.find('=') : std::string_view::npos;
      const bool has_value = equals != std::string_view::npos;
      const std::string_view option = word.substr(0, equals);
      const auto value = [&] {
        std::string text(has_value ? word.substr(equals + 1) : ++i < arguments.size() ? arguments[i] : "");
        if (text.empty()) throw UsageError(cat(option, " needs a value"));
        return text;
      };
      if (bool* chosen = switch_named(option, request)) {
        if (has_value) throw UsageError(cat(option, " takes no value"));
        *chosen = true;
      } else {
        read_option(option, value, request);
      }
    }
  }
  if (request.help || request.version) return request;
  if (files.empty()) throw UsageError("name a .sprat file");
  if (files.size() > 1)
    throw UsageError(cat(in_quotes(files[1]), " is one file too many; give inputs with -i"));
  if (!request.random && !request.sizes.empty())
    throw UsageError("--size is for random inputs; add --random");
  if (request.self_test && (request.random || !request.inputs.empty() || request.folder || request.method ||
                            request.repeat > 0 || request.profile || request.info)) {
    throw UsageError("--self-test runs the binary's own samples; it takes only --threads and --use-fallback");
  }
  request.binary = files[0];
  return request;
}

}  // namespace sprat::runner
