#include "ir/serialize.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "harness/errors.h"
#include "harness/random_graph.h"
#include "ir/attribute_fields.h"
#include "ir/text.h"

namespace sprat::ir {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Bytes = std::vector<std::byte>;

/// Printable bytes as they are, and the others as <number>.
std::string spelt(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    const auto code = static_cast<int>(byte);
    text += code >= 'A' && code <= 'z' ? cat(static_cast<char>(code)) : cat('<', code, '>');
  }
  return text;
}

Bytes bytes_of_graph(const Graph& graph) {
  Writer out;
  out.graph(graph, [](const Value&) { return std::nullopt; });
  return out.take();
}

Graph graph_from(const Bytes& bytes) {
  Reader in(bytes);
  Graph graph = in.graph([](uint64_t, DType, const Ints&) -> Tensor { fail_damaged("a reference"); });
  in.expect_end();
  return graph;
}

std::vector<Graph> seed_graphs() {
  std::vector<Graph> graphs;
  for (const auto& entry : std::filesystem::directory_iterator(SPRAT_ROOT "/fuzz/seeds/text")) {
    std::ostringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    graphs.push_back(parse(text.str()));
  }
  return graphs;
}

bool could_be_a_part(const Graph& graph) {
  return std::ranges::none_of(graph.nodes(), [](const Node* node) { return belongs_to_runtime(node->op()); });
}

void expect_survives(const Graph& graph) {
  const Bytes bytes = bytes_of_graph(graph);
  const Graph again = graph_from(bytes);
  ASSERT_EQ(print(again, {.canonical = true}), print(graph, {.canonical = true}));
  const std::vector<Node*> before = graph.nodes();
  for (size_t i = 0; const Node* node : again.nodes()) {
    EXPECT_EQ(node->output()->type(), before[i]->output()->type());
    EXPECT_EQ(node->origin.sources(), before[i++]->origin.sources());
  }
  EXPECT_TRUE(bytes_of_graph(again) == bytes);
}

TEST(Bytes, NumbersHaveTheDocumentedEncodings) {
  ByteWriter out;
  out.number(300);
  out.integer(-2);
  out.u32(0x01020304);
  out.f32(2);
  out.text("ab");
  EXPECT_EQ(spelt(out.bytes()), "<172><2><3><4><3><2><1><0><0><0><64><2>ab");
  for (const int64_t value : {INT64_MIN, int64_t{-1}, int64_t{0}, int64_t{64}, INT64_MAX}) {
    ByteWriter each;
    each.integer(value);
    each.number(value);
    each.u64(value);
    ByteReader in(each.bytes());
    EXPECT_EQ(in.integer(), value);
    EXPECT_EQ(in.number(), static_cast<uint64_t>(value));
    EXPECT_EQ(in.u64(), static_cast<uint64_t>(value));
    EXPECT_EQ(in.remaining(), 0);
  }
}

TEST(Bytes, WhatCannotBeReadIsDamage) {
  const auto error_for = [](const std::vector<uint8_t>& bytes, void (*read)(ByteReader&)) {
    ByteReader in(std::as_bytes(std::span(bytes)));
    return error_of([&] { read(in); });
  };
  const auto damage = [](const char* cause) { return AllOf(StartsWith("damaged_binary"), HasSubstr(cause)); };
  const auto number = [](ByteReader& in) { in.number(); };
  const std::vector<uint8_t> largest = {255, 255, 255, 255, 255, 255, 255, 255, 255, 1};
  EXPECT_THAT(error_for({128}, number), damage("cut short"));
  EXPECT_THAT(error_for({128, 0}, number), damage("shortest form"));
  EXPECT_THAT(error_for(std::vector<uint8_t>(11, 255), number), damage("overflows"));
  EXPECT_THAT(error_for(largest, [](ByteReader& in) { in.size(); }), damage("too large"));
  EXPECT_THAT(error_for(largest, [](ByteReader& in) { in.blob(); }), damage("cut short"));
  EXPECT_THAT(error_for({2, 0, 0, 0}, [](ByteReader& in) { in.count(2); }), damage("cannot fit"));
  EXPECT_THAT(error_for({3}, [](ByteReader& in) { in.index(3, "part"); }), damage("no part 3"));
  EXPECT_THAT(error_for({2}, [](ByteReader& in) { in.flag(); }), damage("not 0 or 1"));
  EXPECT_THAT(error_for({0}, [](ByteReader& in) { in.expect_end(); }), damage("follow the end"));
}

