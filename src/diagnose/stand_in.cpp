#include "diagnose/stand_in.h"

#include "devices/named_backends.h"

namespace sprat::diagnose {
namespace {

class StandIn final : public backend::Backend {
 public:
  StandIn(std::shared_ptr<const Backend> real, bool takes_all)
      : real_(std::move(real)), takes_all_(takes_all) {}

  std::string_view name() const override { return real_->name(); }
  backend::Limits limits() const override { return real_->limits(); }
  backend::Overhead overhead() const override { return real_->overhead(); }
  bool holds_halves(backend::Precision precision) const override { return real_->holds_halves(precision); }
  std::optional<std::string> refusal(const ir::Node& node) const override {
    return takes_all_ ? std::nullopt : real_->refusal(node);
  }
  std::vector<backend::Group> groups(const ir::Graph& graph) const override {
    return takes_all_ ? std::vector<backend::Group>() : real_->groups(graph);
  }
  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision /*precision*/) const override {
    return reference_->compile(std::move(parts), pool, backend::Precision::fp32);
  }

 private:
  std::shared_ptr<const Backend> real_;
  std::shared_ptr<const Backend> reference_ = devices::backend_named("reference");
  bool takes_all_;
};

}  // namespace

std::shared_ptr<const backend::Backend> stand_in_for(std::shared_ptr<const backend::Backend> real,
                                                     bool takes_all) {
  return std::make_shared<StandIn>(std::move(real), takes_all);
}

}  // namespace sprat::diagnose
