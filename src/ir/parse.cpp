// Parses the text form; docs/graph.md has the grammar.
#include <algorithm>
#include <random>
#include <unordered_map>

#include "ir/attribute_fields.h"
#include "ir/infer.h"
#include "ir/scanner.h"
#include "ir/symbol_scope.h"
#include "ir/text.h"

namespace sprat::ir {
namespace {

constexpr int kMaxBracketDepth = 128;
constexpr int32_t kMaxSymbolId = 999'999;  // Bindings is an array, indexed by id.
/// A few characters can ask for a constant of any size.
constexpr int64_t kMaxConstantBytes = int64_t{256} << 20;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... message) {
  fail(ErrorCode::invalid_model, message...);
}

/// The engine's output is the same in every standard library; that of the distributions is not.
template <class T>
T random_element(std::mt19937& engine) {
  const auto bits = static_cast<uint32_t>(engine());
  if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int>(bits % 16) - (std::is_signed_v<T> ? 8 : 0));
  } else {
    constexpr int kBits = sizeof(T) == 2 ? 8 : 24;  // So few that none rounds up to 1.
    return static_cast<T>(static_cast<double>(bits >> (32 - kBits)) / (1 << (kBits - 1)) - 1);
  }
}

class Parser {
 public:
  explicit Parser(Scanner& scanner) : in_(scanner) {}

  Graph parse_file() {
    while (in_.accept("let")) {
      const std::string_view name = in_.word("a name such as d0");
      if (name[0] != 'd' || named_dims_.contains(name)) refuse("a size needs a new name that starts with d");
      in_.expect('=');
      named_dims_.emplace(name, parse_dim());
    }
    Graph graph = parse_graph(0);
    if (!in_.at_end()) in_.unexpected("the end");
    return graph;
  }

 private:
  struct Label {
    /// Tells values apart, even those of one name.
    std::string key;
    std::string name;
    size_t position;
  };
  struct Body {
    Graph graph;
    std::unordered_map<std::string, Value*> values;
    int depth = 0;
  };

  template <class Item>
  void parse_list(char open, char close, const Item& parse_item) {
    in_.expect(open);
    if (in_.accept(close)) return;
    do {
      parse_item();
    } while (in_.accept(','));
    in_.expect(close);
  }

  // Sizes

  Dim parse_dim(int depth = 0) {
    if (depth > kMaxBracketDepth) refuse("a size nests more than ", kMaxBracketDepth, " brackets deep");
    Dim sum;
    do {
      Dim term = parse_factor(depth);
      while (in_.accept('*')) term = term * parse_factor(depth);
      sum = sum + term;
    } while (in_.accept('+') || in_.peek() == '-');
    return sum;
  }

  Dim parse_factor(int depth) {
    const bool negative = in_.accept('-');
    if (const char next = in_.peek(); next >= '0' && next <= '9') {
      const auto magnitude = in_.number<uint64_t>("an integer");
      if (magnitude > uint64_t{INT64_MAX} + (negative ? 1 : 0)) refuse("the number does not fit 64 bits");
      return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
    }
    Dim factor;
    if (in_.accept('(')) {
      factor = parse_dim(depth + 1);
      in_.expect(')');
    } else {
      factor = parse_named_factor(depth);
    }
    return negative ? -factor : factor;
  }

  Dim parse_named_factor(int depth) {
    using Function = Dim (*)(const Dim&, const Dim&);
    static constexpr std::pair<std::string_view, Function> kFunctions[] = {{"floor_div", floor_div},
                                                                           {"ceil_div", ceil_div},
                                                                           {"floor_mod", floor_mod},
                                                                           {"min", min},
                                                                           {"max", max},
                                                                           {"broadcast", broadcast}};
    constexpr std::string_view kWanted = "a size such as 3, s0 or min(s0,8)";
    const std::string_view word = in_.word(kWanted);
    for (const auto& [name, function] : kFunctions) {
      if (name != word) continue;
      in_.expect('(');
      Dim result = parse_dim(depth + 1);
      in_.expect(',');
      do {
        result = function(result, parse_dim(depth + 1));
      } while (in_.accept(','));
      in_.expect(')');
      return result;
    }
    if (const auto found = named_dims_.find(word); found != named_dims_.end()) return found->second;

    Symbol symbol{.is_size = word[0] == 's'};
    const auto [end, error] = std::from_chars(word.data() + 1, word.data() + word.size(), symbol.id);
    if ((word[0] != 's' && word[0] != 'i') || error != std::errc() || end != word.data() + word.size()) {
      in_.unexpected(kWanted);
    }
    if (symbol.id > kMaxSymbolId) refuse("symbols are numbered up to ", kMaxSymbolId);
    if (symbols_.emplace(symbol.id, symbol).first->second != symbol) {
      refuse('s', symbol.id, " and i", symbol.id, " have the same number; renumber one");
    }
    return Dim(symbol);
  }

  void check_bound(const std::vector<Symbol>& symbols) const {
    if (const std::optional<Symbol> symbol = scope_.first_undefined(symbols)) {
      refuse(Dim(*symbol), " is not bound by an input or an earlier node");
    }
  }