TEST(Serialize, AGraphHasTheDocumentedEncoding) {
  EXPECT_EQ(spelt(bytes_of_graph(parse(R"(graph (%x: bool[2*s1+3]) {
    %c = constant bool[1] {1}
    %j = concat(%x, %c) from A "n"
    %y = reduce(%j) kind=max from A "n", A "m"
    return %y
  })"))),
            "<1><0><4>bool<1><0><0><6>symbol<2><2><6><4><1><0>"  // The input.
            "<1><1><1><2><0><1>"                                 // The constant.
            "<2><0><6>concat<0><2><0><1><1><0><0><1>A<1>n"       // The nodes.
            "<0><6>reduce<1><0><4>kind<0><3>max<1><2><2><1><0><4><1>m"
            "<1><3>");
}

// Files leave out a field that has its default, so a change here would change what they mean.
TEST(Serialize, DefaultsAreZeroOrEmptyButForThoseDocumented) {
  std::vector<std::string> others;
  for (int i = 0; i < kOpCount; ++i) {
    Attributes attributes = default_attributes(static_cast<Op>(i));
    for (const Field& field : fields_of(attributes)) {
      const std::string value = std::visit(
          []<class Place>(Place place) -> std::string {
            if constexpr (std::is_same_v<Place, Choice>) {
              return cat(place.names[*place.index]);
            } else if constexpr (requires { place->size(); }) {
              return cat(place->size());
            } else {
              return cat(*place);
            }
          },
          field.place);
      if (value != "0") others.push_back(cat(static_cast<Op>(i), '.', field.name, '=', value));
    }
  }
  EXPECT_THAT(others,
              ::testing::UnorderedElementsAre(
                  "clamp.low=-inf", "clamp.high=inf", "cast.to=float32", "pad.mode=constant",
                  "scatter_elements.mode=replace", "scatter_nd.mode=replace", "reduce.kind=sum",
                  "conv.groups=1", "integer_conv.groups=1", "pool.kind=max", "call.dtype=float32",
                  "foreign.dtype=float32", "attention.scale=1", "matmul.rounding=none",
                  "integer_matmul.rounding=none", "conv.rounding=none", "integer_conv.rounding=none"));
}

TEST(Serialize, TheSeedsSurvive) {
  for (const Graph& graph : seed_graphs()) {
    if (could_be_a_part(graph)) expect_survives(graph);
    Writer out;
    for (const Node* node : graph.nodes()) out.operation(node->op(), node->attributes());
    for (const Requirement& requirement : graph.requirements()) out.requirement(requirement);
    Reader in(out.bytes());
    for (const Node* node : graph.nodes()) {
      const Operation read = in.operation();
      EXPECT_TRUE(read.op == node->op() && read.attributes == node->attributes()) << to_string(node->op());
    }
    for (const Requirement& wanted : graph.requirements()) {
      const Requirement read = in.requirement();
      EXPECT_TRUE(read.relation == wanted.relation && read.left == wanted.left && read.right == wanted.right);
      EXPECT_EQ(read.complaint, wanted.complaint);
      EXPECT_EQ(read.origin.sources(), wanted.origin.sources());
    }
  }
}

TEST(Serialize, RandomGraphsSurvive) {
  int parts = 0;
  for (uint64_t seed = 0; seed < testing::random_graph_count(100); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = testing::random_graph(seed);
    if (!could_be_a_part(graph)) continue;
    expect_survives(graph);
    ++parts;
  }
  EXPECT_GT(parts, 50);
}

TEST(Serialize, RandomSizesKeepTheirForm) {
  std::mt19937 random(1);  // NOLINT(cert-*,bugprone-random-generator-seed): the same cases each time.
  const std::array<Dim (*)(const Dim&, const Dim&), 9> functions = {operator+, operator-, operator*,
                                                                    floor_div, ceil_div,  floor_mod,
                                                                    min,       max,       broadcast};
  for (int round = 0; round < 100; ++round) {
    Shape sizes = {Dim(Symbol{0}), Dim(Symbol{1}), Dim(Symbol{2, false}), 2, 3, -5};
    while (sizes.size() < 24) {
      const Dim a = sizes[random() % sizes.size()];
      const Dim b = sizes[random() % sizes.size()];
      if (b != 0) sizes.push_back(functions.at(random() % functions.size())(a, b));
    }
    Writer out;
    out.shape(sizes);
    ASSERT_EQ(join(Reader(out.bytes()).shape(), "\n"), join(sizes, "\n"));
  }
}

TEST(Serialize, ASharedSubexpressionIsStoredOnce) {
  const Dim other(Symbol{1});
  Dim size(Symbol{0});
  // Written out, this doubles with each step.
  for (int step = 0; step < 200; ++step) size = floor_div(size + 1, other) + floor_mod(size, other);
  Dim power = Dim(Symbol{0}) + other + Dim(Symbol{2});
  for (int step = 0; step < 6; ++step) power = power * power;
  Writer out;
  out.dim(size);
  EXPECT_LT(out.size(), 200 * 64);
  out.dim(power);
  Reader in(out.bytes());
  EXPECT_TRUE(in.dim() == size);
  EXPECT_TRUE(in.dim() == power);
}

TEST(Serialize, ConstantsMayGoByReference) {
  const Graph graph = parse("graph () { %a = constant int8[2,3] random(1)\n return %a }");
  const Tensor& original = *graph.outputs()[0]->constant();
  Writer out;
  out.graph(graph, [](const Value&) { return 7; });
  const Graph again = Reader(out.bytes()).graph([&](uint64_t reference, DType dtype, const Ints& shape) {
    EXPECT_EQ(cat(reference, ' ', dtype, ' ', join(shape)), "7 int8 2,3");
    return original;
  });
  EXPECT_EQ(again.outputs()[0]->constant()->bytes().data(), original.bytes().data());
}

/// Words are written as names, and all else as numbers.
std::string error_reading(const std::string& items, void (*read)(Reader&)) {
  Writer out;
  std::istringstream stream(items);
  for (std::string item; stream >> item;) item[0] > '9' ? out.name(item) : out.number(std::stoull(item));
  Reader in(out.bytes());
  return error_of([&] { read(in); });
}

TEST(Serialize, ANewNameIsOfAnotherVersion) {
  const auto operation = [](Reader& in) { in.operation(); };
  const auto unknown = [](const char* what) { return AllOf(StartsWith("other_version"), HasSubstr(what)); };
  EXPECT_THAT(error_reading("rope 0", operation), unknown(R"(operator "rope")"));
  EXPECT_THAT(error_reading("gelu 1 fast 1", operation), unknown(R"(gelu attribute "fast")"));
  EXPECT_THAT(error_reading("pad 1 mode mirror", operation), unknown(R"(value "mirror")"));
  EXPECT_THAT(error_reading("cast 1 to int4", operation), unknown(R"(element type "int4")"));
  EXPECT_THAT(error_reading("0 gcd", [](Reader& in) { in.dim(); }), unknown(R"("gcd")"));
}

TEST(Serialize, WhatCannotBeIsDamage) {
  const auto damage = [](const char* cause) { return AllOf(StartsWith("damaged_binary"), HasSubstr(cause)); };
  const auto dim = [](Reader& in) { in.dim(); };
  const auto tensor = [](Reader& in) { in.tensor(); };
  const auto graph = [](Reader& in) { in.graph({}); };
  EXPECT_THAT(error_reading("0 symbol 2097152", dim), damage("is not below"));
  EXPECT_THAT(error_reading("0 symbol 2 0 symbol 3", dim), damage("a size in one place"));
  EXPECT_THAT(error_reading("0 floor_div 2 1 2 1 0", dim), damage("divided by zero"));
  EXPECT_THAT(error_reading("0 min 1 1 2", dim), damage("has 1 operands"));
  EXPECT_THAT(error_reading("2 0 2 1 0", dim), damage("no atom 0"));
  EXPECT_THAT(error_reading("2 18446744073709551614 2 0", dim), damage("overflows"));
  std::string nested = "0 symbol 0";
  for (int depth = 0; depth <= kMaxDimDepth; ++depth) nested += cat(" 0 group 1 2 2 2 1 ", depth);
  EXPECT_THAT(error_reading(nested, dim), damage("nests more than"));
  EXPECT_THAT(error_reading("bool 1 2 2", tensor), damage("more than 0 and 1"));
  EXPECT_THAT(error_reading("int8 1 1", tensor), damage("negative size"));
  EXPECT_THAT(error_reading("int8 1 2000000000000", tensor), damage("cut short"));
  EXPECT_THAT(error_reading("0 0 1 neg 0 1 0 0", graph), damage("no value 0"));
  EXPECT_THAT(error_reading("1 bool 0 0 1 neg 0 1 0 0", graph), damage("takes numbers"));
  EXPECT_THAT(error_reading("0 0 1 dims 0 0 0", graph), damage("only the runtime"));
}

TEST(Serialize, AnyDamageGivesAnErrorOrAValidGraph) {
  for (const Graph& graph : seed_graphs()) {
    if (!could_be_a_part(graph)) continue;
    const Bytes whole = bytes_of_graph(graph);
    for (size_t at = 0; at < whole.size(); ++at) {
      Bytes changed = whole;
      changed[at] ^= std::byte{1} << (at % 8);
      ASSERT_THAT(error_of([&] { graph_from(changed); }),
                  AnyOf(StartsWith("damaged_binary"), StartsWith("other_version"), "no error"));
      ASSERT_THAT(error_of([&] {
                    graph_from({whole.data(), whole.data() + at});
                  }),
                  StartsWith("damaged_binary"));
    }
  }
}

}  // namespace
}  // namespace sprat::ir
