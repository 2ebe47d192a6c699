// Pins the signatures of sprat.hpp: a change that fails here breaks the source of released programs.
// test_c_names.py pins sprat.h.
#include "c_api/fixture.h"

namespace sprat::testing {
namespace {

template <class Type, Type>
constexpr bool kIs = true;

using Floats = std::vector<float>;
using InputList = std::vector<sprat_input>;
using OutputList = std::vector<sprat_output>;
using Text = const char*;

static_assert(std::is_same_v<Program, v1::Program>);
static_assert(std::is_base_of_v<std::runtime_error, Exception> &&
              std::is_constructible_v<Exception, sprat_status, std::string>);
static_assert(kIs<sprat_status (Exception::*)() const noexcept, &Exception::status>);
static_assert(kIs<void (*)(sprat_status), check>);
static_assert(kIs<sprat_model (*)(), sized<sprat_model>>);

static_assert(dtype_for<float>() == SPRAT_FLOAT32 && dtype_for<uint16_t>() == SPRAT_UINT16);
static_assert(kIs<sprat_input (*)(Text, const Floats&, const std::vector<int64_t>&), input_from>);
static_assert(kIs<sprat_output (*)(Text), output_into> && kIs<sprat_output (*)(Text, Floats&), output_into>);
static_assert(kIs<sprat_source (*)(Text), from_path>);
static_assert(kIs<sprat_source (*)(int, int64_t), from_descriptor>);
static_assert(kIs<sprat_source (*)(const void*, size_t), from_memory>);
static_assert(
    kIs<sprat_source (*)(const void*, size_t, sprat_provide_callback, sprat_release_callback, void*),
        from_provider>);

template <class Wrapper, class Object, class... Arguments>
constexpr bool kWraps =
    std::is_same_v<decltype(std::declval<const Wrapper&>().get()), Object*>&&
        std::is_constructible_v<Wrapper, Arguments...>&& std::is_nothrow_move_constructible_v<Wrapper>&&
            std::is_nothrow_move_assignable_v<Wrapper> &&
    !std::is_copy_constructible_v<Wrapper>;

static_assert(kWraps<Signal, sprat_signal>);
static_assert(kIs<void (Signal::*)(), &Signal::abort> && kIs<void (Signal::*)(), &Signal::reset>);
static_assert(kIs<void (Signal::*)(std::chrono::duration<double>), &Signal::set_timeout>);

static_assert(kWraps<Profile, sprat_profile>);
static_assert(kIs<void (Profile::*)(void (*)(const sprat_profile_event&)) const, &Profile::visit>);

static_assert(kWraps<Device, sprat_device> && kWraps<Device, sprat_device, Text>);
static_assert(kWraps<Device, sprat_device, sprat_vulkan_handles> &&
              kWraps<Device, sprat_device, sprat_vulkan_handles, Text>);
static_assert(kIs<void (Device::*)(), &Device::retire>);
static_assert(kIs<void (*)(void (*)(const sprat_device_counters&)), &Device::visit_counters>);
static_assert(kWraps<WarmScope, sprat_warm_scope>);

static_assert(kWraps<Value, sprat_value, sprat_value*> &&
              kWraps<Value, sprat_value, const Device&, const void*, size_t>);
static_assert(kIs<void (Value::*)(void*, size_t) const, &Value::read>);
static_assert(kIs<void (Value::*)(const void*, size_t), &Value::write>);

static_assert(kWraps<Batch, sprat_batch, const Device&>);
static_assert(kIs<Value (Batch::*)(const sprat_dispatch&), &Batch::enqueue>);
static_assert(kIs<void (Batch::*)(const Value&), &Batch::keep>);
static_assert(kIs<sprat_statistics (Batch::*)(), &Batch::end>);

static_assert(kWraps<Summary, sprat_summary, sprat_source>);
static_assert(kIs<const sprat_info& (Summary::*)() const&, &Summary::info>);

static_assert(kWraps<Program, sprat_program, sprat_program*>);
static_assert(
    kIs<Program (*)(const std::vector<sprat_model>&, const sprat_compile_options*), &Program::compile>);
static_assert(kIs<Program (*)(Text, const sprat_compile_options*), &Program::compile>);
static_assert(kIs<Program (*)(const sprat_source&, const sprat_load_options*), &Program::load>);
static_assert(
    kIs<std::future<Program> (*)(const sprat_source&, const sprat_load_options*), &Program::load_async>);
static_assert(kIs<const sprat_info& (Program::*)() const&, &Program::info>);
static_assert(kIs<void (Program::*)(Text, sprat_signal*) const, &Program::save>);
static_assert(kIs<size_t (Program::*)(void*, size_t, sprat_signal*) const, &Program::save_to_memory>);
static_assert(kIs<void (Program::*)(sprat_signal*) const, &Program::self_test>);

static_assert(kWraps<State, sprat_state, const Program&>);
static_assert(kIs<void (State::*)(), &State::reset>);
static_assert(kIs<void (State::*)(sprat_output&) const, &State::read>);
static_assert(kIs<void (State::*)(const sprat_input&), &State::write>);

static_assert(kWraps<Session, sprat_session, const Program&> &&
              kWraps<Session, sprat_session, const Program&, Text>);
static_assert(kIs<void (Session::*)(const InputList&, OutputList&, const sprat_run_options*), &Session::run>);
static_assert(kIs<std::future<void> (Session::*)(const InputList&, OutputList&, const sprat_run_options*),
                  &Session::run_async>);
static_assert(kIs<sprat_statistics (Session::*)() const, &Session::statistics>);
static_assert(kIs<int64_t (Session::*)() const, &Session::memory>);
static_assert(kIs<void (Session::*)(int64_t), &Session::limit_memory> &&
              kIs<void (Session::*)(), &Session::trim>);

// The arguments that may be left out.
template <class P, class S>
constexpr bool kHasDefaults = requires(const P& program, S& session, sprat_source source,
                                       OutputList& outputs) {
  from_descriptor(0);
  P::compile("model.onnx");
  P::compile(std::vector<sprat_model>());
  P::load(source);
  P::load_async(source);
  program.save("model.sprat");
  program.save_to_memory(nullptr, 0);
  program.self_test();
  session.run({input_from("x", Floats(), {0})}, outputs);
  session.run_async({}, outputs);
};
static_assert(kHasDefaults<Program, Session>);

}  // namespace
}  // namespace sprat::testing
