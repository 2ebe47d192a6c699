#include "format/provided.h"

namespace sprat::format {
namespace {

class LentSection final : public Storage {
 public:
  LentSection(std::shared_ptr<WeightProvider> provider, size_t index, const Section& section)
      : provider_(std::move(provider)), index_(index), section_(section) {}
  LentSection(const LentSection&) = delete;
  LentSection& operator=(const LentSection&) = delete;
  ~LentSection() override {
    mapping_.reset();
    if (provided_) provider_->release(index_, section_, *provided_);
  }

  // Not the constructor's work, since the destructor must run if it fails.
  void borrow() {
    provided_ = provider_->provide(index_, section_);
    try {
      check(*provided_);
      if (!provided_->data)
        mapping_ = map_descriptor(provided_->descriptor, provided_->offset, section_.size);
    } catch (const Error& error) {
      throw error.within(cat("what the provider gave for section ", index_));
    }
  }

  std::span<const std::byte> bytes() const override {
    return mapping_ ? mapping_->bytes() : std::span(provided_->data, section_.size);
  }

 private:
  void check(const ProvidedSection& provided) const {
    if (!provided.data && provided.descriptor < 0) {
      fail(ErrorCode::invalid_argument, "it is null; give a pointer or a file descriptor");
    }
    if (provided.size < section_.size) {
      fail(ErrorCode::invalid_argument, "it has ", provided.size, " bytes; give all ", section_.size);
    }
    const uint64_t place = provided.data ? reinterpret_cast<uintptr_t>(provided.data) : provided.offset;
    if (place % section_.alignment != 0) {
      fail(ErrorCode::invalid_argument, "it is misaligned; make its ", provided.data ? "address" : "offset",
           " a multiple of ", section_.alignment);
    }
  }

  std::shared_ptr<WeightProvider> provider_;
  size_t index_;
  Section section_;
  std::optional<ProvidedSection> provided_;
  std::shared_ptr<const Storage> mapping_;
};

}  // namespace

std::shared_ptr<const Storage> ask_for(std::shared_ptr<WeightProvider> provider, size_t index,
                                       const Section& section) {
  auto lent = std::make_shared<LentSection>(std::move(provider), index, section);
  lent->borrow();
  return lent;
}

}  // namespace sprat::format
