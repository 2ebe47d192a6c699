#include "backends/vulkan/device/pipelines.h"

#include <algorithm>

#include "base/signal.h"

namespace sprat::vulkan {
namespace {

constexpr std::chrono::milliseconds kSignalPoll{2};

std::string key_of(const PipelineSpec& spec) {
  return cat(spec.bindings.has_uniform, ' ', spec.bindings.storage, ' ', join(spec.constants), ' ',
             spec.code_key);
}

}  // namespace

Pipelines::Pipelines(Device& device, const Options& options)
    : device_(device), driver_cache_(device, options.cache), most_workers_(options.workers) {
  workers_.reserve(most_workers_);
}

Pipelines::~Pipelines() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  has_job_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

std::shared_ptr<const Pipeline> Pipelines::request(PipelineSpec spec) {
  Recent entry = {{key_of(spec), nullptr}};
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(entry.front().first); found != by_key_.end()) {
    const Recent::iterator known = found->second;
    if (!known->second->failure) {
      recent_.splice(recent_.begin(), recent_, known);
      ++backend::statistics().cache_hits;
      return known->second;
    }
    by_key_.erase(found);
    recent_.erase(known);
  }

  if (workers_.size() < std::min(most_workers_, busy_ + jobs_.size() + 1)) {
    try {
      workers_.emplace_back([this] { work(); });
    } catch (const std::system_error& error) {
      if (workers_.empty())
        fail(ErrorCode::out_of_memory, "cannot start a thread to compile pipelines: ", error.what());
    }
  }
  const auto& pipeline = entry.front().second = std::make_shared<Pipeline>();
  jobs_.push_back({std::move(spec), pipeline});
  has_job_.notify_one();
  by_key_.emplace(entry.front().first, entry.begin());
  recent_.splice(recent_.begin(), entry);
  ++backend::statistics().compilations;
  // Those that are still pending stay, so that none is compiled twice at once.
  while (recent_.size() > kCapacity && recent_.back().second->is_done) {
    by_key_.erase(recent_.back().first);
    recent_.pop_back();
  }
  return pipeline;
}

void Pipelines::wait(const Pipeline& pipeline) {
  std::unique_lock lock(mutex_);
  if (!pipeline.is_done) {
    const backend::PhaseTimer timer(&backend::Statistics::compile_seconds);
    while (!has_result_.wait_for(lock, kSignalPoll, [&] { return pipeline.is_done; })) {
      lock.unlock();
      check_signal();
      lock.lock();
    }
  }
  if (pipeline.failure) std::rethrow_exception(pipeline.failure);
  backend::Statistics& statistics = backend::statistics();
  if (statistics.compilations > 0)
    statistics.peak_busy_workers = std::max(statistics.peak_busy_workers, pipeline.busy_workers);
}

void Pipelines::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_job_.wait(lock, [&] { return is_closing_ || !jobs_.empty(); });
    if (is_closing_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    job.pipeline->busy_workers = static_cast<int64_t>(++busy_);
    lock.unlock();
    std::exception_ptr failure;
    try {
      compile(job.spec, *job.pipeline);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    --busy_;
    job.pipeline->failure = failure;
    job.pipeline->is_done = true;
    has_result_.notify_all();
  }
}

const Pipelines::Layouts& Pipelines::layouts_for(Bindings bindings) {
  const std::lock_guard lock(mutex_);
  if (const auto found = layouts_.find(bindings); found != layouts_.end()) return found->second;
  std::vector<VkDescriptorSetLayoutBinding> list;
  const auto add = [&](VkDescriptorType type) {
    list.push_back({static_cast<uint32_t>(list.size()), type, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr});
  };
  if (bindings.has_uniform) add(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
  for (uint32_t i = 0; i < bindings.storage; ++i) add(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);

  const Api& api = device_.api();
  Layouts layouts;
  const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = static_cast<uint32_t>(list.size()),
                                               .pBindings = list.data()};
  layouts.set =
      device_.make(api.CreateDescriptorSetLayout, api.DestroyDescriptorSetLayout, set, "make a set layout");
  VkDescriptorSetLayout only_set = layouts.set.get();
  const VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes};
  const VkPipelineLayoutCreateInfo whole = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                            .setLayoutCount = 1,
                                            .pSetLayouts = &only_set,
                                            .pushConstantRangeCount = bindings.has_uniform ? 0U : 1U,
                                            .pPushConstantRanges = &pushed};
  layouts.pipeline =
      device_.make(api.CreatePipelineLayout, api.DestroyPipelineLayout, whole, "make a pipeline layout");
  return layouts_.emplace(bindings, std::move(layouts)).first->second;
}

void Pipelines::compile(const PipelineSpec& spec, Pipeline& pipeline) {
  const std::vector<uint32_t> code = spec.spirv();
  const Device::Use use(device_);
  const Api& api = device_.api();
  const Layouts& layouts = layouts_for(spec.bindings);
  const std::string action = cat("compile ", spec.name, " on ", in_quotes(device_.adapter().name));
  const VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size() * sizeof(uint32_t),
                                           .pCode = code.data()};
  const Owned<VkShaderModule> module =
      device_.make(api.CreateShaderModule, api.DestroyShaderModule, source, action);

  constexpr uint32_t kWord = sizeof(uint32_t);
  std::vector<VkSpecializationMapEntry> entries;
  entries.reserve(spec.constants.size());
  for (uint32_t id = 0; id < spec.constants.size(); ++id) entries.push_back({id, id * kWord, kWord});
  const VkSpecializationInfo constants = {static_cast<uint32_t>(entries.size()), entries.data(),
                                          entries.size() * kWord, spec.constants.data()};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = entries.empty() ? nullptr : &constants},
      .layout = layouts.pipeline.get()};
  pipeline.handle = device_.own<VkPipeline>(
      [&](VkPipeline* made) {
        return api.CreateComputePipelines(device_.handle(), driver_cache_.handle(), 1, &info, nullptr, made);
      },
      api.DestroyPipeline, action);
  pipeline.bindings = spec.bindings;
  pipeline.set_layout = layouts.set.get();
  pipeline.layout = layouts.pipeline.get();
}

}  // namespace sprat::vulkan
