#include <algorithm>
#include <map>

#include "stand_in/ptx/kernel.hpp"

namespace stand_in::ptx {
namespace {

using Words = std::vector<std::string>;

Words split(std::string_view text, std::string_view separators) {
  Words words;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    const std::size_t end = std::min(text.find_first_of(separators, at), text.size());
    words.emplace_back(text.substr(at, end - at));
    at = end;
  }
  return words;
}

// Floats are written as their bits, after 0f or 0d.
std::uint64_t number_in(const std::string& word) {
  const bool is_bits =
      word.size() > 2 && word[0] == '0' && std::string("fFdD").find(word[1]) != word.npos;
  return is_bits ? std::stoull(word.substr(2), nullptr, 16) : std::stoull(word, nullptr, 0);
}

// ".shared .align 8 .b8 name[64]", perhaps followed by "= {1, 2}".
struct Variable {
  explicit Variable(std::string_view text) {
    const Words words = split(text, " \t\n[]={},;");
    std::size_t at = 0;
    for (; words.at(at)[0] == '.'; ++at) {
      if (words[at] == ".align") {
        alignment = std::stoul(words[++at]);
      } else if (words[at].size() > 2 && std::isdigit(words[at][2]) != 0) {
        unit = std::stoul(words[at].substr(2)) / 8;
      }
    }
    name = words[at++];
    bytes = unit * (text.find('[') != text.npos ? std::stoul(words.at(at++)) : 1);
    for (; at < words.size(); ++at) values.push_back(number_in(words[at]));
  }

  std::size_t place_in(std::size_t& used) const {
    const std::size_t step = std::max(alignment, unit);
    const std::size_t offset = (used + step - 1) / step * step;
    used = offset + bytes;
    return offset;
  }

  std::string name;
  std::size_t alignment = 1;
  std::size_t unit = 1;
  std::size_t bytes = 0;
  std::vector<std::uint64_t> values;
};

class Parser {
 public:
  Parser(std::string_view module, const std::string& name) : module_(module) {
    const std::size_t entry = module.find(".entry " + name + "(");
    if (entry == module.npos) throw Fault("its module has no PTX for it");
    const std::size_t open = module.find('(', entry) + 1;
    const std::size_t close = module.find(')', open);
    for (const std::string& text : split(module.substr(open, close - open), ",")) {
      const Variable parameter(text);
      symbols_[parameter.name] = parameter.place_in(kernel_.parameter_bytes);
      kernel_.parameters.push_back({symbols_[parameter.name], parameter.bytes});
    }
    const std::size_t body = module.find('{', close);
    const Words directives = split(module.substr(close, body - close), " \n,");
    if (const auto most = std::ranges::find(directives, ".maxntid"); most != directives.end())
      kernel_.most_threads = std::stoul(most[1]);
    read_body(body);
    for (const auto& [place, label] : branches_) kernel_.code[place].target = labels_.at(label);
  }

  Kernel take() { return std::move(kernel_); }

 private:
  // Braces around statements open a scope. Those within one hold a vector.
  void read_body(std::size_t at) {
    do {
      at = module_.find_first_not_of(" \t\n", at);
      if (module_[at] == '{') {
        scopes_.emplace_back();
      } else if (module_[at] == '}') {
        scopes_.pop_back();
      } else if (module_.substr(at, 2) == "//") {
        at = module_.find('\n', at);
      } else {
        const std::size_t end = module_.find_first_of(module_[at] == '$' ? ":" : ";", at);
        const std::string statement(module_.substr(at, end - at));
        if (module_[at] == '$') {
          labels_[statement] = static_cast<int>(kernel_.code.size());
        } else {
          statement[0] == '.' ? declare(statement) : add_instruction(statement);
        }
        at = end;
      }
      ++at;
    } while (!scopes_.empty());
    add_instruction("ret");
  }