  // Attributes

  void read(bool* value) {
    *value = in_.accept("true");
    if (!*value && !in_.accept("false")) in_.unexpected("true or false");
  }
  void read(int64_t* value) { *value = in_.number<int64_t>("an integer"); }
  void read(float* value) { *value = in_.number<float>("a float32"); }
  void read(std::string* value) { *value = in_.quoted(); }
  void read(Dim* value) { *value = parse_dim(); }
  void read(DType* value) {
    constexpr std::string_view kWanted = "an element type such as float32";
    const std::optional<DType> dtype = dtype_named(in_.word(kWanted));
    if (!dtype) in_.unexpected(kWanted);
    *value = *dtype;
  }
  void read(Choice choice) {
    const auto found = std::find(choice.names.begin(), choice.names.end(), in_.peek_word());
    if (found == choice.names.end()) in_.unexpected(cat("one of ", join(choice.names, ", ")));
    in_.expect(*found);
    *choice.index = static_cast<uint8_t>(found - choice.names.begin());
  }
  template <class T>
  void read(std::vector<T>* items) {
    parse_list('[', ']', [&] { read(&items->emplace_back()); });
  }

  Attributes parse_attributes(Op op) {
    Attributes attributes = default_attributes(op);
    const std::vector<Field> fields = fields_of(attributes);
    std::vector<std::string_view> names;
    names.reserve(fields.size());
    for (const Field& field : fields) names.push_back(field.name);
    std::vector<bool> given(fields.size());
    while (in_.at_assignment()) {
      const std::string_view name = in_.word("an attribute");
      const size_t index = std::find(names.begin(), names.end(), name) - names.begin();
      if (index == names.size()) {
        refuse(op, " has no attribute `", name, "`; it has ", names.empty() ? "none" : join(names, ", "));
      }
      if (given[index]) refuse('`', name, "` is given twice");
      given[index] = true;
      in_.expect('=');
      std::visit([&](auto place) { read(place); }, fields[index].place);
    }
    return attributes;
  }

  // Constants

  TensorType parse_type() {
    TensorType type;
    read(&type.dtype);
    read(&type.shape);
    check_limits(type);
    return type;
  }

  template <class T>
  T parse_element() {
    if constexpr (std::is_same_v<T, bool>) {
      if (in_.accept("1") || in_.accept("true")) return true;
      if (!in_.accept("0") && !in_.accept("false")) in_.unexpected("true or false");
      return false;
    } else {
      using Written = std::conditional_t<std::is_class_v<T>, double, T>;
      return static_cast<T>(in_.number<Written>(to_string(dtype_of<T>())));
    }
  }

  template <class T>
  void parse_elements(T* elements, int64_t count) {
    if (in_.accept("random")) {
      in_.expect('(');
      std::mt19937 engine(in_.number<uint32_t>("a seed"));
      in_.expect(')');
      for (int64_t i = 0; i < count; ++i) elements[i] = random_element<T>(engine);
      return;
    }
    int64_t given = 0;
    parse_list('{', '}', [&] {
      const T element = parse_element<T>();
      if (given < count) elements[given] = element;
      ++given;
    });
    if (given != count && given != 1)
      refuse("the constant has ", count, " elements, but ", given, " are given");
    for (int64_t i = given; i < count; ++i) elements[i] = elements[0];
  }

  Tensor parse_constant() {
    const TensorType type = parse_type();
    if (!is_static(type.shape)) refuse("a constant needs fixed sizes, not ", type);
    const int64_t count = element_count(type.shape).value();
    const int64_t bytes = count * size_of(type.dtype);
    if (bytes > constant_bytes_left_)
      refuse("the constants take more than ", kMaxConstantBytes >> 20, " MiB");
    constant_bytes_left_ -= bytes;
    Memory memory(bytes);
    visit_dtype(type.dtype, [&]<class T>(std::type_identity<T>) {
      parse_elements(reinterpret_cast<T*>(memory.data()), count);
    });
    return {type.dtype, to_ints(type.shape), std::move(memory)};
  }

  // Statements

  Label parse_label() {
    if (!in_.accept('%')) in_.unexpected("a value such as %x");
    Label label{.position = in_.position()};
    if (in_.peek() == '"') {
      label.name = in_.quoted();
      label.key = is_word(label.name) ? label.name : in_quotes(label.name);
    } else {
      label.key = in_.word("a name");
      if (label.key.find_first_not_of("0123456789") != std::string::npos) label.name = label.key;
    }
    if (in_.accept('#')) label.key += cat('#', in_.number<uint64_t>("a number"));
    return label;
  }

  void define(Body& body, const Label& label, Value* value) {
    value->name = label.name;
    if (body.values.emplace(label.key, value).second) return;
    in_.blame(label.position);
    refuse('%', label.key, " is defined twice");
  }

  Value* parse_operand(const Body& body) {
    const Label label = parse_label();
    if (const auto found = body.values.find(label.key); found != body.values.end()) return found->second;
    in_.blame(label.position);
    refuse('%', label.key, " is not defined", body.depth > 0 ? " in this region; pass it as an operand" : "");
  }

