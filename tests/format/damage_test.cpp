#include "base/signal.h"
#include "format/fixture.h"
#include "format/structure.h"
#include "harness/literals.h"
#include "harness/temporary_folder.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(Damage, EveryCutIsAnError) {
  const Binary binary = saved(*built({{R"(graph (%x: int8[80]) {
    %c = constant int8[80] random(1) %y = add(%x, %c) return %y })"}}));
  const size_t structure = format::structure_bytes(binary);
  ASSERT_GT(binary.size(), structure);
  const format::LoadOptions options = usual();
  const auto lender = std::make_shared<Lender>(binary);
  for (size_t length = 1; length < binary.size(); ++length) {
    const Binary cut(binary.begin(), binary.begin() + length);
    ASSERT_TRUE(error_of([&] { loaded(cut, options); }).starts_with("damaged_binary: the binary is cut off"))
        << length;
    if (length >= structure) continue;
    ASSERT_THAT(error_of([&] { format::load_provided(cut, lender, options); }), HasSubstr("cut off"));
  }
}

TEST(Damage, EveryChangedByteOfTheStructureIsAnError) {
  Binary binary = saved(*built(flow_build()));
  const size_t structure = format::structure_bytes(binary);
  for (size_t at = 0; at < structure; ++at) {
    const auto bit = static_cast<std::byte>(1 << (at % 8));
    binary[at] ^= bit;
    const bool is_version = at >= 12 && at < 16;
    ASSERT_THAT(error_of([&] { loaded(binary); }),
                StartsWith(is_version ? "other_version" : "damaged_binary"))
        << at;
    binary[at] ^= bit;
  }
}

TEST(Damage, WeightsAndPaddingAreCheckedOnRequest) {
  const Binary binary = saved(*built(flow_build()));
  const format::Summary summary = format::verify(binary);
  const auto changed_at = [&](int64_t at) {
    Binary changed = binary;
    changed[at] ^= std::byte{1};
    return changed;
  };
  int64_t end = summary.structure_bytes;
  for (const format::Section& section : summary.sections) {
    for (const int64_t at : {end, section.offset - 1}) {
      EXPECT_THAT(error_of([&] { format::verify(changed_at(at)); }),
                  HasSubstr(cat("byte ", at, " is padding")));
    }
    end = section.offset + section.size;
    for (const Binary& changed : {changed_at(section.offset), changed_at(end - 1)}) {
      const auto is_found = AllOf(StartsWith("damaged_binary"), HasSubstr("does not match its checksum"));
      EXPECT_THAT(error_of([&] { format::verify(changed); }), is_found);
      EXPECT_THAT(error_of([&] { loaded(changed, usual({.verify_weights = true})); }), is_found);
      EXPECT_EQ(error_of([&] { loaded(changed); }), "no error");
    }
  }
}

TEST(Damage, OtherFilesAreToldWhatTheyAre) {
  const std::string whole(characters(saved(*built(flow_build()))));
  const std::pair<std::string, const char*> cases[] = {
      {"", "it is empty"},
      {"\x08\x09\x12\x07pytorch", "looks like an ONNX model"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"<!DOCTYPE html>", "a web page"},
      {"A SPRAT is a fish", "not a context binary"},
      {std::string(whole).erase(6, 1), "text mode"},
      {std::string(whole).replace(0, 1, "\xef\xbf\xbd"), "text mode"},
      {whole.substr(0, 20000), "cut off: there are 20000 bytes"},
      {whole + "\r\n", "2 bytes follow the end"},
  };
  const TemporaryFolder folder;
  for (const auto& [contents, words] : cases) {
    const std::string path = folder.write("model.sprat", contents);
    EXPECT_THAT(error_of([&] { format::load_file(path, usual()); }),
                AllOf(StartsWith("damaged_binary: " + path), HasSubstr(words)));
    EXPECT_THAT(error_of([&] { format::verify(contents_of(path)); }), HasSubstr(words));
  }
}

// Anything but an Error fails the test, as does whatever a sanitiser sees.
TEST(Lies, AnyChangedByteWithRightChecksumsGivesAnErrorOrARun) {
  Build build = flow_build();
  build.fallback = false;
  const Binary binary = saved(*built(build));
  const Values inputs = flow_inputs(1, 1);
  const format::LoadOptions options = usual({.memory_limit = 1 << 20});
  const Warnings quiet;
  Signal signal;
  signal.set_timeout(std::chrono::seconds(1));
  int64_t runs = 0;
  for (int64_t at = 0; at < format::structure_bytes(binary); ++at) {
    for (const int step : {1, -1, 2}) {
      Binary changed = binary;
      changed[at] = static_cast<std::byte>(static_cast<int>(changed[at]) + step);
      repair_checksums(changed);
      const Signal::Claim claim(&signal);
      const SignalScope scope(claim);
      ASSERT_NO_THROW(runs += error_of([&] { outputs_of(loaded(changed, options), inputs); }) == "no error")
          << "byte " << at << " changed by " << step;
    }
  }
  EXPECT_GT(runs, 100) << "the names, at least, may be anything";
}

// The body of golden/flow.txt, to be changed.
struct Forgery {
  runtime::Routine& body() { return spec.methods[0].body; }
  runtime::Stage& stage(size_t index) { return body().stages.at(index); }
  runtime::PartCall& call() { return stage(0).calls.at(0); }
  runtime::Control& reading() { return *stage(0).control; }
  runtime::Control& loop() { return *stage(1).control; }
  runtime::Control& branch() { return *stage(2).control; }
  ir::TensorType& type(runtime::SlotId id) { return body().slots[id].type; }
  ir::Dim rows() { return type(body().inputs[0]).shape[0]; }
  Binary binary() const { return saved(runtime::Program(spec)); }

  runtime::ProgramSpec spec;
};

TEST(Lies, AreRefusedByTheLoad) {
  const ir::Dim stranger(ir::Symbol{99});
  const std::pair<std::function<void(Forgery&)>, const char*> cases[] = {
      {[](Forgery& f) { f.spec.methods[0].name = ""; }, "name is empty"},
      {[](Forgery& f) { f.spec.methods[0].signature = {}; }, "lists 0 values for 3"},
      {[](Forgery& f) { f.type(f.body().inputs[0]).shape[1] = 7; }, "its signature says otherwise"},
      {[](Forgery& f) { f.body().slots.emplace_back(); }, "never filled"},
      {[](Forgery& f) { f.call().inputs[0] = f.call().outputs[0]; }, "read before it is filled"},
      {[](Forgery& f) { f.call().outputs[0] = f.call().inputs[0]; }, "filled twice"},
      {[](Forgery& f) { f.call().inputs.push_back(f.call().inputs[0]); }, "has 1 values for its call's 2"},
      {[](Forgery& f) { f.stage(0).calls.push_back({f.call().part}); }, "no call, or several"},
      {[](Forgery& f) { f.type(f.call().outputs[0]).shape[1] = 39; }, "for its call's float32[s0,39]"},
      {[](Forgery& f) { f.type(f.call().outputs[0]).dtype = DType::i8; }, "float32 of rank 2 is needed"},
      {[](Forgery& f) { f.stage(0).symbols.clear(); }, "s0 is read where it is not known"},
      {[](Forgery& f) { f.stage(0).symbols.push_back(f.reading().symbols[0]); }, "i1 is read where"},
      {[&](Forgery& f) { f.stage(0).requirements[0].right = stranger; }, "s99 is read where"},
      {[&](Forgery& f) { f.type(f.loop().results[0]).shape[0] = stranger; }, "s99 is read where"},
      {[](Forgery& f) { f.body().input_sizes[0].axis = 1; }, "an axis that does not have it"},
      {[](Forgery& f) { f.body().input_sizes[0].axis = 40; }, "an axis that does not have it"},
      {[](Forgery& f) { f.reading().symbols.push_back(*f.rows().as_symbol()); }, "bound twice"},
      {[](Forgery& f) { f.reading().operands.clear(); }, "one tensor of int64"},
      {[](Forgery& f) { f.stage(1).size_lists[0].values.emplace_back(); }, "3 sizes for int64[2]"},
      {[](Forgery& f) { f.body().constants[0].tensor = literal("int8[3] {1}"); }, "3 bytes for a constant"},
      {[](Forgery& f) { f.body().constants[0].tensor = literal("int8[] {2}"); }, "neither 0 nor 1"},
      {[](Forgery& f) { f.loop().carried = 3; }, "a loop and its body disagree"},
      {[](Forgery& f) { f.loop().carried = 2; }, "is needed"},
      {[](Forgery& f) { f.loop().operands[0] = f.loop().operands[1]; }, "int64 of rank 0 is needed"},
      {[](Forgery& f) { f.branch().operands.pop_back(); }, "a branch and its region disagree"},
      {[](Forgery& f) { f.branch().operands[0] = f.branch().operands[1]; }, "bool of rank 0 is needed"},
      {[](Forgery& f) {
         for (int depth = 0; depth < ir::kMaxRegionDepth; ++depth) {
           runtime::Routine outer = {.stages = {{.control = runtime::Control{.op = ir::Op::loop}}}};
           outer.stages[0].control->regions.push_back(std::move(f.loop().regions[0]));
           f.loop().regions[0] = std::move(outer);
         }
       },
       "nest more than 64 deep"},
  };
  const ProgramPtr program = built(flow_build());
  for (const auto& [forge, words] : cases) {
    Forgery forgery = {program->spec()};
    forge(forgery);
    const Binary binary = forgery.binary();
    EXPECT_THAT(error_of([&] { loaded(binary); }), AllOf(StartsWith("damaged_binary"), HasSubstr(words)));
  }
}

TEST(Lies, AboutSizesAreRefusedByTheRun) {
  const std::pair<std::function<void(Forgery&)>, const char*> cases[] = {
      {[](Forgery& f) { f.type(f.call().outputs[0]).shape[0] = min(f.rows(), 2); },
       "2 in a call and 3 in its part"},
      {[](Forgery& f) { f.reading().symbols.push_back({99}); }, "given 1 sizes, and needs 2"},
      {[](Forgery& f) { f.type(f.loop().results[1]).shape[1] = f.rows() - 5; }, "would have the size -2"},
  };
  const ProgramPtr program = built(flow_build());
  for (const auto& [forge, words] : cases) {
    Forgery forgery = {program->spec()};
    forge(forgery);
    const ProgramPtr forged = loaded(forgery.binary());
    EXPECT_THAT(error_of([&] { outputs_of(forged, flow_inputs(3, 0)); }), HasSubstr(words));
  }

  Forgery careless = {built({{"graph (%a: int8[s0], %b: int8[s1]) { %y = add(%a, %b) return %y }"}})->spec()};
  careless.stage(0).requirements.clear();
  EXPECT_THAT(error_of([&] {
                outputs_of(loaded(careless.binary()), {literal("int8[9] {1}"), literal("int8[2] {1}")});
              }),
              HasSubstr("sizes 9 and 2"));
}

TEST(Lies, AboutPlacesAreRefused) {
  using format::Store;
  constexpr int64_t kPage = format::kSectionAlignment;
  const auto error_with = [](const Store& store) {
    format::Structure structure = {.methods = {{.name = "main", .body = {.stages = {{}}}}},
                                   .constant_store = store};
    return error_of([&] { format::summarize(format::write_structure(structure)); });
  };
  constexpr int64_t kHuge = int64_t{5} << 32;
  EXPECT_EQ(error_with({0, {{0, 9}, {kPage, kHuge}}, {{1, 1, 0}, {0}, {9, 0, 0}, {kHuge - 64, 1, 64}}}),
            "no error");
  const std::pair<Store, const char*> cases[] = {
      {{0, {{64, 9}}}, "section 0 is"},
      {{0, {{0, 0}}}, "section 0 is"},
      {{0, {{0, kPage + 1}, {kPage, 9}}}, "section 1 is"},
      {{0, {{0, INT64_MAX / 2}, {kPage, 9}}}, "section 0 is"},
      {{0, {{0, 9, 64, 1}}}, "no method"},
      {{0, {{0, 9}}, {{1, 1, 0}}}, "no section 1"},
      {{0, {{0, 9}}, {{10, 0, 0}}}, "a weight is"},
      {{0, {{0, 9}}, {{1, 0, 8}}}, "a weight is"},
      {{0, {{0, 99}}, {{65, 0, 0}, {1, 0, 64}}}, "a weight is"},
      {{0, {{0, 99}}, {{INT64_MAX, 0, INT64_MAX - 63}}}, "a weight is"},
  };
  for (const auto& [store, words] : cases) {
    EXPECT_THAT(error_with(store), AllOf(StartsWith("damaged_binary"), HasSubstr(words)));
  }
}

}  // namespace
}  // namespace sprat::testing