  void declare(const std::string& text) {
    if (text.starts_with(".pragma")) return;
    if (text.starts_with(".reg")) {
      // Numbered ones get their registers as they come up. The rest hide those of outer scopes.
      for (const std::string& word : split(text, " \t,")) {
        if (word[0] != '.' && word.back() != '>') scopes_.back()[word] = kernel_.registers++;
      }
      return;
    }
    const Variable variable(text);
    if (text.starts_with(".local")) {
      symbols_[variable.name] = variable.place_in(kernel_.local_bytes);
    } else if (text.find(".shared") != text.npos && variable.bytes > 0) {
      symbols_[variable.name] = variable.place_in(kernel_.shared_bytes);
    } else if (!variable.values.empty()) {
      std::size_t used = kernel_.constant_memory.size();
      const std::size_t offset = variable.place_in(used);
      kernel_.constant_memory.resize(used);
      for (std::size_t i = 0; i < variable.values.size(); ++i) {
        std::copy_n(reinterpret_cast<const char*>(&variable.values[i]), variable.unit,
                    &kernel_.constant_memory[offset + i * variable.unit]);
      }
      symbols_[variable.name] = window_of(Space::kConstant) + offset;
    } else {
      throw Fault("the interpreter lacks the declaration `" + text + "`");
    }
  }

  // One that is not the kernel's own has a line of the module.
  std::uint64_t address_of(const std::string& symbol) {
    for (const char* after : {"[", ";", " ="}) {
      const std::size_t at =
          symbols_.contains(symbol) ? module_.npos : module_.find(" " + symbol + after);
      if (at == module_.npos) continue;
      const std::size_t line = module_.rfind('\n', at) + 1;
      if (module_[line] == '.')
        declare(std::string(module_.substr(line, module_.find(';', at) - line)));
    }
    if (!symbols_.contains(symbol)) throw Fault("the interpreter does not know `" + symbol + "`");
    return symbols_[symbol];
  }

  int constant(std::uint64_t value) {
    const auto [known, is_new] = constants_.try_emplace(value, kernel_.registers);
    if (is_new) kernel_.constants.emplace_back(kernel_.registers++, value);
    return known->second;
  }

  int operand(const std::string& word) {
    static const std::map<std::string, int> kNamed = {{"_", kDiscarded},      {"%tid.x", kThread},
                                                      {"%ntid.x", kThreads},  {"%ctaid.x", kBlock},
                                                      {"%nctaid.x", kBlocks}, {"%laneid", kLane}};
    if (const auto named = kNamed.find(word); named != kNamed.end()) return named->second;
    if (std::isdigit(word[0]) != 0 || word[0] == '-') return constant(number_in(word));
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(word); found != scope->end()) return found->second;
    }
    if (word[0] != '%') return constant(address_of(word));
    // Launches have one dimension.
    if (word.ends_with(".y") || word.ends_with(".z")) return constant(word[1] == 'n' ? 1 : 0);
    if (std::isdigit(word.back()) == 0) throw Fault("the interpreter lacks `" + word + "`");
    return scopes_.front()[word] = kernel_.registers++;
  }

  void add_instruction(const std::string& text) {
    Instruction made{.text = text};
    const Words words = split(text, " \t\n,{}|");
    auto word = words.begin();
    if (word->starts_with('@')) {
      made.negated = word->starts_with("@!");
      made.guard = operand(word++->substr(made.negated ? 2 : 1));
    }
    std::string opcode = *word++;
    // Moves that take a register apart, or put one together, get names of their own.
    if (const std::size_t brace = text.find('{'); brace != text.npos && opcode.starts_with("mov"))
      opcode.replace(0, 3, brace < text.find(',') ? "unpack" : "pack");
    const bool has_second_result = text.find('|') != text.npos;
    if (has_second_result && !opcode.starts_with("shfl")) opcode += ".with_two_results";
    decode(opcode, made);

    for (; word != words.end(); ++word) {
      if (made.kind == Kind::kBranch) {
        branches_.emplace_back(kernel_.code.size(), *word);
      } else if (word->starts_with('[')) {
        const Words parts = split(*word, "[]+");
        made.base = operand(parts[0]);
        made.offset = parts.size() > 1 ? static_cast<std::int64_t>(number_in(parts[1])) : 0;
      } else {
        made.operands.at(made.count++) = operand(*word);
        if (made.count == 1 && opcode.starts_with("shfl") && !has_second_result) ++made.count;
      }
    }
    kernel_.code.push_back(std::move(made));
  }

  std::string_view module_;
  Kernel kernel_;
  std::vector<std::map<std::string, int>> scopes_;
  std::map<std::string, std::uint64_t> symbols_;
  std::map<std::uint64_t, int> constants_;
  std::map<std::string, int> labels_;
  std::vector<std::pair<std::size_t, std::string>> branches_;
};

}  // namespace

Kernel parse_kernel(std::string_view module, const std::string& name) {
  return Parser(module, name).take();
}

}  // namespace stand_in::ptx
