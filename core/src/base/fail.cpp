#include "base/fail.h"

#include <fmt/args.h>
#include <fmt/core.h>

#include "base/owner.h"
#include "base/thread_state.h"

namespace tare {
namespace {

/// Adds the running layer and replica to the end of the message's first line, since some logs show only that
/// line.
std::string with_place(std::string message) {
  std::string place;
  const Label layer = this_thread.owner.layer;
  if (layer != nullptr && message.find(" [in layer ") == std::string::npos)
    place = text(" [in layer {}]", *layer);
  const std::string* replica = this_thread.name;
  if (replica != nullptr && message.find(*replica) == std::string::npos) place += text(" [on {}]", *replica);
  return message.insert(std::min(message.find('\n'), message.size()), place);
}

}  // namespace

Error::Error(const std::string& message) : std::runtime_error(with_place(message)) {}

std::string format_text(std::string_view pattern, std::initializer_list<Printable> values) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Printable& value : values) {
    switch (value.kind) {
      case Printable::Kind::integer: arguments.push_back(value.integer); break;
      case Printable::Kind::unsigned_integer:
        arguments.push_back(static_cast<unsigned long long>(value.integer));
        break;
      case Printable::Kind::real: arguments.push_back(value.real); break;
      case Printable::Kind::words: arguments.push_back(std::string_view(value.words)); break;
    }
  }
  return fmt::vformat(pattern, arguments);
}

std::string with_commas(long long count) {
  std::string digits = std::to_string(count);
  const int first = count < 0 ? 1 : 0;
  for (int i = static_cast<int>(digits.size()) - 3; i > first; i -= 3) digits.insert(i, ",");
  return digits;
}

}  // namespace tare
