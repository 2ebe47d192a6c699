// Parses the text form; docs/graph.md has the grammar.
#include <algorithm>
#include <unordered_map>

#include "ir/attribute_fields.h"
#include "ir/dim_parser.h"
#include "ir/infer.h"
#include "ir/parse_elements.h"
#include "ir/scanner.h"
#include "ir/symbol_scope.h"
#include "ir/text.h"

namespace sprat::ir {
namespace {

/// A few characters can ask for a constant of any size.
constexpr int64_t kMaxConstantBytes = int64_t{256} << 20;

class Parser {
 public:
  explicit Parser(Scanner& scanner) : in_(scanner), dims_(scanner) {}

  Graph parse_file() {
    dims_.parse_definitions();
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

  void check_bound(const std::vector<Symbol>& symbols) const {
    if (const std::optional<Symbol> symbol = scope_.first_undefined(symbols)) {
      Scanner::refuse(Dim(*symbol), " is not bound by an input or an earlier node");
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
  void read(Dim* value) { *value = dims_.parse(); }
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
    in_.list('[', ']', [&] { read(&items->emplace_back()); });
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
        Scanner::refuse(op, " has no attribute `", name, "`; it has ",
                        names.empty() ? "none" : join(names, ", "));
      }
      if (given[index]) Scanner::refuse('`', name, "` is given twice");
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

  Tensor parse_constant() {
    const TensorType type = parse_type();
    if (!is_static(type.shape)) Scanner::refuse("a constant needs fixed sizes, not ", type);
    const int64_t bytes = element_count(type.shape).value() * size_of(type.dtype);
    if (bytes > constant_bytes_left_)
      Scanner::refuse("the constants take more than ", kMaxConstantBytes >> 20, " MiB");
    constant_bytes_left_ -= bytes;
    return parse_elements(in_, type);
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
    Scanner::refuse('%', label.key, " is defined twice");
  }

  Value* parse_operand(const Body& body) {
    const Label label = parse_label();
    if (const auto found = body.values.find(label.key); found != body.values.end()) return found->second;
    in_.blame(label.position);
    Scanner::refuse('%', label.key, " is not defined",
                    body.depth > 0 ? " in this region; pass it as an operand" : "");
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
    requirement.left = dims_.parse();
    in_.expect(',');
    requirement.right = dims_.parse();
    in_.expect(')');
    requirement.complaint = in_.peek() == '"' ? in_.quoted() : cat(*relation, "({}, {}) does not hold");
    requirement.origin = parse_origin();
    return requirement;
  }

  void parse_node(Body& body, const std::vector<Label>& results) {
    const std::string_view name = in_.word(results.empty() ? "a statement or `return`" : "an operator");
    const size_t position = in_.position();
    const std::optional<Op> op = op_named(name);
    if (!op) Scanner::refuse("there is no operator `", name, '`');
    NodeSpec spec{.op = *op};
    in_.list('(', ')', [&] { spec.inputs.push_back(parse_operand(body)); });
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
      Scanner::refuse("read_dims needs symbols that nothing has bound yet");
    }
    check_bound(symbols_in(*node));
    if (results.size() != node->outputs().size()) {
      Scanner::refuse(results.size(), " results are named, but this ", name, " has ", node->outputs().size());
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
    in_.list('(', ')', [&] {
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
    if (depth > kMaxRegionDepth) Scanner::refuse("regions nest more than ", kMaxRegionDepth, " deep");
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
  DimParser dims_;
  SymbolScope scope_;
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
