#include "onnx/file/foreign_formats.h"

#include <algorithm>
#include <cstddef>

#include "base/error.h"

namespace sprat::onnx {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view verdict;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the file that it stands for; run `git lfs pull`, or download the file itself"},
    {0, "/annex/objects/", "a git-annex pointer, not the file that it stands for; run `git annex get`"},
    {0, "\x89SPRAT", "a context binary, which is compiled already; load it alone, or give the ONNX file"},
    {0, "GGUF", "a GGUF file, not ONNX; get an ONNX export of the model"},
    {4, "TFL3", "a TensorFlow Lite model, not ONNX; convert it with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {4, "ET12", "an ExecuTorch program, not ONNX; export the model with torch.onnx.export"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model, not ONNX; convert it with tf2onnx"},
    {0, "\x93NUMPY", "a NumPy array, not an ONNX file"},
    {0, "\x89PNG", "a PNG picture, not an ONNX file"},
    {0, "\xff\xd8\xff", "a JPEG picture, not an ONNX file"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {5, "\0\0\0{"sv, "a safetensors file, which holds weights but no graph; export the model to ONNX"},
};

// A zip archive names its first member within this many bytes, and text shows itself as soon.
constexpr size_t kHeadBytes = 512;

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_text(std::string_view head) {
  return std::ranges::all_of(
      head, [](unsigned char c) { return (c >= ' ' && c != 0x7f) || c == '\n' || c == '\r' || c == '\t'; });
}

std::string_view verdict_on_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.size(), head.find_first_not_of(" \t\r\n")));
  if (holds(head, "ir_version")) return "ONNX in a text form; save it in the binary form with onnx.save";
  if (head.starts_with("<?xml") && !holds(head, "html")) {
    return "XML, such as an OpenVINO model or a server's error, not ONNX";
  }
  if (head.starts_with('<')) return "a web page (HTML), not ONNX; download the file from its direct link";
  if (head.starts_with('{')) return "JSON, such as a model's configuration or a server's error, not ONNX";
  return "plain text, not an ONNX file";
}

std::string_view verdict_on(std::string_view file) {
  const std::string_view head = file.substr(0, kHeadBytes);
  if (head.empty()) return "empty; download or export it again";
  for (const Signature& signature : kSignatures) {
    if (signature.offset < head.size() && head.substr(signature.offset).starts_with(signature.bytes)) {
      return signature.verdict;
    }
  }
  const bool is_zip = head.starts_with("PK\3\4");
  const bool is_pickle = head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
  if (is_pickle ||
      (is_zip && (holds(head, ".pkl") || holds(head, "/data/") || holds(head, "/archive_format")))) {
    return "a PyTorch checkpoint or another pickle, not ONNX; export the model with torch.onnx.export";
  }
  if (is_zip) return "a zip archive; unpack it first";
  return is_text(head) ? verdict_on_text(head) : "";
}

}  // namespace

void refuse_foreign_format(std::string_view file) {
  if (const std::string_view verdict = verdict_on(file); !verdict.empty()) {
    fail(ErrorCode::invalid_model, "the file is ", verdict);
  }
}

}  // namespace sprat::onnx
