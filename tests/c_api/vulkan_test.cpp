#ifdef SPRAT_HAS_VULKAN
#include "c_api/fixture.h"
#include "harness/validation.h"

namespace sprat::testing {
namespace {

constexpr std::string_view kAddingOne = R"(#version 450
  layout(binding = 0) readonly buffer In { float xs[]; };
  layout(binding = 1) writeonly buffer Out { float ys[]; };
  void main() { ys[gl_WorkGroupID.x] = xs[gl_WorkGroupID.x] + 1; })";
constexpr size_t kRowBytes = kWidth * sizeof(float);

class OnAppsDevice : public ::testing::Test {
 protected:
  OnAppsDevice() {
    const vulkan::Handles own = owner_->handles();
    const sprat_vulkan_handles handles = {
        sizeof handles,  own.get_instance_proc_addr, own.instance, own.physical_device, own.device, own.queue,
        own.queue_family};
    check(sprat_vulkan_adopt(&handles, "vulkan:workers=2", &device_));
  }
  ~OnAppsDevice() override { sprat_release(device_); }

  Program program() const {
    const char* backend = "vulkan";
    return compiled(scaling_model(3),
                    {.backends = &backend, .backend_count = 1, .devices = &device_, .device_count = 1});
  }

  Value row_of(float number) const {
    sprat_value* value = nullptr;
    check(sprat_value_create(device_, std::vector(kWidth, number).data(), kRowBytes, &value));
    return Value(value);
  }

  static std::vector<float> read(const Value& value) {
    std::vector<float> row(kWidth);
    value.read(row.data(), kRowBytes);
    return row;
  }

  static sprat_dispatch adding_one(std::span<sprat_value* const> inputs) {
    return {sizeof(sprat_dispatch), kAddingOne.data(), kAddingOne.size(), inputs.data(),
            inputs.size(),          kRowBytes,         {kWidth, 1, 1}};
  }

  std::unique_ptr<vulkan::Backend> owner_ = validated_vulkan();
  sprat_device* device_ = nullptr;
};

TEST_F(OnAppsDevice, AModelRunsFromItsBinaryAndHasStatistics) {
  const Saved saved(program());
  const sprat_load_options options = {.struct_size = sizeof options, .devices = &device_, .device_count = 1};
  Session session(Program::load(saved.source(), &options));
  EXPECT_EQ(factor_of(session), 6);
  EXPECT_EQ(session.statistics().weight_uploads, 2);
  EXPECT_EQ(factor_of(session), 6);
  const sprat_statistics warm = session.statistics();
  EXPECT_EQ(warm.upload_bytes, 2 * kRowBytes);
  EXPECT_EQ(warm.submissions, 1);
  EXPECT_EQ(warm.weight_uploads + warm.compilations + warm.allocations, 0);
  EXPECT_GT(warm.device_seconds, 0);

  check(sprat_vulkan_retire(device_));
  EXPECT_THROW(factor_of(session), std::exception);
  sprat_batch* batch = nullptr;
  EXPECT_TRUE(gives(SPRAT_DEVICE_FAILED, "retired", sprat_batch_begin(device_, &batch)));
}

TEST_F(OnAppsDevice, AShaderFeedsAModelWithNoTransfer) {
  const Value x = row_of(1);
  const Value y = row_of(0);
  sprat_batch* batch = nullptr;
  check(sprat_batch_begin(device_, &batch));
  const std::array inputs = {x.get()};
  const sprat_dispatch dispatch = adding_one(inputs);
  sprat_value* two = nullptr;
  check(sprat_batch_enqueue(batch, &dispatch, &two));

  Session session(program());
  const sprat_input input = {
      .bytes = kRowBytes, .dtype = SPRAT_FLOAT32, .rank = 2, .shape = {1, kWidth}, .value = two};
  sprat_output output = {.value = y.get()};
  check(sprat_run(session.get(), &input, 1, &output, 1, nullptr));
  EXPECT_EQ(session.statistics().uploads + session.statistics().downloads, 0);
  EXPECT_THAT(read(y), Each(12));

  output.value = two;
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "overlap", sprat_run(session.get(), &input, 1, &output, 1, nullptr)));
  output.value = y.get();
  check(sprat_batch_end(batch, nullptr));
  EXPECT_TRUE(
      gives(SPRAT_INVALID_HANDLE, "expired", sprat_run(session.get(), &input, 1, &output, 1, nullptr)));
  sprat_release(two);
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "outside a run", sprat_batch_enqueue(batch, &dispatch, &two)));
  sprat_release(batch);
}

TEST_F(OnAppsDevice, OneCallDispatchesOrComputes) {
  const Value x = row_of(4);
  const std::array inputs = {x.get()};
  sprat_dispatch dispatch = adding_one(inputs);
  sprat_value* output = nullptr;
  check(sprat_vulkan_dispatch(device_, &dispatch, &output));
  std::vector<float> row = read(Value(output));
  EXPECT_THAT(row, Each(5));

  dispatch = adding_one({});
  const sprat_bytes bytes = {row.data(), kRowBytes};
  check(sprat_vulkan_compute(device_, &dispatch, &bytes, 1, row.data()));
  EXPECT_THAT(row, Each(6));
  EXPECT_TRUE(
      gives(SPRAT_INVALID_ARGUMENT, "has only 128 bytes", sprat_value_read(x.get(), row.data(), 129)));
  EXPECT_TRUE(gives(SPRAT_INVALID_ARGUMENT, "not a Vulkan one", sprat_vulkan_retire(Device().get())));
}

TEST(Adapters, AreListedWithTheirKind) {
  std::vector<std::string> kinds;
  const auto note = [](void* user, const sprat_adapter* adapter) {
    static_cast<std::vector<std::string>*>(user)->emplace_back(adapter->kind);
  };
  check(sprat_vulkan_adapters_visit(note, &kinds));
  ASSERT_FALSE(kinds.empty());
  EXPECT_EQ(kinds.back(), "software") << "lavapipe is installed, and comes after any GPU";
}

}  // namespace
}  // namespace sprat::testing
#endif