  Origin parse_origin() {
    Origin origin;
    if (!in_.accept("from")) return origin;
    do {
      std::string op_type = in_.peek() == '"' ? in_.quoted() : std::string(in_.word("an operator's name"));
      origin = origin.merged(Origin({std::move(op_type), in_.quoted()}));
    } while (in_.accept(','));
    return origin;
  }

  Requirement parse_requirement() {
    constexpr std::string_view kWanted = "equal, at_most, broadcasts_with or broadcasts_to";
    const std::optional<Relation> relation = relation_named(in_.word(kWanted));
    if (!relation) in_.unexpected(kWanted);
    Requirement requirement{.relation = *relation};
    in_.expect('(');
    requirement.left = parse_dim();
    in_.expect(',');
    requirement.right = parse_dim();
    in_.expect(')');
    requirement.complaint = in_.peek() == '"' ? in_.quoted() : cat(*relation, "({}, {}) does not hold");
    requirement.origin = parse_origin();
    return requirement;
  }

  void parse_node(Body& body, const std::vector<Label>& results) {
    const std::string_view name = in_.word(results.empty() ? "a statement or `return`" : "an operator");
    const size_t position = in_.position();
    const std::optional<Op> op = op_named(name);
    if (!op) refuse("there is no operator `", name, '`');
    NodeSpec spec{.op = *op};
    parse_list('(', ')', [&] { spec.inputs.push_back(parse_operand(body)); });
    spec.attributes = parse_attributes(*op);
    spec.origin = parse_origin();
    if (spec.origin.empty()) {
      std::string own_name;
      if (!results.empty()) own_name = results[0].name.empty() ? results[0].key : results[0].name;
      spec.origin = Origin({std::string(name), std::move(own_name)});
    }
    while (in_.peek_word() == "graph") spec.regions.push_back(parse_graph(body.depth + 1));

    in_.blame(position);
    const Node* node = body.graph.add_node(std::move(spec));
    const size_t bound = scope_.define_bound_by(*node).size();
    if (*op == Op::read_dims && bound != node->attrs<DimsAttrs>().values.size()) {
      refuse("read_dims needs symbols that nothing has bound yet");
    }
    check_bound(symbols_in(*node));
    if (results.size() != node->outputs().size()) {
      refuse(results.size(), " results are named, but this ", name, " has ", node->outputs().size());
    }
    for (size_t i = 0; i < results.size(); ++i) define(body, results[i], node->output(i));
  }

  void parse_definition(Body& body) {
    std::vector<Label> results;
    if (in_.peek() == '%') {
      do {
        results.push_back(parse_label());
      } while (in_.accept(','));
      in_.expect('=');
    }
    if (results.size() == 1 && in_.accept("constant")) {
      define(body, results[0], body.graph.add_constant(parse_constant()));
    } else {
      parse_node(body, results);
    }
  }

  void parse_inputs(Body& body) {
    parse_list('(', ')', [&] {
      const Label label = parse_label();
      in_.expect(':');
      Value* input = body.graph.add_input(parse_type());
      define(body, label, input);
      scope_.define_bare(input->shape());
    });
    for (const Value* input : body.graph.inputs()) {
      const std::vector<Symbol> symbols = symbols_in(input->shape());
      if (body.depth > 0) check_bound(symbols);
      for (const Symbol symbol : symbols) scope_.define(symbol);
    }
  }

  Graph parse_graph(int depth) {
    in_.expect("graph");
    if (depth > kMaxRegionDepth) refuse("regions nest more than ", kMaxRegionDepth, " deep");
    const size_t outer = scope_.mark();
    Body body{.depth = depth};
    parse_inputs(body);
    in_.expect('{');
    // A requirement may come before the node that binds its symbols.
    std::vector<std::pair<size_t, std::vector<Symbol>>> required;
    while (!in_.accept("return")) {
      if (in_.accept("require")) {
        const size_t position = in_.position();
        Requirement requirement = parse_requirement();
        required.emplace_back(position, symbols_in(requirement));
        in_.blame(position);
        body.graph.require(std::move(requirement));
      } else {
        parse_definition(body);
      }
    }
    if (in_.peek() != '}') {
      do {
        body.graph.add_output(parse_operand(body));
      } while (in_.accept(','));
    }
    in_.expect('}');
    for (const auto& [position, symbols] : required) {
      in_.blame(position);
      check_bound(symbols);
    }
    scope_.rewind(outer);
    return std::move(body.graph);
  }

  Scanner& in_;
  SymbolScope scope_;
  std::unordered_map<int32_t, Symbol> symbols_;
  std::unordered_map<std::string_view, Dim> named_dims_;
  int64_t constant_bytes_left_ = kMaxConstantBytes;
};

}  // namespace

Graph parse(std::string_view text) {
  Scanner scanner(text);
  try {
    return Parser(scanner).parse_file();
  } catch (const Error& error) {
    throw error.within(scanner.place());
  }
}

}  // namespace sprat::ir
