#include "onnx/export/save.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include "base/atomic_file.h"
#include "host/evaluate.h"
#include "onnx/export/encoding.h"
#include "onnx/file/proto.h"

namespace sprat::onnx {
namespace {

namespace fs = std::filesystem;

// Shape inference reads shapes and axes only from the model's own file. ONNX's tools draw the line here too.
constexpr size_t kSmallestExternalTensor = 1024;
// So that engines can map each tensor.
constexpr int64_t kExternalAlignment = 4096;
// A smaller one shares its pages with others, and is not worth a system call.
constexpr size_t kSmallestEvictedTensor = 64 << 10;

constexpr size_t kDigestDigits = 16;
constexpr std::string_view kDataSuffix = ".data";

// Tells apart two sets of weights. It need not withstand an attack.
class DataDigest {
 public:
  void add(std::string_view bytes) {
    mix(bytes.size());
    for (size_t start = 0; start < bytes.size(); start += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, bytes.data() + start, std::min(sizeof(word), bytes.size() - start));
      mix(word);
    }
  }

  std::string text() const {
    std::string digits;
    for (size_t i = 0; i < kDigestDigits; ++i) digits += "0123456789abcdef"[state_ >> (4 * i) & 15];
    return digits;
  }

 private:
  void mix(uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15U;
    state_ ^= state_ >> 32;
  }

  uint64_t state_ = 0;
};

void write_elements(AtomicFile& file, const InitializerDraft& initializer, DataDigest* digest = nullptr) {
  const auto& [name, source, perm] = initializer;
  ir::Tensor tensor = source;
  if (!perm.empty()) {
    ir::TensorType type{.dtype = source.dtype()};
    for (const int64_t axis : perm) type.shape.emplace_back(source.shape()[axis]);
    tensor = host::fold(ir::Op::transpose, ir::TransposeAttrs{perm}, {&source, 1}, type);
  }
  file.write(as_text(tensor.bytes()));
  if (digest) digest->add(as_text(tensor.bytes()));
  if (source.bytes().size() >= kSmallestEvictedTensor) source.evict();
}

bool is_original(const Original& original, const fs::path& path) {
  return std::ranges::any_of(original.paths, [&](const std::string& each) {
    std::error_code absent;
    return fs::equivalent(each, path, absent);
  });
}

// The external data that an earlier save wrote for the model which is at `path`.
std::optional<fs::path> earlier_data(const fs::path& path) {
  const std::string prefix = path.filename().string() + ".";
  try {
    const std::shared_ptr<const Storage> file = map_file(path.string());
    for (const std::string& name : external_locations(parse_model(*file))) {
      const size_t digest_end = prefix.size() + kDigestDigits;
      if (name.starts_with(prefix) && name.size() > digest_end && name.substr(digest_end) == kDataSuffix &&
          name.find('/') == std::string::npos) {
        return path.parent_path() / name;
      }
    }
  } catch (const Error&) {
    return std::nullopt;  // There is no file, or it is no model.
  }
  return std::nullopt;
}

class Saver {
 public:
  Saver(const ModelDraft& model, const Original& original, const Destination& destination)
      : original_(original),
        path_(destination.path),
        file_(destination.path),
        header_(encode_header(model.opset) + original.model_notes),
        graph_(encode_graph(model.graph) + original.graph_notes) {
    for (const InitializerDraft& initializer : model.initializers) inside_.push_back(&initializer);
    if (file_size() > destination.largest_file) move_weights_out();
    if (file_size() > Destination{}.largest_file) {
      fail(ErrorCode::unsupported, destination.path,
           ": even without its weights, the graph is too large for a file");
    }
  }

  std::string save() {
    file_.write(header_ + encode_graph_header(graph_size()));
    file_.write(graph_);
    for (const InitializerDraft* initializer : inside_) {
      file_.write(encode_initializer(*initializer));
      write_elements(file_, *initializer);
    }
    file_.sync();

    const std::optional<fs::path> stale = earlier_data(path_);
    if (data_) data_->commit_as(data_path_.string());
    file_.commit();
    if (stale && *stale != data_path_ && !is_original(original_, *stale)) {
      std::error_code left_behind;  // It only takes space.
      fs::remove(*stale, left_behind);
    }
    return data_path_.string();
  }

 private:
  size_t graph_size() const {
    size_t size = graph_.size();
    for (const InitializerDraft* each : inside_)
      size += encode_initializer(*each).size() + each->tensor.bytes().size();
    return size;
  }

  int64_t file_size() const {
    const size_t size = graph_size();
    return static_cast<int64_t>(header_.size() + encode_graph_header(size).size() + size);
  }

  void move_weights_out() {
    const auto first = std::stable_partition(
        inside_.begin(), inside_.end(),
        [](const InitializerDraft* each) { return each->tensor.bytes().size() < kSmallestExternalTensor; });
    const std::span outside(first, inside_.end());
    if (outside.empty()) return;
    AtomicFile& data = data_.emplace(path_.string());
    DataDigest digest;
    ir::Ints offsets;
    int64_t end = 0;
    for (const InitializerDraft* weight : outside) {
      const std::string gap(-end & (kExternalAlignment - 1), '\0');
      data.write(gap);
      end = offsets.emplace_back(end + std::ssize(gap)) + std::ssize(weight->tensor.bytes());
      write_elements(data, *weight, &digest);
    }
    data.sync();

    const std::string location = cat(path_.filename().string(), ".", digest.text(), kDataSuffix);
    data_path_ = path_.parent_path() / location;
    refuse_to_overwrite(original_, data_path_.string());
    for (size_t i = 0; i < offsets.size(); ++i)
      graph_ += encode_initializer(*outside[i], location, offsets[i]);
    inside_.erase(first, inside_.end());
  }

  const Original& original_;
  fs::path path_;
  AtomicFile file_;
  std::string header_;
  /// All of it but the initializers that are `inside_` the model's file.
  std::string graph_;
  std::vector<const InitializerDraft*> inside_;
  std::optional<AtomicFile> data_;
  fs::path data_path_;
};

}  // namespace

void refuse_to_overwrite(const Original& original, const std::string& path) {
  if (is_original(original, path)) {
    fail(ErrorCode::invalid_argument, path,
         ": that is the model itself, or its external data; write to another file");
  }
}

std::string save(const ModelDraft& model, const Original& original, const Destination& destination) {
  refuse_to_overwrite(original, destination.path);
  return Saver(model, original, destination).save();
}

}  // namespace sprat::onnx
